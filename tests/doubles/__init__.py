"""Stand-in models and servers for the tests."""
