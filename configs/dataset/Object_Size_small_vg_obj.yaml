# VL-CheckList: small objects, Visual Genome objects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_small_vg_obj
benchmark: VL-CheckList
aspect: Object_Size_small
source: vg
data_root: ${data_root}
annotations: data/Object/Size/vg_size/vg_obj_small.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 4a6655ad40192093d612c7463311036e8048cbd1
photos_url: https://cs.stanford.edu/people/rak248
