# SugarCrepe++: two objects are swapped
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepePlusPlus
name: SugarCrepePP_swap_obj
benchmark: SugarCrepe++
aspect: swap
source: coco
data_root: ${data_root}
annotations: swap_obj.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data
git_blob_sha1: 8e9c3f66a2c2d3369146dec5324b1926b2fc1d40
photos_url: http://images.cocodataset.org/val2017
