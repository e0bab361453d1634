# Any detector's saved output for task=pixar: model.path=DIR holds predictions.jsonl, or just masks
_target_: vlbench.models.predictions.Predictions
name: predictions
path: ???
