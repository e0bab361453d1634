"""The question by which a generative model scores a caption (VQAScore), whether it runs here or on a server."""

from vlbench.errors import UserError

PROMPT = 'Does this figure show "{caption}"? Please answer yes or no.'
LEAST_PROBABILITY = 0.01
"""A model that gives the allowed answers less than this in all probably wants to say something else first."""


def with_caption(name: str, prompt: object) -> str:
    if not isinstance(prompt, str) or "{caption}" not in prompt:
        raise UserError("model.prompt has no {caption}. Put it where the caption belongs.")
    return prompt


def formula(prompt: str) -> str:
    return f"P(yes) / (P(yes) + P(no)) as the answer to: {prompt}"


def spellings(word: str) -> list[str]:
    """Return the texts with which a reply can begin to say `word`."""
    return list(dict.fromkeys(gap + form for gap in ("", " ") for form in (word, word.title())))
