# VL-CheckList: small objects, SWiG items
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_small_swig_item
benchmark: VL-CheckList
aspect: Object_Size_small
source: swig
data_root: ${data_root}
annotations: data/Object/Size/swig_size/swig_item/swig_item_small.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: a7fd62be5c3d57ab57ed558132c1ad824556189c
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
