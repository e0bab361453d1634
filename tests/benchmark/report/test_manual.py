"""The examples in the manual's pages on the report."""

import re
import shlex
from pathlib import Path

from doubles.result_files import score, table

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


def run(cli, block, *more):
    for line in block.splitlines():
        words = shlex.split(line, comments=True)[1:]
        code, _, err = cli(*words, *(() if words[0] == "report" else ("num_samples=0", *more)))
        assert code == 0, err


def test_the_papers_table(build, cli):
    first, curves, published = blocks("paper.md", "bash")
    run(cli, first)
    by_flags = Path("output/report/tables/paper.tex").read_text()
    Path("output/report.yaml").write_text(*blocks("paper.md", "yaml"))
    build()
    assert "Ours" in by_flags and Path("output/report/tables/paper.tex").read_text() == by_flags
    run(cli, curves)
    assert {(row["series"], row["at"]) for row in table("all.curves")} == {
        ("ours", "100.0"),
        ("ours", "200.0"),
    }
    Path("theirs.csv").write_text(*blocks("paper.md", "csv"))
    run(cli, published)
    assert score("Their model")["value"] == "0.815"


def test_the_report_and_the_blind_figures(build, cli, shared):
    first, blind = blocks("report.md", "bash")
    run(cli, first)
    assert {row["task"] for row in table()} == {"itc", "itm"}
    run(cli, blind, f"data_root={shared / 'data'}")
    for dataset, value in {"SugarCrepe_add_att": "99.1", "SugarCrepe_add_obj": "98.7"}.items():
        assert f"scores {value} without" in score("blind_length", dataset=dataset)["warnings"]
