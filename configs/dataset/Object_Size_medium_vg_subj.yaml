# VL-CheckList: medium objects, Visual Genome subjects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_medium_vg_subj
benchmark: VL-CheckList
aspect: Object_Size_medium
source: vg
data_root: ${data_root}
annotations: data/Object/Size/vg_size/vg_subj_medium.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 3eacdbfa7b4731badd7fcbb8cc475952f07ffa8e
photos_url: https://cs.stanford.edu/people/rak248
