# ARO: two attributes are swapped
_target_: vlbench.tasks.captions.benchmarks.aro.AroAttribution
name: ARO_Attribution
benchmark: ARO
aspect: attribution
source: vg
data_root: ${data_root}
annotations: visual_genome_attribution.json
image_folder: aro/images
annotations_url: null
git_blob_sha1: null
photos_url: null
