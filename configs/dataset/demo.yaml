# The chosen task's own demo data; needs no download.
_target_: ${task.demo}
name: demo
