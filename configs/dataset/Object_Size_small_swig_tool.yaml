# VL-CheckList: small objects, SWiG tools
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_small_swig_tool
benchmark: VL-CheckList
aspect: Object_Size_small
source: swig
data_root: ${data_root}
annotations: data/Object/Size/swig_size/swig_tool/swig_tool_small.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: dc498b9f7487252449b251b35738e0236f6eb856
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
