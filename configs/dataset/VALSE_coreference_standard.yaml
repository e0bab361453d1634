# VALSE: pronouns, standard set
_target_: vlbench.tasks.captions.benchmarks.valse.Valse
name: VALSE_coreference_standard
benchmark: VALSE
aspect: coreference
source: visdial
data_root: ${data_root}
annotations: coreference-standard.json
image_folder: coco
annotations_url: https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data
git_blob_sha1: 3dc00f694e14d52f3534e9180e0e2900e5a4d952
photos_url: http://images.cocodataset.org
