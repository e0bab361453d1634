# Text only (SugarCrepe++): are two true captions closer to each other than to the false one?
_target_: vlbench.tasks.captions.tot.TextOnly
demo: vlbench.tasks.captions.demo.Paraphrases
custom: vlbench.tasks.captions.custom.Custom
clean_text: false  # true removes punctuation and case from every caption
