# VL-CheckList: off-centre objects, SWiG items
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_mid_swig_item
benchmark: VL-CheckList
aspect: Object_Location_mid
source: swig
data_root: ${data_root}
annotations: data/Object/Location/swig_location/swig_item/swig_item_mid.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: f7b48c643f3a8f9385f9b536a0d9af21c5ecacdb
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
