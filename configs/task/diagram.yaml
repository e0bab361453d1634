# Diagram judging: a judge rates a generated diagram against a human's on four dimensions.
_target_: vlbench.tasks.diagram.task.DiagramTask
demo: vlbench.tasks.diagram.demo.Demo
custom: vlbench.tasks.diagram.custom.Manifest
mode: score  # or compare
prompts: null  # a folder of <dimension>.txt
weights:
  faithfulness: 0.35
  readability: 0.35
  conciseness: 0.15
  aesthetics: 0.15
