"""Zero-shot classification: which class name fits an image best?"""
