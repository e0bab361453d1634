"""Statistics over records. Nothing here knows HTML or LaTeX."""
