# VL-CheckList: off-centre objects, HAKE
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_mid_hake
benchmark: VL-CheckList
aspect: Object_Location_mid
source: hake
data_root: ${data_root}
annotations: data/Object/Location/hake_location/hake_obj_mid.json
image_folder: hake
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: f422c754030488be06878359fdf21114afcf444f
photos_url: null
