# SugarCrepe: two attributes are swapped
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepe
name: SugarCrepe_swap_att
benchmark: SugarCrepe
aspect: swap
source: coco
data_root: ${data_root}
annotations: swap_att.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data
git_blob_sha1: 375fdd6d372e22e43c0dfbe898c1ec1494016b8c
photos_url: http://images.cocodataset.org/val2017
