# VL-CheckList: off-centre objects, SWiG agents
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_mid_swig_agent
benchmark: VL-CheckList
aspect: Object_Location_mid
source: swig
data_root: ${data_root}
annotations: data/Object/Location/swig_location/swig_agent/swig_agent_mid.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 62dd23aff4e19c7e062a0ae66a0b4d999e44ff45
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
