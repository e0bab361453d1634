"""Concurrency, validation, retries and the reply cache, with a judge that is a plain function."""

import threading
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from vlbench.engine import asking
from vlbench.engine.core import Engine
from vlbench.errors import UserError
from vlbench.interfaces.judge import Answer, Judge, NoAnswer, Picture, Question
from vlbench.interfaces.model import Runtime

PATIENCE = 30


class Scripted(Judge):
    uses_device = False

    def __init__(self, reply=lambda question: Answer(0.5), concurrency=1, fingerprint=None):
        self.reply, self.concurrency, self.fingerprint, self.asked = reply, concurrency, fingerprint, []

    def answer(self, question):
        self.asked.append(question)
        reply = self.reply(question)
        if isinstance(reply, Exception):
            raise reply
        return reply


def numbered(how_many):
    return [Question((), str(number)) for number in range(how_many)]


def stream(judge, questions, cache_dir=None):
    groups = ((question.text, [question]) for question in questions)
    return asking.JudgeClient(Engine(judge, Runtime(cache_dir=cache_dir))).ask_all(groups)


def ask(judge, questions, cache_dir=None):
    return [reply for _, [reply] in stream(judge, questions, cache_dir)]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(asking, "FIRST_PAUSE", 0.001)


def test_exactly_as_many_questions_as_allowed_are_asked_at_once():
    barrier, slots = threading.Barrier(5, timeout=PATIENCE), threading.Semaphore(5)

    def reply(question):
        assert slots.acquire(blocking=False)
        barrier.wait()
        slots.release()
        return Answer(int(question.text) / 100)

    replies = {int(tag): reply.value for tag, [reply] in stream(Scripted(reply, 5), numbered(40))}
    assert replies == {number: number / 100 for number in range(40)}


def test_a_slow_question_holds_up_no_other_and_closing_ends_the_asking():
    release, ended = threading.Event(), threading.Event()

    def reply(question):
        if question.text != "0":
            return Answer(1)
        release.wait(PATIENCE)
        ended.set()
        return NoAnswer("try again")

    judge, before = Scripted(reply, 2), set(threading.enumerate())
    replies = stream(judge, (Question((), str(number)) for number in count()))
    assert "0" not in [next(replies)[0] for _ in range(20)]
    replies.close()
    assert not ended.is_set()
    release.set()
    for thread in set(threading.enumerate()) - before:
        thread.join(PATIENCE)
    assert judge.asked.count(Question((), "0")) == 1 and len(judge.asked) <= 26


@pytest.mark.parametrize("value", [-0.01, 1.01, float("nan"), True, "0.5", None, [0.5], 10**400])
def test_what_is_not_a_score_is_tried_again_and_not_kept(value):
    judge = Scripted(lambda question: Answer(value, input_tokens=7), fingerprint="v1")
    for _ in range(2):
        [reply] = ask(judge, numbered(1), Path("cache"))
        assert isinstance(reply, NoAnswer) and reply.input_tokens == 21
    assert len(judge.asked) == 6


def test_a_choice_must_be_an_allowed_one_and_a_numpy_score_is_a_score():
    replies = iter([Answer("A"), Answer(["a"]), Answer("a"), Answer(np.float32(0.25))])
    questions = [Question((), "Which?", {"a": "this", "b": "that"}), *numbered(1)]
    judge = Scripted(lambda question: next(replies), fingerprint="v1")
    assert [reply.value for reply in ask(judge, questions, Path("cache"))] == ["a", 0.25]


def test_the_cache_key_is_the_fingerprint_and_the_whole_question():
    def calls(question, fingerprint="v1", cache_dir=Path("cache")):
        judge = Scripted(lambda question: Answer("a" if question.choices else 1), 4, fingerprint)
        ask(judge, [question, question], cache_dir)
        return len(judge.asked)

    question = Question(("text", Picture(b"1")), "Good?")
    assert [calls(question), calls(question), calls(question, "v2")] == [1, 0, 1]
    assert calls(Question(("text", Picture(b"2")), "Good?")) == 1
    assert calls(Question(("other", Picture(b"1")), "Good?")) == 1
    assert calls(Question(question.material, "Bad?")) == 1
    assert calls(Question(question.material, "Good?", {"a": "this"})) == 1
    assert calls(question, fingerprint=None) == calls(question, cache_dir=None) == 2


def test_a_rate_limit_costs_no_attempt_while_other_questions_get_through():
    turn, answered = threading.Semaphore(0), threading.Semaphore(0)
    refusals, first = iter(range(5)), {}

    def reply(question):
        if question is not first.setdefault("asked", question):
            answered.release()
            turn.acquire(timeout=PATIENCE)
        elif next(refusals, None) is not None:
            # When the next question arrives, the one that was let through has been counted.
            answered.acquire(timeout=PATIENCE)
            turn.release()
            answered.acquire(timeout=PATIENCE)
            answered.release()
            return NoAnswer("HTTP 429", busy=True, retry_after=0)
        else:
            turn.release(10)
        return Answer(1)

    assert ask(Scripted(reply, 2), numbered(10)) == [Answer(1)] * 10


def test_a_server_that_is_down_stops_the_run_and_blocked_replies_do_not():
    down = Scripted(lambda question: NoAnswer("HTTP 503", busy=True), 4)
    with pytest.raises(UserError, match=r"40 questions in a row \(HTTP 503\)"):
        ask(down, numbered(1000))
    assert len(down.asked) < 200
    assert len(ask(Scripted(lambda question: NoAnswer("blocked"), 4), numbered(100))) == 100


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_fault_in_the_judge_is_named(concurrency):
    with pytest.raises(UserError, match=r"Scripted\.answer raised KeyError"):
        ask(Scripted(lambda question: KeyError("x"), concurrency), numbered(3))
    with pytest.raises(UserError, match="returned a float"):
        ask(Scripted(lambda question: 0.5, concurrency), numbered(3))
