# VL-CheckList: large objects, Visual Genome objects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_large_vg_obj
benchmark: VL-CheckList
aspect: Object_Size_large
source: vg
data_root: ${data_root}
annotations: data/Object/Size/vg_size/vg_obj_large.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: c55b5993c4c12f80bc72552a96642ba86cd1c250
photos_url: https://cs.stanford.edu/people/rak248
