# Make false captions from your true ones.
_target_: vlbench.tasks.negatives.command.main
