# VL-CheckList: size attributes, Visual Genome
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Attribute_size_vg
benchmark: VL-CheckList
aspect: Attribute_size
source: vg
data_root: ${data_root}
annotations: data/Attribute/vg/size.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: daa254a300c5e03a886a99b460cc4ee55af1896f
photos_url: https://cs.stanford.edu/people/rak248
