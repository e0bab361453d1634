# VL-CheckList: off-centre objects, SWiG destinations
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_mid_swig_destination
benchmark: VL-CheckList
aspect: Object_Location_mid
source: swig
data_root: ${data_root}
annotations: data/Object/Location/swig_location/swig_destination/swig_destination_mid.json
image_folder: swig
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 171b33f5ea79f7e10d382fe2e063326cf1e50993
photos_url: https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip
