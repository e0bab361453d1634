# VL-CheckList: medium objects, SWiG destinations
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_medium_swig_destination
benchmark: VL-CheckList
aspect: Object_Size_medium
source: swig
data_root: ${data_root}
annotations: data/Object/Size/swig_size/swig_destination/swig_destination_medium.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: b1682991230d6e6ca837f868daac65e64d668564
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
