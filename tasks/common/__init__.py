"""What the families of tasks share."""
