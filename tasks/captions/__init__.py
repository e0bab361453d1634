"""Caption matching: VL-CheckList's ITC and ITM, and their relatives."""
