# VALSE: counting, small numbers
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_counting_small_quant
benchmark: VALSE
aspect: counting
source: visual7w
data_root: ${data_root}
annotations: counting-small-quant.json
image_folder: visual7w/images
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 8458f64b94d02275d2d270781000b79aab964b6c
photos_url: http://vision.stanford.edu/yukezhu/visual7w_images.zip
