"""One folder per family of tasks."""
