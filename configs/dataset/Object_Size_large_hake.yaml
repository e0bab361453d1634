# VL-CheckList: large objects, HAKE
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_large_hake
benchmark: VL-CheckList
aspect: Object_Size_large
source: hake
data_root: ${data_root}
annotations: data/Object/Size/hake_size/hake_obj_large.json
image_folder: hake
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: c813f99ba14f156fc607de3411fc01bfecc3ab08
photos_url: null
