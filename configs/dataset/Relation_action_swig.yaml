# VL-CheckList: action relations, SWiG
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Relation_action_swig
benchmark: VL-CheckList
aspect: Relation_action
source: swig
data_root: ${data_root}
annotations: data/Relation/swig_action.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 27f41d28e61a03e738df75d92c50bc5928a78ee4
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
