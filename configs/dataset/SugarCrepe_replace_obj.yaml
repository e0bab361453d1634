# SugarCrepe: an object is replaced
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepe
name: SugarCrepe_replace_obj
benchmark: SugarCrepe
aspect: replace
source: coco
data_root: ${data_root}
annotations: replace_obj.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data
git_blob_sha1: 1585a4a6998d785c043fb923d8e0248436d9da51
photos_url: http://images.cocodataset.org/val2017
