# VALSE: pronouns, clean set
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_coreference_hard
benchmark: VALSE
aspect: coreference
source: visdial
data_root: ${data_root}
annotations: coreference-hard.json
image_folder: visdial/VisualDialog_val2018
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 7db2ec7b4b2a02723f4dd3c3e14c81f23e456cc8
photos_url: https://www.dropbox.com/s/twmtutniktom7tu/VisualDialog_val2018.zip?dl=1
