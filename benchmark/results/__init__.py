"""What a result is and where its files lie, for those who write it and those who read it."""
