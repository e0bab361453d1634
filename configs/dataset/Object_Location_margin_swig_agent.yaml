# VL-CheckList: objects at the edge, SWiG agents
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_margin_swig_agent
benchmark: VL-CheckList
aspect: Object_Location_margin
source: swig
data_root: ${data_root}
annotations: data/Object/Location/swig_location/swig_agent/swig_agent_margin.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 1a44a7104c592e33bec17871d22691081bc82032
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
