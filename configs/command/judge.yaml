# Judge one diagram against a reference.
_target_: vlbench.tasks.diagram.command.main
