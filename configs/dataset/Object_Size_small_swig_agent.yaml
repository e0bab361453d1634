# VL-CheckList: small objects, SWiG agents
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_small_swig_agent
benchmark: VL-CheckList
aspect: Object_Size_small
source: swig
data_root: ${data_root}
annotations: data/Object/Size/swig_size/swig_agent/swig_agent_small.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: e9ca7e6682581508d209da8011b412332a6cd1e9
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
