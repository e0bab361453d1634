# BLIP base, fine-tuned on COCO: the matching head's probability.
_target_: vlbench.models.blip.Blip
name: blip
checkpoint: Salesforce/blip-itm-base-coco
revision: null
enc_token: false
base: null
shortcuts: true
