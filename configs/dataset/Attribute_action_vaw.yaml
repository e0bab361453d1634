# VL-CheckList: action attributes, VAW
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_action_vaw
benchmark: VL-CheckList
aspect: Attribute_action
source: vaw
data_root: ${data_root}
annotations: data/Attribute/vaw/action.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: d51bcb1480727c71d2db0297e493bb5aa5bb4855
photos_url: https://cs.stanford.edu/people/rak248
