# SugarCrepe: a relation is replaced
_target_: vlbench.tasks.captions.benchmarks.sugarcrepe.SugarCrepe
name: SugarCrepe_replace_rel
benchmark: SugarCrepe
aspect: replace
source: coco
data_root: ${data_root}
annotations: replace_rel.json
image_folder: coco/val2017
annotations_url: https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data
git_blob_sha1: 8716359e17fa36d37e75c6eff5e94826cdb047e5
photos_url: http://images.cocodataset.org/val2017
