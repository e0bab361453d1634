# VL-CheckList: large objects, SWiG tools
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_large_swig_tool
benchmark: VL-CheckList
aspect: Object_Size_large
source: swig
data_root: ${data_root}
annotations: data/Object/Size/swig_size/swig_tool/swig_tool_large.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: e2febc328906f236cb1292fbd0f2134cadd13b1d
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
