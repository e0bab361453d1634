# VALSE: one or several
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_plurals
benchmark: VALSE
aspect: plurality
source: coco
data_root: ${data_root}
annotations: plurals.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 040fc8c011599574d38ca8ef46376bac5e4204a1
photos_url: http://images.cocodataset.org/val2017
