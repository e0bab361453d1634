# Your own diagrams: set dataset.path to a table of generated, reference, context and caption.
_target_: vlbench.tasks.diagram.custom.Manifest
name: null
path: null
image_root: null
encoding: null
sheet: null
columns: {id: null, generated: null, reference: null, context: null, caption: null, category: null, split: null}
split: null
hub: null
revision: null
