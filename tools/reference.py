"""Write docs/python.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import vlbench
from vlbench.interfaces.about import About
from vlbench.interfaces.dataset import Dataset, ImageRef, Item
from vlbench.interfaces.model import Model
from vlbench.interfaces.task import Figure, Summary, Task
from vlbench.report import build_report

PAGE = Path(__file__).parents[1] / "docs/python.md"
_HEAD = """\
# Python reference

`python tools/reference.py` writes this page from the docstrings. Its examples show a call's form; the pages
by job have ones that run as they stand.

## What is public

These keep working in every later version:

- the names in `vlbench.__all__`, and what `vlbench.interfaces` defines;
- every name that the docs import or call, and each config's `_target_` with its parameters;
- the commands, flags, config keys, output paths and result keys in the docs.

Stored results keep opening, and paid replies in the cache stay hits. Correcting a wrong figure is no break.
Anything else may move.
"""
_SECTIONS: dict[str, list[Any]] = {
    "Scoring": [vlbench.evaluate, vlbench.load_model, vlbench.Evaluator, vlbench.wrap, vlbench.explain],
    "Reading results": [vlbench.load_results, vlbench.load_records, vlbench.compare, build_report, vlbench.UserError],
    "Wrappers": [
        Model, vlbench.DualEncoder, vlbench.PairScorer, vlbench.Heatmap, vlbench.Detector, vlbench.Edit, vlbench.Judge,
    ],
    "Datasets and tasks": [Dataset, Item, ImageRef, Task, Summary, Figure, About],
}  # fmt: skip


def page() -> str:
    parts = [_HEAD]
    for title, things in _SECTIONS.items():
        parts.append(f"## {title}\n")
        for thing in things:
            module = "vlbench" if thing.__name__ in vlbench.__all__ else thing.__module__
            parts += [f"### {module}.{thing.__name__}\n", _signature(thing), _prose(thing.__doc__)]
            parts += _members(thing) if inspect.isclass(thing) else ()
    return "\n".join(filter(None, parts))


def _signature(thing: Any) -> str:
    if inspect.isclass(thing) and "__init__" not in vars(thing):
        return ""
    return (
        "\n".join(textwrap.wrap(_call(thing), 110, initial_indent="    ", subsequent_indent="        "))
        + "\n"
    )


def _call(thing: Any) -> str:
    signature = inspect.signature(thing)
    plain = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"{thing.__name__}{signature.replace(parameters=plain, return_annotation=signature.empty)}"


def _prose(docstring: str | None) -> str:
    """Google's sections become lists."""
    text = inspect.cleandoc(docstring or "")
    body, *sections = re.split(r"^(Args|Returns|Raises|Example):\n", text, flags=re.MULTILINE)
    parts = [body.strip()]
    for title, content in zip(sections[::2], sections[1::2], strict=True):
        entries = [" ".join(entry.split()) for entry in re.split(r"\n(?=    \w+: |\S)", content)]
        if title == "Example":
            parts.append(content.rstrip())
        elif title == "Returns":
            parts.append(f"Returns: {' '.join(entries)}")
        else:
            lead = "- Raises " if title == "Raises" else "- "
            parts.append(
                "\n".join(re.sub(r"^(\w+): ", rf"{lead}`\1`: ", entry) for entry in entries if entry)
            )
    return "\n\n".join(parts) + "\n"


def _members(cls: type) -> Iterator[str]:
    # An attribute's docstring is only in the source.
    found = re.findall(
        r'^    (\w+): [^\n]+\n    """(.*?)"""', inspect.getsource(cls), re.MULTILINE | re.DOTALL
    )
    for name, member in vars(cls).items():
        if (not name.startswith("_") or name == "__call__") and (
            callable(member) or hasattr(member, "__get__")
        ):
            if inspect.isfunction(member) and member.__doc__:
                found.append((_call(member), member.__doc__))
            elif isinstance(member, property) or hasattr(member, "attrname"):
                found.append((name, member.__doc__))
    for name, docstring in found:
        yield f"- `{name}`: " + textwrap.indent(_prose(docstring), "  ").lstrip()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
