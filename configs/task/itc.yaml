# Image-text contrast: does the true caption score above the false one?
_target_: vlbench.tasks.captions.itc.Itc
demo: vlbench.tasks.captions.demo.Demo
