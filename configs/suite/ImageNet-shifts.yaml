# ImageNet's classes in other images: the mean of V2, A, R and Sketch
task: classification
datasets: [ImageNetV2, ImageNet-A, ImageNet-R, ImageNet-Sketch]
