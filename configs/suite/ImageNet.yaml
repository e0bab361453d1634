# ImageNet: zero-shot top-1 accuracy on its validation set
task: classification
datasets: [ImageNet]
