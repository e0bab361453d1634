# Your own diagrams: set dataset.path to a table of generated, reference, context and caption.
_target_: vlbench.tasks.diagram.diagrams.Manifest
name: null
path: null
