# ARO: relations, attributes and word order
task: itc
method: Average is the unweighted mean of the four tasks.
datasets:
  - ARO_Relation
  - ARO_Attribution
  - ARO_COCO_Order
  - ARO_Flickr_Order
