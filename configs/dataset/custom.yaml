# Your own data, read by the chosen task's reader: dataset.path=pairs.csv
# dataset.KEY=... sets any other option of that reader.
_target_: ${oc.select:task.custom,vlbench.tasks.captions.custom.Custom}
path: null
name: null
