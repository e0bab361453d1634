"""Finding the replies that earlier releases paid for under a user's judge.

The first release knew a judge by its bare class name and its fingerprint. The second also knew its module, its
config and, for an object, a hash of all that it held. The formulas here must stay as those releases had them.
"""

import inspect
import json
import re
from collections.abc import Container, Mapping
from typing import Any

from vlbench.compat.state import state_of
from vlbench.interfaces.model import Model
from vlbench.storage.cache import Store, key_of

_BOUGHT_BY = key_of("bought by")
"""Where the second release noted which judge the first release's replies belong to."""
_ADOPTED_BY = key_of("adopted by")
_NEUTRAL = (
    "default_batch_size", "default_text_batch_size", "concurrency", "attempts", "runtime", "fingerprint",
    "_fingerprint",
)  # fmt: skip
_SECRET_NAME = re.compile(
    r"(^|_)((api|access|secret|private|auth|license|subscription)_?key(_id)?"
    r"|(api|access|auth|hf|hub|bearer|refresh|session)?token"
    r"|secret|password|passwd|passphrase|pwd|authorization|auth|credentials?|cookie)$"
)
_VOCABULARY = re.compile(r"(^|_)(bos|eos|pad|unk|sep|cls|mask|enc|seg|yes|no|image|start|end|stop)_token$")


def adopt_earlier_replies(
    store: Store, owner: bytes, judge: Model, options: Mapping[str, Any] | None, fingerprint: str, label: str
) -> list[str]:
    """Copy a judge's earlier replies into its `store`, and return the names of the options that they ignored.

    The earlier keys left out some options, so they can fit several of today's judges. The replies go to the first
    `owner` that asks for them, and to no other.
    """
    cache_dir = judge.runtime.cache_dir
    key = _second_release_key(judge, options, fingerprint)
    earlier = [Store(cache_dir, f"replies {key}", label)] if key else []
    first = Store(cache_dir, f"replies {type(judge).__name__} {fingerprint}", label)
    # Judges of other modules may have shared that store, so it counts only if it was used under this name alone.
    if label in (labels := first.labels()):
        buyer = first.get([_BOUGHT_BY]).get(_BOUGHT_BY)
        if buyer == key.encode() if buyer else labels == [label]:
            earlier.append(first)
    ignored: list[str] = []
    for old in earlier:
        old.verify()
        if old.labels() and old.get([_ADOPTED_BY]).get(_ADOPTED_BY, owner) == owner:
            replies = {
                key: value for key, value in old.entries().items() if key not in (_BOUGHT_BY, _ADOPTED_BY)
            }
            known = store.get(replies)
            store.put({key: value for key, value in replies.items() if key not in known})
            old.put({_ADOPTED_BY: owner})
            ignored = list(filter(_seemed_secret, vars(judge) if options is None else options))
    return ignored


def _second_release_key(judge: Model, options: Mapping[str, Any] | None, fingerprint: str) -> str:
    """Return the key of the judge's replies in the second release, or an empty text if it kept none."""
    cls, target = type(judge), (options or {}).get("_target_", "")
    by_function = bool(target) and target.rpartition(".")[2] != cls.__name__
    takes_name = by_function or "name" in inspect.signature(cls.__init__).parameters

    def is_neutral(name: str) -> bool:
        if name in _NEUTRAL or (
            isinstance(judge.neutral_options, Container) and name in judge.neutral_options
        ):
            return True
        return not takes_name if name == "name" else _seemed_secret(name)

    counted = {name: value for name, value in (options or {}).items() if not is_neutral(name)}
    settings = key_of(
        f"{cls.__module__}.{cls.__qualname__}", json.dumps(counted, sort_keys=True, default=repr)
    )
    if options is not None:
        return key_of(fingerprint, settings.hex(), "").hex()
    state = state_of(judge, list(filter(is_neutral, dir(judge))))
    return key_of(fingerprint, settings.hex(), state.digest).hex() if state else ""


def _seemed_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()
    return bool(_SECRET_NAME.search(words)) and not _VOCABULARY.search(words)
