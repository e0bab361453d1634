# VL-CheckList: state attributes, Visual Genome
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_state_vg
benchmark: VL-CheckList
aspect: Attribute_state
source: vg
data_root: ${data_root}
annotations: data/Attribute/vg/state.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 0aea966461e3adeef17d431034ae6f288b74b29d
photos_url: https://cs.stanford.edu/people/rak248
