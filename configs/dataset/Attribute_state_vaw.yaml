# VL-CheckList: state attributes, VAW
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_state_vaw
benchmark: VL-CheckList
aspect: Attribute_state
source: vaw
data_root: ${data_root}
annotations: data/Attribute/vaw/state.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: b8d580607988bc1996f871b7eb046662a7f4c774
photos_url: https://cs.stanford.edu/people/rak248
