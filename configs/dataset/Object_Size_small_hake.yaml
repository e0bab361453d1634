# VL-CheckList: small objects, HAKE
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_small_hake
benchmark: VL-CheckList
aspect: Object_Size_small
source: hake
data_root: ${data_root}
annotations: data/Object/Size/hake_size/hake_obj_small.json
image_folder: hake
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: a32e588693ace2190d8d5624ec918e2f2b7ad595
photos_url: null
