# VL-CheckList: material attributes, Visual Genome
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_material_vg
benchmark: VL-CheckList
aspect: Attribute_material
source: vg
data_root: ${data_root}
annotations: data/Attribute/vg/material.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 4c935bb58f88bd76303bf446728dfa84bf944efd
photos_url: https://cs.stanford.edu/people/rak248
