# Judge one diagram against a reference.
_target_: vlbench.cli.judge.main
