"""OpenAI, or any server with its chat API, as a judge. The caption scorer sends its requests in the same way."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from vlbench.errors import missing_extra
from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.judge import Picture
from vlbench.models.api.client import ApiClient, Refusal
from vlbench.models.api.endpoint import Vendor
from vlbench.models.api.judge import CUT_OFF, ApiJudge, Completion
from vlbench.models.common.options import Option, one_of, optional

LIMITS = ("max_tokens", "max_completion_tokens")


@built_in
class OpenAI(ApiJudge):
    """Takes `ApiJudge`'s options, and `max_tokens_field`: the name under which `max_tokens` is sent."""

    version = 1
    vendor = Vendor("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))

    max_tokens_field = Option(optional(one_of(*LIMITS)))

    def __init__(
        self,
        model_id: str,
        base_url: str | None = None,
        api_key_env: str | None = None,
        temperature: float | None = 0.0,
        max_tokens: int | None = 4096,
        timeout: float = 120.0,
        attempts: int = 4,
        concurrency: int = 16,
        response_format: str | None = "json_schema",
        max_tokens_field: str | None = None,
    ) -> None:
        super().__init__(
            model_id, base_url, api_key_env, temperature, max_tokens, timeout, attempts, concurrency, response_format
        )  # fmt: skip
        self.max_tokens_field = max_tokens_field

    def remedies(self) -> dict[str, str]:
        remedies = super().remedies()
        if "max_tokens" in remedies:
            other = other_limit_field(limit_field(self, self.max_tokens_field))
            remedies["max_tokens"] = f"model.max_tokens_field={other}, or {remedies['max_tokens']}"
        return remedies

    def connect(self, key: str) -> Any:
        return connect_to(self, key)

    def complete(self, client: Any, parts: Sequence[str | Picture], schema: dict[str, Any]) -> Completion:
        form: dict[str, Any] | None = {"type": self.response_format} if self.response_format else None
        if form and self.response_format == "json_schema":
            form["json_schema"] = {"name": "answer", "strict": True, "schema": schema}
        options = {
            limit_field(self, self.max_tokens_field): self.max_tokens,
            "temperature": self.temperature,
            "response_format": form,
        }
        response = chat(client, self.model_id, parts, options)
        problem = _problem_with(response)
        return Completion(
            text="" if problem else _text_of(response.choices[0].message.content),
            problem=problem,
            served_by=str(response.model or ""),
            **tokens_of(response),
        )


def connect_to(model: ApiClient, key: str) -> Any:
    """Return the SDK's client for chat completions at the server of `model`."""
    try:
        import openai
    except ImportError as error:
        raise missing_extra("A model behind OpenAI's API", "openai") from error

    client = openai.OpenAI(
        api_key=key,
        base_url=model.endpoint.url,
        timeout=model.socket_timeout,
        max_retries=0,
        # Without this, an Authorization line in OPENAI_CUSTOM_HEADERS would go to any server.
        default_headers={"Authorization": f"Bearer {key}"},
        http_client=openai.DefaultHttpxClient(**model.endpoint.client_options()),
    )
    return client.chat.completions


def chat(client: Any, model_id: str, parts: Sequence[str | Picture], options: Mapping[str, Any]) -> Any:
    """Send one turn, with the `options` that are not None. An HTTP error is raised as a `Refusal`."""
    import openai

    try:
        response = client.create(
            model=model_id,
            messages=[{"role": "user", "content": [_content(part) for part in parts]}],
            **{name: value for name, value in options.items() if value is not None},
        )
    except openai.APIStatusError as error:
        raise Refusal(error.status_code, error.body, error.response.headers) from None
    if not hasattr(response, "choices"):  # The SDK hands over a body that is not a JSON object as it is.
        raise ValueError("its reply is not a chat completion; check model.base_url")
    return response


def tokens_of(response: Any) -> dict[str, Any]:
    """Return the `input_tokens` and `output_tokens` that a reply was billed for."""
    names = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
    return {ours: int(getattr(response.usage, theirs, 0) or 0) for ours, theirs in names.items()}


def limit_field(model: ApiClient, chosen: str | None) -> str:
    """OpenAI's newer models refuse the old name of the limit, and some other servers ignore the new one."""
    return chosen or ("max_completion_tokens" if model.endpoint.url == model.vendor.url else "max_tokens")


def other_limit_field(name: str) -> str:
    return next(other for other in LIMITS if other != name)


def _content(part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    uri = f"data:{part.media_type};base64,{base64.b64encode(part.data).decode()}"
    return {"type": "image_url", "image_url": {"url": uri}}


def _text_of(content: Any) -> str:
    """Some servers send a list of parts, with the thinking in one of its own."""
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if part.get("type") == "text")
    return str(content or "")


def _problem_with(response: Any) -> str | None:
    if not response.choices:
        return "the reply is empty"
    choice = response.choices[0]
    if choice.message.refusal:
        return f"the judge declined: {choice.message.refusal}"
    if choice.finish_reason == "length":
        return CUT_OFF
    finished = choice.finish_reason in ("stop", "eos", "eos_token", None)
    return None if finished else f"the reply was blocked ({choice.finish_reason})"
