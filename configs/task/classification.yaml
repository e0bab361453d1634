# Zero-shot classification: does an image's own class score highest?
_target_: vlbench.tasks.classification.task.Classification
demo: vlbench.tasks.classification.demo.Demo
custom: vlbench.tasks.classification.custom.Custom
