"""Hand-written results of training runs, and the analysis of the folder that holds them."""

from pathlib import Path

from vlbench.analysis.folder import Analysis
from vlbench.results.folder import find_results

from doubles.result_files import rows, write


def right(count, of=100, **options):
    """Records of which the first `count` are right."""
    return rows("1" * count + "0" * (of - count), **options)


def checkpoint(method, seed=None, step=None, folder=None, labels=(), run=(), **datasets):
    """Write a model's results. Each dataset is given as its records, or as its number of right rows in 100."""
    given = {"method": method, "seed": seed, "step": step, **dict(labels)}
    given = {name: value for name, value in given.items() if value is not None}
    folder = folder or "_".join(f"{'' if name == 'method' else name}{value}" for name, value in given.items())
    for dataset, records in datasets.items():
        records = right(records) if isinstance(records, int) else records
        write(folder, dataset, records, run={"labels": given, "stated": {}, **dict(run)})
    return folder


def analysed(problems=None):
    problems = [] if problems is None else problems
    return Analysis(find_results(Path("output"), problems), problems)
