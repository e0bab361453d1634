"""Heat maps: which parts of a photo speak for one caption, and which for another."""
