"""Reading and getting users' files."""
