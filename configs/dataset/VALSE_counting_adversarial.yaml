# VALSE: counting, adversarial
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_counting_adversarial
benchmark: VALSE
aspect: counting
source: visual7w
data_root: ${data_root}
annotations: counting-adversarial.json
image_folder: visual7w/images
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 72f5ac7a2c45a59a58c44f9d80cbc555324c3cb2
photos_url: http://vision.stanford.edu/yukezhu/visual7w_images.zip
