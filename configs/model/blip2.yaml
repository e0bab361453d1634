# BLIP-2 with ViT-g, before any fine-tuning: the matching head's probability, or with head=itc the cosine.
_target_: vlbench.models.blip2.Blip2
name: blip2
checkpoint: Salesforce/blip2-itm-vit-g
revision: null
head: itm
base: null
shortcuts: true
