# VL-CheckList: objects at the edge, SWiG items
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_margin_swig_item
benchmark: VL-CheckList
aspect: Object_Location_margin
source: swig
data_root: ${data_root}
annotations: data/Object/Location/swig_location/swig_item/swig_item_margin.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 1b3ce211fe67e8b98fad856b03df72b680e70349
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
