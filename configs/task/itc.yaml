# Image-text contrast: does the true caption score above the false one?
_target_: vlbench.tasks.captions.itc.Itc
demo: vlbench.tasks.captions.demo.Demo
custom: vlbench.tasks.captions.custom.Custom
clean_text: false  # true removes punctuation and case from every caption
