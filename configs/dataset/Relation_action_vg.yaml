# VL-CheckList: action relations, Visual Genome
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Relation_action_vg
benchmark: VL-CheckList
aspect: Relation_action
source: vg
data_root: ${data_root}
annotations: data/Relation/vg/action.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 0e4c40fbb8fdc737c4f4535dbb059efb691ca078
photos_url: https://cs.stanford.edu/people/rak248
