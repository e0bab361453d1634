# ARO: subject and object are swapped
_target_: vlbench.tasks.captions.benchmarks.aro.AroRelation
name: ARO_Relation
benchmark: ARO
aspect: relation
source: vg
data_root: ${data_root}
annotations: visual_genome_relation.json
image_folder: aro/images
annotations_url: null
git_blob_sha1: null
photos_url: null
