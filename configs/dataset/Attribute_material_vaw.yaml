# VL-CheckList: material attributes, VAW
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_material_vaw
benchmark: VL-CheckList
aspect: Attribute_material
source: vaw
data_root: ${data_root}
annotations: data/Attribute/vaw/material.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: f6555258db9849b93ce560c0a88f24515ed7e7bc
photos_url: https://cs.stanford.edu/people/rak248
