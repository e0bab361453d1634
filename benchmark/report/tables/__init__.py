"""What the tables hold and what is said around them, in no particular format."""
