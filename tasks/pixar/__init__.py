"""The PIXAR benchmark: detecting, localising and describing edits in photos."""
