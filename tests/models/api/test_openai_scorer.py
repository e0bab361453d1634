"""The real SDK against a loopback server that gives log-probabilities."""

import csv
import itertools
import math
from collections import Counter

import pytest
from PIL import Image

import vlbench
from vlbench.errors import UserError
from vlbench.interfaces.judge import NoAnswer
from vlbench.models.api.openai_scorer import OpenAIScorer

from doubles.judge_server import DROP, Raw, Says
from doubles.runs import PAIRS, records, result
from doubles.scoring_server import backed_by, by_checksum, listing, says, share_of_yes
from doubles.toys import write_pairs

PHOTO = Image.new("RGB", (8, 6), "red")


def question(caption):
    return f'Does this figure show "{caption}"? Please answer yes or no.'


def pair_of(call):
    return call.images[0].tobytes(), call.text


@pytest.fixture
def run(cli, server):
    write_pairs()
    server.play = by_checksum
    model = ["model=openai_scorer", f"model.base_url={server.url}", "model.model_id=served"]
    return lambda *more: cli(*model, *PAIRS, *more)


def expected_scores():
    with open("pairs.csv") as file:  # noqa: PTH123
        rows = list(csv.reader(file))[1:]
    return [[share_of_yes(Image.open(path), question(text)) for text in texts] for path, *texts in rows]


def stored_scores():
    return [[record["pos_score"], record["neg_score"]] for record in records("openai_scorer")]


def score_of(server, reply, **options):
    server.play = lambda call: reply
    return OpenAIScorer("served", server.url, **options).score([PHOTO], [["a cat"]])[0][0]


def test_the_request_has_the_image_first_and_asks_for_one_token(server):
    thinking = {"chat_template_kwargs": {"enable_thinking": False}}
    score_of(server, says({"Yes": 0.5, "No": 0.5}), extra_body=thinking)
    [call] = server.calls
    assert [part["type"] for part in call.parts] == ["image_url", "text"]
    assert pair_of(call) == (PHOTO.tobytes(), question("a cat"))
    wanted = {"model": "served", "max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": 20}
    assert {key: value for key, value in call.body.items() if key != "messages"} == wanted | thinking


def test_spellings_are_summed_and_other_words_are_not(server):
    listed = {"Yes": 0.3, " Yes": 0.1, "yes": 0.05, " yes": 0.05, "No": 0.1, " no": 0.15, "Not": 0.2}
    score = score_of(server, says(listed))
    assert score == pytest.approx(0.5 / 0.75)
    assert score.details == pytest.approx({"p_yes": 0.5, "p_no": 0.25})


def test_two_tokens_with_one_text_both_count(server):
    assert score_of(server, listing(("Yes", -1.0), ("Yes", -1.0), ("No", -1.0))) == pytest.approx(2 / 3)


def test_an_unlisted_answer_is_bounded_by_the_least_listed_token(server):
    score = score_of(server, listing(("Yes", -0.1), ("Sure", -5.1), ("No", -9999)))
    assert score == pytest.approx(0.993307, abs=1e-6) and score.details["bounded"] == 1


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (listing(("Yes", math.log(0.999)), ("No", -9999), ("The", -9999)), 0.999),
        (listing(("No", math.log(0.999)), ("Yes", -9999)), 0.001),
        (says({"Yes": 0.99}), 0.99),
        (says({"Yes": 0.7, "yes": 0.299}), 0.999),
        (listing(("Yes", 0.0)), 1),
    ],
)
def test_an_unlisted_answer_has_at_most_what_the_list_leaves_over(server, reply, score):
    assert score_of(server, reply) == pytest.approx(score)


@pytest.mark.parametrize(
    "reply",
    [
        says({"The": 0.9}),
        Says("Yes"),
        listing(("Yes", -9999)),
        listing(("No", -1), ("Yes", math.nan)),
        Raw(500),
    ],
)
def test_an_unusable_reply_is_no_score(server, reply):
    with pytest.raises(NoAnswer):
        score_of(server, reply)


def test_a_run_asks_each_pair_once_and_a_dry_run_counts_the_calls(run, server):
    code, out, _ = run("dry_run=true")
    assert code == 0 and "Paid calls: 72." in out and not server.calls
    assert "Paid calls: 72." in run("-m", "task=itc,itm", "dry_run=true")[1]
    assert run("max_items=10")[0] == 0
    assert "Paid calls: 52." in run("dry_run=true")[1]
    assert run()[0] == 0
    assert stored_scores() == [pytest.approx(row) for row in expected_scores()]
    assert run("task=itm")[0] == 0
    assert len(server.calls) == len(set(map(pair_of, server.calls))) == 72


@pytest.mark.parametrize(
    "task", [["task=classification"], ["task=retrieval", "task.top_k=all"], ["task=itc", "control=shuffled"]]
)
def test_a_dry_run_counts_the_calls_of_any_task(cli, server, task):
    server.play = by_checksum
    command = ["model=openai_scorer", f"model.base_url={server.url}", "model.model_id=served", *task]
    command += ["max_items=2", "num_samples=0", "report=false"]
    planned = cli(*command, "dry_run=true")[1]
    assert cli(*command)[0] == 0
    assert server.calls and f"Paid calls: {len(server.calls)}." in planned


