# ALBEF: the matching head's probability, or with head=itc the contrastive cosine.
_target_: vlbench.models.albef.Albef
name: albef
checkpoint: https://storage.googleapis.com/sfr-pcl-data-research/ALBEF/ALBEF.pth
head: itm
image_size: null
vocabulary: null
weights_key: null
