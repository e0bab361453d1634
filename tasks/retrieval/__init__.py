"""Image-text retrieval: finding an image by its caption, and a caption by its image."""
