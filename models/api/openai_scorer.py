"""A caption scorer behind OpenAI's chat API, which vLLM and SGLang also serve: P(yes) against P(no)."""

import json
import math
from collections.abc import Mapping
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.declarations import built_in, overridable
from vlbench.interfaces.judge import Answer, NoAnswer, Picture, Question
from vlbench.interfaces.score import Score
from vlbench.interfaces.served import ServedScorer
from vlbench.models.api import openai
from vlbench.models.api.client import ApiClient
from vlbench.models.common.options import Option, count, one_of, optional
from vlbench.models.common.yes_no import LEAST_PROBABILITY, PROMPT, formula, spellings, with_caption
from vlbench.notes import note
from vlbench.storage.cache import key_of

# vLLM and OpenAI write this for a token whose log-probability they do not know.
_UNKNOWN = -9999


def _request_fields(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise UserError(f"model.{name} is {value!r}. Give further fields of the request, as in {{seed: 1}}.")
    return dict(value or {})


@built_in
class OpenAIScorer(ApiClient, ServedScorer):
    """Takes the options of the `openai` judge that say how its server is reached, and these.

    Args:
        prompt: The question, with `{caption}` where the caption belongs.
        top_logprobs: How many of the likeliest first tokens the server is to list.
        max_image_side: Larger images are scaled down to this many pixels before they are sent.
        extra_body: Further fields of each request, such as vLLM's `chat_template_kwargs`.
    """

    version = 1
    vendor = openai.OpenAI.vendor
    neutral_options = (*ApiClient.neutral_options, "max_tokens_field")

    prompt = Option(with_caption)
    top_logprobs = Option(count)
    max_image_side = Option(count)
    extra_body = Option(_request_fields)
    max_tokens_field = Option(optional(one_of(*openai.LIMITS)))

    def __init__(
        self,
        model_id: str,
        base_url: str | None = None,
        api_key_env: str | None = None,
        prompt: str = PROMPT,
        top_logprobs: int = 20,
        max_image_side: int = 2048,
        extra_body: Mapping[str, Any] | None = None,
        max_tokens_field: str | None = None,
        timeout: float = 120.0,
        attempts: int = 4,
        concurrency: int = 16,
    ) -> None:
        super().__init__(model_id, base_url, api_key_env, timeout, attempts, concurrency)
        self.prompt, self.top_logprobs, self.max_image_side = prompt, top_logprobs, max_image_side
        self.extra_body, self.max_tokens_field = extra_body, max_tokens_field

    @overridable
    def fingerprint(self) -> str:
        facts = (self.endpoint.url, self.model_id, self.prompt, self.top_logprobs, self.max_image_side)
        return key_of(json.dumps([*facts, self.extra_body], sort_keys=True)).hex()

    @overridable
    def score_formula(self) -> str:
        return formula(self.prompt)

    def notes(self) -> list[str]:
        if self.runtime.cache_dir is None or self.endpoint.url == self.vendor.url:
            return super().notes()
        return [
            f"Replies are cached under the name {self.model_id}, since a server's weights cannot be hashed. "
            "Serve other weights under another name, or run with cache_dir=null."
        ]

    def remedies(self) -> dict[str, str]:
        other = openai.other_limit_field(openai.limit_field(self, self.max_tokens_field))
        another_model = "model.model_id to a model that answers at once, with log-probabilities"
        return {
            "logprobs": f"model.top_logprobs to a lower number, or {another_model}",
            "temperature": another_model,
            "max_tokens": f"model.max_tokens_field={other}, or {another_model}",
        }

    def connect(self, key: str) -> Any:
        return openai.connect_to(self, key)

    def question(self, picture: Picture, caption: str) -> Question:
        return Question((picture,), self.prompt.replace("{caption}", caption))

    def answer(self, question: Question) -> Answer:
        """The answer keeps the whole list of tokens, and its value is the probability of the likeliest."""
        options = {
            openai.limit_field(self, self.max_tokens_field): 1,
            "temperature": 0,
            "logprobs": True,
            "top_logprobs": self.top_logprobs,
            "extra_body": self.extra_body or None,
        }

        def request(client: Any) -> Answer:
            response = openai.chat(client, self.model_id, [*question.material, question.text], options)
            listed = _first_tokens(response)
            served_by = self._without_key(str(response.model or ""))
            likeliest = min(1.0, max(listed.values(), default=0.0))
            return Answer(likeliest, served_by=served_by, probabilities=listed, **openai.tokens_of(response))

        answer = self._send(request)
        if not answer.probabilities:  # It counts as the server's failure, so that a run soon stops asking.
            raise NoAnswer("the reply has no log-probabilities", retry=False, busy=True)
        return answer

    def score_of(self, answer: Answer) -> Score:
        listed = answer.probabilities or {}
        yes, no = (sum(listed.get(form, 0.0) for form in spellings(word)) for word in ("yes", "no"))
        if not (yes or no):
            likeliest = self._excerpt(repr(max(listed, key=listed.__getitem__)))
            raise NoAnswer(
                f"neither yes nor no is among the {len(listed)} likeliest first tokens, led by {likeliest}; "
                "if the model thinks first, turn that off in model.extra_body"
            )
        if yes + no < LEAST_PROBABILITY:
            note(
                f"For some pairs, yes and no together had a probability below {LEAST_PROBABILITY}. "
                "The model may not answer at once, and its scores then mean little."
            )
        bounded = {} if yes and no else {"bounded": 1}
        if bounded:
            note(
                "For some pairs the server listed only one of yes and no. The other was given the least "
                "probability that was listed, which is the most that it can have."
            )
        yes, no = (found or min(listed.values()) for found in (yes, no))
        return Score(yes / (yes + no), {"p_yes": yes, "p_no": no, **bounded})


def _first_tokens(response: Any) -> dict[str, float]:
    """Return the probability of each text that the server lists for the first token. Two tokens may have one text."""
    logprobs = response.choices[0].logprobs if response.choices else None
    listed: dict[str, float] = {}
    for entry in (logprobs.content[0].top_logprobs if logprobs and logprobs.content else None) or ():
        if (
            entry.logprob is not None
            and entry.logprob > _UNKNOWN
            and (probability := math.exp(entry.logprob))
        ):
            listed[entry.token] = listed.get(entry.token, 0.0) + probability
    return listed
