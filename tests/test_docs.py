import re
from pathlib import Path

import pytest
from PIL import Image

from doubles import runs, toys

ROOT = Path(__file__).parents[1]


def test_the_examples_of_a_dataset_and_a_task_run(cli):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for content, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", page, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    for colour in ("red", "green", "blue"):
        Path(f"data/folders/{colour}__black").mkdir(parents=True)
        Image.new("RGB", (9, 9), colour).save(f"data/folders/{colour}__black/1.png")
    command = [
        "-m",
        *toys.write_configs("my_configs"),
        "model=dual",
        "task=itc,margin",
        "dataset=demo,folders",
    ]
    assert cli(*command)[0] == 0
    for dataset in ("demo", "folders"):
        leads = [r["pos_score"] - r["neg_score"] for r in runs.records("dual", "itc", dataset)]
        expected = sum(lead > 0.01 for lead in leads) / len(leads)
        assert runs.result("dual", "margin", dataset)["total_acc"] == pytest.approx(expected)
    assert "margin" in Path("output/report/index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
