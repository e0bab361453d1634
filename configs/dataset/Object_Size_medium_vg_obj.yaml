# VL-CheckList: medium objects, Visual Genome objects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_medium_vg_obj
benchmark: VL-CheckList
aspect: Object_Size_medium
source: vg
data_root: ${data_root}
annotations: data/Object/Size/vg_size/vg_obj_medium.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 0e6f492db9761e2705a586e92213d089795f6c13
photos_url: https://cs.stanford.edu/people/rak248
