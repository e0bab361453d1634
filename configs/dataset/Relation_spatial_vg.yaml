# VL-CheckList: spatial relations, Visual Genome
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Relation_spatial_vg
benchmark: VL-CheckList
aspect: Relation_spatial
source: vg
data_root: ${data_root}
annotations: data/Relation/vg/spatial.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: b5358a330599ee9ecbbce0f6ec267bfea8efbb84
photos_url: https://cs.stanford.edu/people/rak248
