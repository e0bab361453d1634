# VALSE: a noun is replaced (FOIL it!)
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_foil_it
benchmark: VALSE
aspect: foil_it
source: coco
data_root: ${data_root}
annotations: foil-it.json
image_folder: coco
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 1f2f1c30631c52b98be3bd2383d40dbe855ba908
photos_url: http://images.cocodataset.org
