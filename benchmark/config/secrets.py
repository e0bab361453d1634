"""Keeping keys and passwords out of what vlbench writes."""

import re
from typing import Any

HIDDEN = "<hidden>"

_SECRET_NAME = re.compile(
    r"(^|_)((api|access|secret|private|auth|license|subscription)_?key(_id)?"
    r"|(api|access|auth|hf|hub|bearer|refresh|session)?token"
    r"|secret|password|passwd|passphrase|pwd|authorization|auth|credentials?|cookie)$"
)
# A tokenizer's tokens are no secret, and do change scores.
_VOCABULARY = re.compile(r"(^|_)(bos|eos|pad|unk|sep|cls|mask|enc|seg|yes|no|image|start|end|stop)_token$")
_SECRET_IN_URL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])(?:[\w-]*(?:key|token|secret|password|signature|sig))=[^&\s]+", re.I
)


def is_secret(key: str) -> bool:
    """Whether a config key, such as `secret_key`, `accessToken` or `model.x-api-key`, names a secret."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", key).lower()
    return bool(_SECRET_NAME.search(words)) and not _VOCABULARY.search(words)


def without_secrets(value: Any, key: str = "") -> Any:
    """Plain data with the values of secret keys, and the credentials in URLs, hidden."""
    if isinstance(value, dict):
        return {
            name: without_secrets(entry, key if is_secret(key) else str(name))
            for name, entry in value.items()
        }
    if isinstance(value, list | tuple):
        return [without_secrets(entry, key) for entry in value]
    if value is None or isinstance(value, bool):
        return value
    if is_secret(key):
        return HIDDEN
    return _SECRET_IN_URL.sub(HIDDEN, value) if isinstance(value, str) else value
