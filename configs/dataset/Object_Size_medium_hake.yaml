# VL-CheckList: medium objects, HAKE
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_medium_hake
benchmark: VL-CheckList
aspect: Object_Size_medium
source: hake
data_root: ${data_root}
annotations: data/Object/Size/hake_size/hake_obj_medium.json
image_folder: hake
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 5e0a805f32464c9fe88110bc977de85bf7758bc9
photos_url: null
