# What the subsets of ARO share.
benchmark: ARO
source: vg
data_root: ${data_root}
image_folder: aro/images
annotations_url: null
git_blob_sha1: null
photos_url: null
