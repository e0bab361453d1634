# SugarCrepe++: a relation is replaced
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepePlusPlus
name: SugarCrepePP_replace_rel
benchmark: SugarCrepe++
aspect: replace
source: coco
data_root: ${data_root}
annotations: replace_rel.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data
git_blob_sha1: 69d447e3fcb33817b866bd5688741f42bad7c26a
photos_url: http://images.cocodataset.org/val2017
