# VL-CheckList: size attributes, VAW
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_size_vaw
benchmark: VL-CheckList
aspect: Attribute_size
source: vaw
data_root: ${data_root}
annotations: data/Attribute/vaw/size.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: d1345b9d2815295b3154e5bde936651623fe27dc
photos_url: https://cs.stanford.edu/people/rak248
