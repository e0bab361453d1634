# Your own diagrams: set dataset.path to a table of generated, reference, context and caption.
_target_: vlbench.tasks.diagram.custom.Manifest
name: null
path: null
