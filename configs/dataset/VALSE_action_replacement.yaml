# VALSE: an action is replaced
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_action_replacement
benchmark: VALSE
aspect: actions
source: swig
data_root: ${data_root}
annotations: action-replacement.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 7ba2fd2c2039b82755eef5c16283161063759124
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
