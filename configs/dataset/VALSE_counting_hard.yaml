# VALSE: counting, balanced
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_counting_hard
benchmark: VALSE
aspect: counting
source: visual7w
data_root: ${data_root}
annotations: counting-hard.json
image_folder: visual7w/images
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 80db438e1c27393a7d90217cfd52d4be96484154
photos_url: http://vision.stanford.edu/yukezhu/visual7w_images.zip
