# VL-CheckList: central objects, SWiG tools
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_center_swig_tool
benchmark: VL-CheckList
aspect: Object_Location_center
source: swig
data_root: ${data_root}
annotations: data/Object/Location/swig_location/swig_tool/swig_tool_center.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: adc897ace5764c3460edfc5f800dbe44d02b2767
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
