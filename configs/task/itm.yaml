# Image-text matching: is each caption, on its own, rightly accepted or rejected?
_target_: vlbench.tasks.captions.itm.Itm
demo: vlbench.tasks.captions.demo.Demo
custom: vlbench.tasks.captions.custom.Custom
# auto: the model's match probability if it has one, else calibrated scores.
# calibrated: always calibrate. sigmoid: a dual encoder's own sigmoid (SigLIP).
probability: auto
clean_text: false  # true removes punctuation and case from every caption
