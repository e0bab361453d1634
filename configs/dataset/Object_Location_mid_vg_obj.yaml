# VL-CheckList: off-centre objects, Visual Genome objects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_mid_vg_obj
benchmark: VL-CheckList
aspect: Object_Location_mid
source: vg
data_root: ${data_root}
annotations: data/Object/Location/vg_location/vg_obj_mid.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 244f9122d31c1483c9e325fd368b6478ec71e705
photos_url: https://cs.stanford.edu/people/rak248
