"""`vlbench negatives`: false captions from true ones, which cannot be told apart without the photo."""
