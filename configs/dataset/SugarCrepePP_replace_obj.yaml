# SugarCrepe++: an object is replaced
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepePlusPlus
name: SugarCrepePP_replace_obj
benchmark: SugarCrepe++
aspect: replace
source: coco
data_root: ${data_root}
annotations: replace_obj.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data
git_blob_sha1: 3b62823c003659737a68c3d78cfe721c57b44f5f
photos_url: http://images.cocodataset.org/val2017
