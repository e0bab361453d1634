# VALSE: whether something is there
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_existence
benchmark: VALSE
aspect: existence
source: visual7w
data_root: ${data_root}
annotations: existence.json
image_folder: visual7w/images
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: b3a65479f36ddc60f419c243a14da1fbfcba71db
photos_url: http://vision.stanford.edu/yukezhu/visual7w_images.zip
