import logging
from pathlib import Path

import pytest
from rich.text import Text

from vlbench import terminal
from vlbench.interfaces.task import Table

from doubles import runs, toys

HOSTILE = "a\x1b]0;title\x07\x1b[2J\x9b1m\r\u202e\udc80[red]é"
OBEYED = set("\x1b\x07\x9b\r\u202e\udc80")


@pytest.mark.parametrize("is_terminal", ["0", "1"])
def test_no_way_of_printing_lets_an_escape_through(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    terminal.out().print(HOSTILE)
    terminal.out().print(Text.assemble((HOSTILE, "bold")))
    terminal.print_table(Table(HOSTILE, [HOSTILE], [[HOSTILE]]))
    with terminal.plain_warnings():
        logging.lastResort.handle(logging.makeLogRecord({"msg": HOSTILE}))
    shown = "".join(capsys.readouterr()).replace("\x1b[1m", "").replace("\x1b[0m", "")
    assert not OBEYED & set(shown)
    assert (shown.count("\\x1b[2J"), shown.count("[red]é")) == (6, 6)


def test_a_category_a_name_and_an_error_reach_the_terminal_as_text(cli):
    toys.write_pairs()
    Path("pairs.csv").write_text("image,positive,negative,category\n0.png,a,bb,\x1b[2Jx\n1.png,a,bb,y\n")
    code, out, err = cli("model=blind_length", "model.name=\x1b[31m", *runs.PAIRS)
    assert (code, "\\x1b[2Jx" in out, "\x1b" in out + err) == (0, True, False)
    code, _, err = cli("model=\x1b[2J")
    assert (code, "\x1b" in err) == (1, False)
