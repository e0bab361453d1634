# SugarCrepe: an attribute is replaced
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepe
name: SugarCrepe_replace_att
benchmark: SugarCrepe
aspect: replace
source: coco
data_root: ${data_root}
annotations: replace_att.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data
git_blob_sha1: 6393e04971c06cb62a8fed62ef2805ff6c7c5666
photos_url: http://images.cocodataset.org/val2017
