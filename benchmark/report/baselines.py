"""The commands that would give caption datasets their learned blind baseline."""

import re
import shlex
from collections.abc import Sequence

from vlbench.analysis.builtin import defaults_of, learners, takes_learners
from vlbench.analysis.entries import Entry
from vlbench.analysis.measuring import Scored
from vlbench.analysis.records import has_several_photos

_OF_THE_MODEL = re.compile(
    r"(-m|--multirun)$|[+~]*(model|control|labels|overwrite|explain|devices?|precision|job_per|report|hydra)([.=/@]|$)"
)


def learner_name() -> str:
    return min(learners().values())


def lacks_learner(results: Sequence[Scored]) -> bool:
    """Return True if the learned baseline has no result on a dataset, and could get some of its rows right."""
    if not takes_learners(results[0].entry.result.task) or any(one.entry.learned for one in results):
        return False
    return any(not has_several_photos(one.entry, record) for one in results for record in one.records or ())


def learner_commands(entries: Sequence[Entry]) -> dict[str, list[str]]:
    """Return the commands that score the learned baseline on the data of `entries`, each with its datasets."""
    commands: dict[str, str] = {}
    for entry in sorted(entries, key=lambda entry: not entry.result.run.command):
        commands.setdefault(
            entry.dataset, shlex.join(["vlbench", "-m", f"model={learner_name()}", *_words(entry)])
        )
    datasets: dict[str, list[str]] = {}
    for dataset, command in commands.items():
        datasets.setdefault(command, []).append(dataset)
    return datasets


def _words(entry: Entry) -> list[str]:
    """Return the words of a result's command that choose its data. A run from Python has only its config."""
    run = entry.result.run
    if run.command:
        return [word for word in shlex.split(run.command)[1:] if not _OF_THE_MODEL.match(word)]
    options = entry.options("dataset")
    if defaults_of("dataset", entry.dataset) and not entry.on_users_data:
        data = [f"dataset={entry.dataset}"]
    else:
        data = [
            "dataset=custom",
            f"dataset.path={options.get('path') or 'FILE'}",
            f"dataset.name={entry.dataset}",
        ]
    usual = {"data_root": "data", "output_dir": "output", "max_items": None, "on_missing": "error", "seed": 0}
    given = [
        f"{key}={run.config[key]}" for key, value in usual.items() if run.config.get(key, value) != value
    ]
    return [f"task={entry.result.task}", *data, *given]
