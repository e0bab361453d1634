# What a paper on a new model reports: the caption benchmarks, ImageNet, and COCO and Flickr retrieval
suites: [VL-CheckList, SugarCrepe, ImageNet, Retrieval]