@pytest.mark.parametrize(
    "option", ["model.prompt='Is it {caption}?'", "model.top_logprobs=5", "+model.extra_body.seed=1"]
)
def test_an_option_that_changes_a_reply_asks_again(run, server, option):
    assert run("max_items=1")[0] == 0
    assert run("max_items=1", "model.timeout=9", "model.concurrency=2", "overwrite=true")[0] == 0
    assert len(server.calls) == 2
    assert run("max_items=1", option, "overwrite=true")[0] == 0
    assert len(server.calls) == 4


def test_one_failure_in_ten_changes_no_figure_and_buys_no_reply_twice(run, server):
    failures = itertools.cycle([Raw(500), Raw(429), DROP, Raw(200, {"error": {"code": 503}})])
    number, bought = itertools.count(1), Counter()

    def play(call):
        if next(number) % 10 == 0:
            return next(failures)
        bought[pair_of(call)] += 1
        return by_checksum(call)

    server.play = play
    assert run()[0] == 0
    assert stored_scores() == [pytest.approx(row) for row in expected_scores()]
    assert len(server.calls) == 79 and set(bought.values()) == {1}


def test_a_row_without_an_answer_is_left_out_counted_and_asked_again(run, server):
    unusable = {"false 3": Raw(500), "false 4": says({"The": 0.9}), "false 5": says({"No": 0.9, "Nope": 0.1})}
    server.play = lambda call: unusable.get(call.text.split('"')[1]) or by_checksum(call)
    assert run()[0] == 0
    found = result("openai_scorer")
    counts = {"scored": 34, "unscored": 2, "bounded": 1, "missing": 0, "beyond_max_items": 0}
    assert found["counts"].items() >= counts.items() and not found["run"]["complete"]
    assert "2 of 36 rows got no usable answer" in found["notes"][0]
    assert not {"false 3", "false 4"} & {record["neg_txt"] for record in records("openai_scorer")}

    server.calls.clear()
    server.play = by_checksum
    assert run()[0] == 0
    assert [call.text for call in server.calls] == [question("false 3")]
    assert result("openai_scorer")["counts"]["scored"] == 35


@pytest.mark.parametrize(
    ("reply", "cause"), [(says({"<think>": 1}), "thinks first"), (Says("Yes"), "no log-prob")]
)
@pytest.mark.parametrize("control", ["none", "blank"])
def test_a_model_that_never_answers_is_not_paid_for_every_row(run, server, reply, cause, control):
    write_pairs(images=200, rows_each=1)
    server.play = lambda call: reply
    code, _, err = run("model.concurrency=4", f"control={control}")
    assert code == 1 and cause in " ".join(err.split()) and len(server.calls) < 60


def test_rows_that_the_bounds_leave_open_are_counted(run, server):
    replies = {
        "true": {"Yes": 0.9, "The": 0.01},
        "false 0": {"Yes": 0.99, "No": 0.001},
        "false": {"No": 0.9, "The": 0.01},
    }
    server.play = lambda call: says(next(reply for text, reply in replies.items() if f'"{text}' in call.text))
    assert run("max_items=3")[0] == 0
    found = result("openai_scorer")
    assert (found["counts"]["bounded"], found["counts"]["undecided"]) == (3, 1)
    assert any("leave open which caption wins" in note for note in found["notes"])


def test_replies_of_two_versions_are_never_mixed(run, server, cli):
    def newer(call):
        return Raw(200, by_checksum(call).content | {"model": "served-002"})

    assert run("max_items=2")[0] == 0
    assert "The server answered as served-001." in result("openai_scorer")["notes"]
    server.play = newer
    code, _, err = run("max_items=4")
    assert code == 1 and "served-001" in err and "served-002" in err
    assert cli("cache", "clear", "replies of openai_scorer")[0] == 0
    assert run("max_items=4", "overwrite=true")[0] == 0


def test_the_requests_own_fields_cannot_be_replaced(server):
    with pytest.raises(UserError, match="cannot set model"):
        OpenAIScorer("served", server.url, extra_body={"model": "other"})


def test_a_server_that_refuses_log_probabilities_stops_the_run(run, server):
    server.play = lambda call: Raw(400, {"error": {"message": "top_logprobs must be at most 5"}})
    code, _, err = run("model.concurrency=1")
    assert code == 1 and "model.top_logprobs" in err and len(server.calls) == 1


def test_without_a_cache_the_server_is_always_asked(run, server):
    assert run("max_items=1", "cache_dir=null")[0] == run("max_items=1", "cache_dir=null")[0] == 0
    assert len(server.calls) == 4


def test_it_judges_no_diagram_and_buys_no_heat_map(run, server, caplog):
    with pytest.raises(UserError, match="Judge"):
        vlbench.evaluate(OpenAIScorer("served", server.url), "diagram")
    assert run("explain=true", "num_samples=1")[0] == 0
    assert len(server.calls) == 72 and "paid call for each masked region" in caplog.text


@pytest.mark.real_weights
def test_a_server_backed_by_smolvlm_gives_the_local_scores(cli, server):
    server.play = backed_by("HuggingFaceTB/SmolVLM-256M-Instruct", do_image_splitting=False)
    rows = ["max_items=2", "num_samples=0", "report=false"]
    assert cli("model=smolvlm", *rows)[0] == 0
    served = [f"model.base_url={server.url}", "model.model_id=smolvlm", "model.timeout=600"]
    assert cli("model=openai_scorer", *served, *rows)[0] == 0
    local, remote = (
        [record[side] for record in records(name, dataset="demo") for side in ("pos_score", "neg_score")]
        for name in ("smolvlm", "openai_scorer")
    )
    assert len(local) == 4 and remote == pytest.approx(local, abs=1e-4)
