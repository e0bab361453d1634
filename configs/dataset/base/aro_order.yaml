# What ARO's two order tasks share.
_target_: vlbench.tasks.captions.benchmarks.aro.AroOrder
benchmark: ARO
aspect: order
data_root: ${data_root}
annotations: "*test*.parquet"
