# VL-CheckList: colour attributes, VAW
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_color_vaw
benchmark: VL-CheckList
aspect: Attribute_color
source: vaw
data_root: ${data_root}
annotations: data/Attribute/vaw/color.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: d25a8cc816ac4c309eb91a963053bbf9edb82946
photos_url: https://cs.stanford.edu/people/rak248
