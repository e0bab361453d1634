import pytest

from vlbench.report import build_report


@pytest.fixture
def build(monkeypatch):
    """Build the report of `output` without its charts, which take most of the time."""
    monkeypatch.setattr("vlbench.report.building.draw_charts", lambda *_: [])
    return lambda **options: build_report("output", **options)
