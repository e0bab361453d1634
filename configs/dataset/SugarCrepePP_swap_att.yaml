# SugarCrepe++: two attributes are swapped
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepePlusPlus
name: SugarCrepePP_swap_att
benchmark: SugarCrepe++
aspect: swap
source: coco
data_root: ${data_root}
annotations: swap_att.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data
git_blob_sha1: 61ea987bbac7d8c99e6a88f3c1028609fbea6c73
photos_url: http://images.cocodataset.org/val2017
