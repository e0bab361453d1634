import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from vlbench.config.suites import find_suite
from vlbench.errors import UserError
from vlbench.report.export.latex import latex
from vlbench.report.export.sheets import Cell, Sheet

from doubles.result_files import page, rows, score, table, write


def exported(name="paper.md"):
    return Path("output/report/tables", name).read_text()


def grid():
    lines = [line for line in exported().splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if ":--" not in line]


def assert_fits(sources):
    """Each compiles in the article class, with the packages that it asks for."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    packages = {re.match(r"% Needs (.*)\.", source)[1] for source in sources}
    body = "\\clearpage\n".join(sources)
    Path("all.tex").write_text(
        rf"\documentclass{{article}}{''.join(packages)}\begin{{document}}{body}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], stdin=subprocess.DEVNULL, capture_output=True)
    log = Path("all.log").read_text(errors="replace")
    assert "Output written" in log and not re.findall(r"^!.*|Overfull.*|Float too large.*", log, re.M)


def test_a_row_for_each_model_and_a_column_for_each_suite_across_tasks(build):
    for model, answers in {"ep_10": "1110", "ep_2": "1000"}.items():
        for dataset in find_suite("SugarCrepe").roll_ups[0].datasets:
            write(model, dataset, rows(answers))
        write(model, "val", rows(answers), task="other")
    build()
    header, *body = grid()
    assert header == ["Model", "SugarCrepe (itc)", "val (other, accuracy)"]
    assert [(row[0], row[1].split()[0].strip("*")) for row in body[:2]] == [
        ("ep_2", "25.0"),
        ("ep_10", "75.0"),
    ]
    assert all(row[0].endswith("(published)") and row[2] == "–" for row in body[2:])


def test_rows_columns_names_and_a_base_from_the_file_and_from_flags(build, cli):
    for model, right in {"1e-4": 10, "a": 30, "b": 11, "c": 40}.items():
        for dataset in ("one", "two"):
            write(model, dataset, rows("1" * right + "0" * (40 - right)))
    Path("output/report.yaml").write_text(
        "base: 1e-4\nrows: [b, a, 1e-4]\ncolumns: two\nphotos:\nnames: {a: Ours, two: Test}"
    )
    build()
    assert [[re.sub(r" \(\d.*\)", "", cell) for cell in row] for row in grid()] == [
        ["Model", "Test (itc, accuracy)"],
        ["b", "27.5 +2.5"],
        ["Ours", "**75.0** +50.0△"],
        ["1e-4", "25.0"],
    ]
    assert [(row["row"], row["model"], row["column"]) for row in table("paper")][1] == ("Ours", "a", "Test")
    assert cli("report", "--row", "[ac]", "--column", "itc/o*", "--name", "c=Best")[0] == 0
    assert [row[0] for row in grid()] == ["Model", "a", "Best"] and grid()[0][1].startswith("one")


def test_with_a_base_each_model_is_tested_against_it_alone(build):
    for number in range(12):
        write(f"m{number}", "set", rows("1" * (10 + number) + "0" * (20 - number)))
    build(base="m0")
    tests = table("all.paired_tests")
    assert len(tests) == 11 and {row["worse"] for row in tests} == {"m0"}
    assert float(tests[0]["adjusted_p"]) == pytest.approx(11 * binomtest(11, 11).pvalue)
    assert float(score("m3")["change"]) == pytest.approx(0.1) and "m11 beats m0" in page()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"base": "modle"}, "model"),
        ({"rows": ["x*"]}, "row"),
        ({"columns": ["sat"]}, "column"),
        ({"names": {"x": "y"}}, "row or column"),
        ({"photos": -1}, "0 or more"),
        ({"published": "absent.csv"}, "absent.csv"),
        ("bas: model", "base"),
        ("rows: {a: b}", "rows cannot be"),
        ("rows: [", "not valid YAML"),
    ],
)
def test_a_wrong_choice_is_named_and_the_last_report_stays(build, options, said):
    write("model", "set", rows("10"))
    before = build().read_bytes()
    if isinstance(options, str):
        Path("output/report.yaml").write_text(options)
    with pytest.raises(UserError, match=said):
        build(**({} if isinstance(options, str) else options))
    assert Path("output/report/index.html").read_bytes() == before


@pytest.mark.parametrize("base", [None, "clip_ViT-B-32_negatives_seed0_epoch_0"])
def test_the_latex_of_twelve_models_fits_an_article(build, base):
    datasets = [*find_suite("VL-CheckList").roll_ups[0].datasets[::7], *(f"MY_OWN_SET_{n}" for n in range(8))]
    for number in range(12):
        for dataset in datasets:
            model, counts = f"clip_ViT-B-32_negatives_seed0_epoch_{number}", {"scored": 4, "listed": 12345}
            write(model, dataset, rows(f"{number + 4:04b}"), counts=counts, metrics={"calibrated": True})
    build(base=base)
    assert_fits([path.read_text() for path in Path("output/report/tables").glob("*.tex")])


NAMES = st.text("WM@m%_-/ il1é&[\\{", min_size=1, max_size=60)
SHEETS = st.tuples(
    st.lists(NAMES, min_size=1, max_size=14), st.lists(NAMES, min_size=2, max_size=14), st.booleans()
)


@settings(max_examples=2)
@given(st.lists(SHEETS, min_size=12, max_size=12))
def test_the_latex_fits_whatever_the_names(tables):
    value = Cell("100.0", "100.0–100.0", "≠*⊂†°‡§", "−100.0▽", bold=True)
    sheets = [
        Sheet(
            names[0],
            [Cell(one, one) for one in header],
            [[[Cell(name), *[value] * len(header[1:])] for name in names]],
            names[:3],
            may_shrink=shrinks,
        )
        for names, header, shrinks in tables
    ]
    assert_fits([latex(sheet) for sheet in sheets])
