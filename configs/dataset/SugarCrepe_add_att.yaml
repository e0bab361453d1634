# SugarCrepe: an attribute is added
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepe
name: SugarCrepe_add_att
benchmark: SugarCrepe
aspect: add
source: coco
data_root: ${data_root}
annotations: add_att.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data
git_blob_sha1: 71c463725f3f9bae0a9227a01ae5d431db235396
photos_url: http://images.cocodataset.org/val2017
