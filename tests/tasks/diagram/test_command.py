import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from doubles import judge_server
from doubles.diagram_files import METHOD, judge_arguments, write_manifest
from doubles.judge_server import HANG, KEY, SCORES, chose, scored

server = judge_server.server


@pytest.fixture
def judge(server, cli, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    return lambda *more: cli(*judge_arguments(), *more)


def test_it_prints_scores_reasons_and_the_judge(server, judge):
    code, out, _ = judge()
    assert code == 0 and all(call.is_gemini for call in server.calls)
    assert "faithfulness  0.820\n  It is [bold]so[/bold]." in out
    assert "overall       0.788" in out and "served as judge-001" in out
    assert METHOD in server.calls[0].text and "A ${caption} of {x}" in server.calls[0].text


def test_json_is_all_that_is_printed_and_a_rerun_needs_no_key(server, judge, monkeypatch):
    for _ in range(2):
        code, out, err = judge("--json")
        assert (code, json.loads(out)) == (0, {**SCORES, "overall": 0.788})
        assert "Prompts: " in err and len(server.calls) == 4
        monkeypatch.delenv("GEMINI_API_KEY", raising=False)
    code, out, err = judge("--json", "cache_dir=null")
    assert (code, out) == (1, "") and "GEMINI_API_KEY" in err and "--model smolvlm" in err


def test_flags_and_overrides(server, judge):
    Path("mine").mkdir()
    Path("mine/aesthetics.txt").write_text("Only aesthetics, {please}.")
    server.play_always(chose("first"), dimension=None)
    overrides = (f"model.base_url={server.url}/v1", "model.model_id=org/m")
    code, out, _ = judge(
        "--model", "openai", overrides[0], "--mode", "compare", "--prompts", "mine", overrides[1]
    )
    assert code == 0 and "conciseness   50 (flipped)" in out and "yours for aesthetics" in out
    call = server.calls_about("aesthetics")[0]
    assert (call.path, call.body["model"]) == ("/v1/chat/completions", "org/m") and "{please}" in call.text


def test_an_unscored_diagram_prints_no_number(server, judge):
    server.play_always(scored(1.5))
    code, out, err = judge("--json")
    assert (code, out) == (1, "") and "unscored" in err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--generated", "absent.png"], "absent.png does not exist"),
        (["--reference", "method.txt"], "not a readable image"),
        (["--context", "absent.txt"], "absent.txt does not exist"),
        (["--caption", " "], "caption is empty"),
        (["--caption", "caf\udce9"], "not valid Unicode"),
        (["--model", "gemeni"], "Did you mean gemini"),
        (["--model", "siglip"], "not a Judge"),
        (["--model", "openai", "model=gemini"], "named twice"),
        (["--prompts", "absent"], "no folder of prompts"),
    ],
)
def test_a_mistake_costs_no_call(server, judge, more, message):
    code, out, err = judge(*more)
    assert (code, out, server.calls) == (1, "", []) and message in err


def test_ctrl_c_does_not_wait_for_a_hung_call(server):
    asked = threading.Event()
    server.play = lambda call: asked.set() or HANG
    # A shell's background job inherits an ignored SIGINT.
    program = "import signal; signal.signal(2, signal.default_int_handler); "
    program += "from vlbench.cli.main import main; raise SystemExit(main())"
    arguments = [*judge_arguments(), "model=openai", f"model.base_url={server.url}", "model.timeout=600"]
    with subprocess.Popen([sys.executable, "-c", program, *arguments], stderr=subprocess.PIPE) as process:
        try:
            assert asked.wait(60)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and b"Traceback" not in err


def test_an_api_judge_imports_no_torch(server):
    run = ["task=diagram", "model=gemini", "dataset=diagram_manifest", f"dataset.path={write_manifest(2)}"]
    commands = [
        [*command, f"model.base_url={server.url}"] for command in (run, [*judge_arguments(), "model=openai"])
    ]
    program = (
        f"import sys; from vlbench.cli.main import main; codes = list(map(main, {commands!r}));"
        "assert (codes, 'torch' in sys.modules) == ([0, 0], False)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
