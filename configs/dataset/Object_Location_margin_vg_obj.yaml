# VL-CheckList: objects at the edge, Visual Genome objects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_margin_vg_obj
benchmark: VL-CheckList
aspect: Object_Location_margin
source: vg
data_root: ${data_root}
annotations: data/Object/Location/vg_location/vg_obj_margin.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 95f5ffb9f95fc59c7bf656b1f875c76422d04ce3
photos_url: https://cs.stanford.edu/people/rak248
