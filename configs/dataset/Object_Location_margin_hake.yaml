# VL-CheckList: objects at the edge, HAKE
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_margin_hake
benchmark: VL-CheckList
aspect: Object_Location_margin
source: hake
data_root: ${data_root}
annotations: data/Object/Location/hake_location/hake_obj_margin.json
image_folder: hake
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: f094711bcbf554ee8a32e3a45f801a128500cfd1
photos_url: null
