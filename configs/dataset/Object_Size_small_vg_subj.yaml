# VL-CheckList: small objects, Visual Genome subjects
_target_: vlbench.tasks.captions.benchmarks.vl_checklist.VLCheckList
name: Object_Size_small_vg_subj
benchmark: VL-CheckList
aspect: Object_Size_small
source: vg
data_root: ${data_root}
annotations: data/Object/Size/vg_size/vg_subj_small.json
image_folder: vg
annotations_url: https://raw.githubusercontent.com/om-ai-lab/VL-CheckList/6f8d6a3281c401b89e4e154f46c6974ec2df3a82
git_blob_sha1: fa2eeed930d0d1dbf26a8466b1ccec1d776cc3f2
photos_url: https://cs.stanford.edu/people/rak248
