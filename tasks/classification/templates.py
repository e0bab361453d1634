"""The option `dataset.templates`."""

from pathlib import Path
from typing import Any

from vlbench.data.documents import read_json, read_text
from vlbench.data.limits import check_caption
from vlbench.errors import UserError
from vlbench.tasks.classification import imagenet
from vlbench.tasks.classification.dataset import PLACEHOLDER
from vlbench.tasks.zero_shot.own_files import plain

_EXAMPLE = """'dataset.templates=["a photo of a {c}."]'"""


def read_templates(option: Any, dataset: str) -> tuple[str, ...]:
    """`option` is a list, one template, a file, or `imagenet`. `dataset` picks from a JSON file of several."""
    place, templates = "dataset.templates", option
    if option == "imagenet":
        templates = imagenet.templates()
    elif isinstance(option, str) and PLACEHOLDER in option:
        templates = [option]
    elif isinstance(option, str | Path):
        place, templates = str(option), read_listing(option, dataset, f"a template with {PLACEHOLDER}")
        templates = [line for line in templates if line != ""] if isinstance(templates, list) else templates
    if not isinstance(templates, list | tuple) or not templates:
        raise UserError(f"{place} holds no list of templates. Give one in quotes, as in {_EXAMPLE}.")
    for template in templates:
        if not isinstance(template, str) or PLACEHOLDER not in template:
            raise UserError(
                f"{place}: the template {template!r:.120} has no {PLACEHOLDER}, so it would be the same for "
                f"every class. Write {PLACEHOLDER} where the class name goes, as in {_EXAMPLE}."
            )
        check_caption(template, place)
    return tuple(map(plain, templates))


def read_listing(option: str | Path, dataset: str, otherwise: str) -> Any:
    """The lines of a text file, or the content of a JSON file.

    CLIP_benchmark keeps the lists of many datasets in one JSON object. `FILE:KEY` picks one of them, and
    without a key it is the one named `dataset`. `otherwise` says what else the option could have been.
    """
    path, key = Path(option).expanduser(), dataset
    file, _, entry = str(path).rpartition(":")
    if file.lower().endswith(".json"):
        path, key = Path(file), entry
    if not path.is_file():
        raise UserError(f"{str(option)!r:.200} is neither a file nor {otherwise}. Check it.")
    if path.suffix.lower() != ".json":
        return [line.strip() for line in read_text(path).rstrip().split("\n")]
    content = read_json(path)
    if not (
        isinstance(content, dict) and content and all(isinstance(each, list) for each in content.values())
    ):
        return content
    lists = {name.casefold(): each for name, each in content.items()}
    if key.casefold() not in lists:
        raise UserError(
            f"{path} has no list for {key!r}. Choose one as {path}:KEY, where KEY is one of "
            f"{', '.join(list(content)[:40])}."
        )
    return lists[key.casefold()]
