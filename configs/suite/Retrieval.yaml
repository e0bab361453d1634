# Retrieval on Karpathy's test splits of COCO and Flickr30k
task: retrieval
datasets: [COCO, Flickr30k]
