"""The tables as files: CSV, Markdown and LaTeX."""
