# SugarCrepe++: an attribute is replaced
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepePlusPlus
name: SugarCrepePP_replace_att
benchmark: SugarCrepe++
aspect: replace
source: coco
data_root: ${data_root}
annotations: replace_att.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data
git_blob_sha1: be89e623f6fd54d015f6a437ba9a34ffa39cc465
photos_url: http://images.cocodataset.org/val2017
