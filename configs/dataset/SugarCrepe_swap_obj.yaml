# SugarCrepe: two objects are swapped
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepe
name: SugarCrepe_swap_obj
benchmark: SugarCrepe
aspect: swap
source: coco
data_root: ${data_root}
annotations: swap_obj.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data
git_blob_sha1: db5abe6b488fa38c4b67d1d3da87b6b5c2e1e626
photos_url: http://images.cocodataset.org/val2017
