# SugarCrepe: an object is added
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepe
name: SugarCrepe_add_obj
benchmark: SugarCrepe
aspect: add
source: coco
data_root: ${data_root}
annotations: add_obj.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data
git_blob_sha1: 289b22a04690f6f542bb048346021d768ec9b24d
photos_url: http://images.cocodataset.org/val2017
