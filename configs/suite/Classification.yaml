# Zero-shot classification on 16 datasets, ImageNet and its shifts among them
task: classification
datasets:
  - ImageNet
  - ImageNetV2
  - ImageNet-A
  - ImageNet-R
  - ImageNet-Sketch
  - CIFAR10
  - CIFAR100
  - STL10
  - DTD
  - Pets
  - Flowers
  - EuroSAT
  - Caltech101
  - Cars
  - Aircraft
  - SUN397
