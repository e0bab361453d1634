# VALSE: spatial relations
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_relations
benchmark: VALSE
aspect: relations
source: coco
data_root: ${data_root}
annotations: relations.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: b3f0a30d41ecd3eec6e36a253ba4de00621eae41
photos_url: http://images.cocodataset.org/val2017
