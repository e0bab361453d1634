# Your own table of image, positive and negative: dataset.path=pairs.csv
_target_: vlbench.tasks.captions.custom.Custom
path: null
# The defaults: the file's name, the file's folder, Unicode or Windows-1252, the one sheet with the columns.
name: null
image_root: null
encoding: null
sheet: null
# A column's heading, where it is not one of the usual ones.
columns:
  image: null
  positive: null
  negative: null
  positive2: null
  category: null
  id: null
