# What a paper on a new model reports: the caption benchmarks, ImageNet, and COCO and Flickr retrieval
suites:
  [VL-CheckList, SugarCrepe, SugarCrepePP, SugarCrepePP_text, VALSE, ARO, WhatsUp, CREPE, Winoground, ColorSwap,
   MMVP-VLM, COLA, ImageNet, Retrieval]
