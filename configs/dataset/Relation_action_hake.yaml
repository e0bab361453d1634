# VL-CheckList: action relations, HAKE
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Relation_action_hake
benchmark: VL-CheckList
aspect: Relation_action
source: hake
data_root: ${data_root}
annotations: data/Relation/hake_action.json
image_folder: hake
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 9c9488a53ed732338ca65fb2d934cb6d0889755a
photos_url: null
