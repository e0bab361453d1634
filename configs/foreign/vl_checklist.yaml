# Recognises a config file of VL-CheckList, and gives the vlbench command that does the same.
_target_: vlbench.tasks.captions.benchmarks.old_config.advice
