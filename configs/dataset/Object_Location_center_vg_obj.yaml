# VL-CheckList: central objects, Visual Genome objects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_center_vg_obj
benchmark: VL-CheckList
aspect: Object_Location_center
source: vg
data_root: ${data_root}
annotations: data/Object/Location/vg_location/vg_obj_center.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: a45db2ae476a1e3890dfbb337b766c3cc3b70cf4
photos_url: https://cs.stanford.edu/people/rak248
