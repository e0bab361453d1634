# VL-CheckList: central objects, Visual Genome subjects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Location_center_vg_subj
benchmark: VL-CheckList
aspect: Object_Location_center
source: vg
data_root: ${data_root}
annotations: data/Object/Location/vg_location/vg_subj_center.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: 71bc4b0552894e71504ad97392bcd4fa75f6d7ad
photos_url: https://cs.stanford.edu/people/rak248
