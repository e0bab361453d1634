# VALSE: who does it to whom
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_actant_swap
benchmark: VALSE
aspect: actions
source: swig
data_root: ${data_root}
annotations: actant-swap.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 6ca5b8ea4031c953a8a2de4a5e06377a5a11ba17
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
