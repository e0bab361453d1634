# VL-CheckList: central objects, HAKE
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_center_hake
benchmark: VL-CheckList
aspect: Object_Location_center
source: hake
data_root: ${data_root}
annotations: data/Object/Location/hake_location/hake_obj_center.json
image_folder: hake
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: aedb3d24eb43513b51303f4559d444f38b87f9d7
photos_url: null
