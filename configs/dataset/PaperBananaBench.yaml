# PaperBananaBench's method diagrams: set dataset.generated to the folder of yours.
_target_: vlbench.tasks.diagram.dataset.PaperBananaBench
name: null
root: ${data_root}/PaperBananaBench
generated: null
