"""From the keys that a user gives display names under, to the rows and columns that they mean."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from vlbench.analysis.columns import Column, named
from vlbench.analysis.rows import Row, method_row, model_row
from vlbench.analysis.series import SEED, Labelled, Method, at_step
from vlbench.analysis.tables import Analysis
from vlbench.errors import UserError, unknown_name
from vlbench.report.options import TableOptions
from vlbench.report.published import Published
from vlbench.report.wording import Names

PUBLISHED = " (published)"
"""Ends the key of a published row, which may have the name of one of ours."""


def means_published(key: str, model: str) -> bool:
    """Return True if `key` names the published `model`, in full or as a glob."""
    return any(key == name or fnmatchcase(name, key) for name in (model, model + PUBLISHED))


def has_column(analysis: Analysis, rows: Sequence[Row], key: str) -> bool:
    try:
        return bool(analysis.columns(rows, [key]))
    except UserError:
        return False


def check_names(options: TableOptions, analysis: Analysis, published: Sequence[Published]) -> None:
    """Raise if a display name is given for something that the folder does not have."""
    labelled = analysis.labelled
    curves = [one.name for series in labelled.curves().values() for one in series]
    models = [model_row(labelled, model) for model in analysis.models]
    for key in (*options.names, *options.latex_names):
        is_row = (
            key in curves or analysis.knows(key) or any(means_published(key, row.model) for row in published)
        )
        if not (is_row or has_column(analysis, models, key)):
            columns = [column.name for column in analysis.all_columns(models)]
            methods = [method.key for method in labelled.methods]
            raise unknown_name("row or column", key, [*analysis.models, *methods, *columns])


def resolve_names(
    options: TableOptions,
    labelled: Labelled,
    rows: Sequence[Row],
    columns: Sequence[Column],
    published: Iterable[str] = (),
) -> Names:
    """Return the display names of these rows, columns and published models, and of every method, by their keys."""
    methods = {model: method for method in labelled.methods for model in method.models}
    published = list(published)

    def resolve(given: Mapping[str, str]) -> dict[str, str]:
        found = {column.key: name for key, name in given.items() for column in named(key, columns)}
        for model in published:
            if name := given.get(model + PUBLISHED) or given.get(model) or _by_glob(given, model):
                found[model + PUBLISHED] = name
        of_methods = {method.key: _name_of_method(given, labelled, method) for method in labelled.methods}
        for row in rows:
            method = methods.get(row.models[0])
            whole = method is not None and row.key == method.key
            own = next((given[key] for key in ([] if whole else [row.key, *row.aliases]) if key in given), "")
            if not own and method and of_methods[method.key]:
                own = of_methods[method.key] + _place_in_method(labelled, method, row)
            found[row.key] = own or _by_glob(given, row.key)
        return {key: name for key, name in (of_methods | found).items() if name}

    return Names(resolve(options.names), resolve(options.latex_names))


def names_by_labels(analysis: Analysis, rows: Sequence[Row]) -> dict[str, str]:
    """Name each row that is one checkpoint of a sweep by its labels, as in `ft@2`, and not by its long folder."""
    labelled = analysis.labelled
    results = (entry.stored for entries in analysis.tasks.values() for entry in entries)
    swept = {one.model for one in results if any(key.startswith("model.") for key in one.result.run.labels)}
    keys = swept & {row.key for row in rows}
    names = {}
    for method in labelled.methods:
        for step, models in labelled.path(method).steps.items():
            for model in keys.intersection(models):
                place = _place_in_method(labelled, method, model_row(labelled, model))
                names[model] = at_step(method.key, step) if len(method.runs) == 1 else method.key + place
    return names


def _name_of_method(given: Mapping[str, str], labelled: Labelled, method: Method) -> str:
    """A name for the label `method` keeps the further labels, so `wise alpha=0.5` becomes `Ours alpha=0.5`."""
    if method.key in given:
        return given[method.key]
    if method.label in given and method.key.startswith(method.label) and method.label not in labelled.labels:
        return given[method.label] + method.key.removeprefix(method.label)
    aliases = method_row(labelled, method, method.models).aliases
    return next((given[key] for key in aliases if key in given and key not in labelled.labels), "")


def _place_in_method(labelled: Labelled, method: Method, row: Row) -> str:
    """Return what tells a row from the rest of its method, as in " (seed 0, step 300)"."""
    if row.key == method.key or len(method.models) == 1:
        return ""
    parts = []
    if not row.is_method and (seed := labelled.labels[row.models[0]].get(SEED)) is not None:
        parts.append(f"seed {seed}")
    if (step := row.steps[0]) is not None:
        parts.append(f"{labelled.step_word(method.models)} {step:.15g}")
    return f" ({', '.join(parts) or row.key})"


def _by_glob(given: Mapping[str, str], key: str) -> str:
    return next((name for pattern, name in given.items() if fnmatchcase(key, pattern)), "")
