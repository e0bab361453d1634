"""A paragraph for a paper's appendix, which says how some stored results were made."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from vlbench.config.building import READERS
from vlbench.results.folder import StoredResult

_LIBRARIES = {"python": "Python", "torch": "PyTorch", "open-clip-torch": "open_clip", "hydra-core": "Hydra"}


def appendix(results: Sequence[StoredResult]) -> str:
    """Return plain sentences on the versions, the protocols, the checkpoints and the commands of `results`.

    What holds for only some of the models is said with their names, and so is what a result does not record.
    """
    ours = [stored for stored in results if stored.result.format_version is not None]
    sentences = [*_versions(ours), *_protocols(ours), *_checkpoints(ours), *_commands(ours)]
    if others := [stored for stored in results if stored.result.format_version is None]:
        sentences.append(
            f"The results of {_models(others)} come from another program, which recorded no such facts."
        )
    return " ".join(sentences)


def _versions(results: Sequence[StoredResult]) -> Iterator[str]:
    def software(stored: StoredResult) -> str:
        run = stored.result.run
        versions = [
            f"{_LIBRARIES.get(name, name)} {run.versions[name]}" for name in run.versions if name != "vlbench"
        ]
        harness = f"vlbench {run.versions.get('vlbench', '(version not recorded)')}"
        precision = f", at the precision {run.config['precision']}" if run.config.get("precision") else ""
        return harness + (f" ({', '.join(versions)})" if versions else "") + precision

    groups = _grouped(results, software)
    for text, own in groups.items():
        yield f"{'All results' if len(groups) == 1 else f'Results of {_models(own)}'} were computed with {text}."


def _protocols(results: Sequence[StoredResult]) -> Iterator[str]:
    for task, of_task in _grouped(results, lambda stored: stored.result.task).items():
        datasets = []
        for dataset, own in _grouped(of_task, lambda stored: stored.dataset).items():
            datasets.append(f"{dataset} ({'; '.join(_by_model(own, _rows))})")
        yield f"The task {task} was run on {_listed(datasets)}."
        for text in _by_model(of_task, lambda stored: (stored.result.run.score_formula or "").rstrip(".")):
            yield f"Its score: {text}."
        for text, own in (settings := _grouped(of_task, _settings)).items():
            cells = _listed(dict.fromkeys(f"{stored.model} on {stored.dataset}" for stored in own))
            if all(stored in own for stored in of_task if stored.dataset in {one.dataset for one in own}):
                cells = _listed(dict.fromkeys(stored.dataset for stored in own))
            elif all(stored in own for stored in of_task if stored.model in {one.model for one in own}):
                cells = _models(own)
            yield f"Its settings{f' for {cells}' if len(settings) > 1 else ''} were {text}."
    for kind, own in _grouped(
        results, lambda stored: run.kind if (run := stored.result.run.control) else ""
    ).items():
        if kind:
            yield f"As a control, {_models(own)} saw {kind} images."


def _rows(stored: StoredResult) -> str:
    counts, data = stored.result.counts, stored.result.run.config.get("dataset") or {}
    scored = counts.get("scored", stored.result.number_of_data)
    listed = counts.get("listed", scored)
    rows = (
        f"{scored:,} of its {listed:,} rows"
        if scored != listed
        else f"{scored:,} row{'s' if scored != 1 else ''}"
    )
    source = [f"{key} {data[key]}" for key in ("hub", "revision", "split") if data.get(key)]
    return ", ".join([rows, *source])


def _settings(stored: StoredResult) -> str:
    run = stored.result.run
    options: dict[str, Any] = {
        key: value
        for key, value in (run.config.get("task") or {}).items()
        if key not in ("_target_", "name", *READERS)
    }
    stated = options | run.protocol | {"seed": run.config.get("seed")}
    return ", ".join(f"{key}={value}" for key, value in stated.items() if value is not None) or "not recorded"


def _checkpoints(results: Sequence[StoredResult]) -> Iterator[str]:
    runs = [stored.result.run for stored in results]
    commits = dict.fromkeys(
        f"{name} at commit {commit}" for run in runs for name, commit in run.checkpoints.items() if commit
    )
    if commits:
        yield f"From the Hugging Face hub came {_listed(commits)}."
    hashes = dict.fromkeys(
        f"{path}: {digest}" for run in runs for path, digest in run.checkpoint_sha256.items()
    )
    if hashes:
        yield f"The local checkpoints have these SHA-256 hashes: {'; '.join(hashes)}."
    unhashed = [
        stored
        for stored, run in zip(results, runs, strict=True)
        if not run.checkpoint_sha256 and (run.checkpoint or None in run.checkpoints.values())
    ]
    if unhashed:
        yield f"No hash of the weights was recorded for {_models(unhashed)}."


def _commands(results: Sequence[StoredResult]) -> Iterator[str]:
    groups = _grouped(results, lambda stored: stored.result.run.command or "")
    if without := groups.pop("", None):
        yield f"Some or all results of {_models(without)} have no command on record; their files hold their configs."
    if groups:
        yield f"The command{' was' if len(groups) == 1 else 's were'}: {' ; '.join(groups)}"


def _by_model(results: Sequence[StoredResult], describe: Callable[[StoredResult], str]) -> list[str]:
    """Return each description, with the models that it holds for unless it holds for all."""
    groups = _grouped(results, describe)
    return [
        text if len(groups) == 1 else f"{text} for {_models(own)}" for text, own in groups.items() if text
    ]


def _grouped(
    results: Iterable[StoredResult], key: Callable[[StoredResult], str]
) -> dict[str, list[StoredResult]]:
    groups: dict[str, list[StoredResult]] = {}
    for stored in results:
        groups.setdefault(key(stored), []).append(stored)
    return groups


def _models(results: Iterable[StoredResult]) -> str:
    return _listed(dict.fromkeys(stored.model for stored in results))


def _listed(texts: Iterable[str]) -> str:
    *others, last = texts
    return f"{', '.join(others)} and {last}" if others else last
