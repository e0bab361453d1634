# Any detector's saved output for task=pixar: model.path=DIR holds predictions.jsonl
_target_: vlbench.models.predictions.Predictions
name: predictions
path: ???
