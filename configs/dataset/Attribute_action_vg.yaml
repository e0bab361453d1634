# VL-CheckList: action attributes, Visual Genome
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_action_vg
benchmark: VL-CheckList
aspect: Attribute_action
source: vg
data_root: ${data_root}
annotations: data/Attribute/vg/action.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: fe320cad35d6bb48d9f5570e64727215a565e4ad
photos_url: https://cs.stanford.edu/people/rak248
