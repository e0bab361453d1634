"""From a command or a call to planned cells: the grid, their names, their keys and their states."""
