"""The report's page: its HTML, its scripts and the data that they read."""
