from doubles.judge_server import server  # noqa: F401
