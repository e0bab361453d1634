# VL-CheckList: colour attributes, Visual Genome
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_color_vg
benchmark: VL-CheckList
aspect: Attribute_color
source: vg
data_root: ${data_root}
annotations: data/Attribute/vg/color.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: eef27e4193d4c2027b8f03e7c830f8eedbabfd15
photos_url: https://cs.stanford.edu/people/rak248
