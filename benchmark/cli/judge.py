"""`vlbench judge`: one diagram against its reference."""

import argparse
import sys
import textwrap
from contextlib import redirect_stdout

from vlbench import terminal
from vlbench.errors import UserError
from vlbench.files import to_json
from vlbench.interfaces.task import Json


def main(argv: list[str]) -> int:
    arguments = _parser().parse_intermixed_args(argv)

    from vlbench.config import build_model, build_task, compose
    from vlbench.data.documents import read_text
    from vlbench.tasks.diagram.asking import name_of
    from vlbench.tasks.diagram.rules import FIELDS
    from vlbench.tasks.diagram.single import Sitting
    from vlbench.tasks.diagram.task import DiagramTask

    context = read_text(arguments.context)
    flags = {"task.mode": arguments.mode, "task.prompts": arguments.prompts}
    config = compose(
        ["task=diagram", *_with_model(arguments.overrides, arguments.model)],
        arguments.config_dir,
        {key: value for key, value in flags.items() if value is not None},
    )
    with redirect_stdout(sys.stderr):  # Whatever a wrapper prints must not spoil the JSON.
        task, model = build_task(config), build_model(config)
        if not isinstance(task, DiagramTask):
            raise UserError("`vlbench judge` always runs task=diagram. Leave the task out.")
        sitting = Sitting(task, model, config)
        outcome = sitting.judge(arguments.generated, arguments.reference, context, arguments.caption)

    if arguments.json:
        print(to_json({name: outcome[name] for name in FIELDS}))
    else:
        _print_scores(outcome)
    own = f" (yours for {', '.join(task.rubric.replaced)})" if task.rubric.replaced else ""
    (terminal.err() if arguments.json else terminal.out()).print(
        f"Judge: {name_of(model)}, served as {', '.join(outcome['served_by']) or 'an unnamed version'}. "
        f"Prompts: {task.rubric.protocol()['prompts_sha256'][:12]}{own}. "
        f"Tokens: {outcome['input_tokens']:,} in, {outcome['output_tokens']:,} out.",
        style="dim",
    )
    return 0


def _with_model(overrides: list[str], model: str | None) -> list[str]:
    if not any(override.startswith("model=") for override in overrides):
        return [f"model={model or 'gemini'}", *overrides]
    if model is not None:
        raise UserError("The judge is named twice. Give --model or model=, not both.")
    return overrides


def _print_scores(outcome: Json) -> None:
    from vlbench.tasks.diagram.rules import FIELDS
    from vlbench.tasks.diagram.task import shown

    console = terminal.out()
    for name in FIELDS:
        console.print(f"{name:<14}{shown(outcome, name)}", style="bold")
        for line in outcome["reasons"].get(name, "").splitlines():
            # A reply may hold escape sequences, which a terminal would obey.
            plain = "".join(character if character.isprintable() else " " for character in line)
            console.print(textwrap.fill(plain, 100, initial_indent="  ", subsequent_indent="  "))
        console.print()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vlbench judge", description="Judge a generated diagram against a human's, on four dimensions."
    )
    add = parser.add_argument
    add("--generated", required=True, metavar="IMAGE", help="the diagram to judge")
    add("--reference", required=True, metavar="IMAGE", help="a human's diagram of the same method")
    add("--context", required=True, metavar="FILE", help="a file with the method's text")
    add("--caption", required=True, metavar="TEXT", help="the figure's caption")
    add("--model", metavar="NAME", help="gemini (the default), openai, smolvlm, or a judge of your own")
    add("--mode", choices=("score", "compare"), help="score from 0 to 1 (the default), or compare the two")
    add("--prompts", metavar="DIR", help="a folder of <dimension>.txt files that replace the prompts")
    add("--json", action="store_true", help="print only the five numbers, as a JSON object")
    add(
        "-cd", "--config-dir", action="append", default=[], metavar="DIR", help="a folder of your own configs"
    )
    add("overrides", nargs="*", metavar="KEY=VALUE", help="such as model.base_url=http://localhost:8000/v1")
    return parser
