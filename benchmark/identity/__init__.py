"""What makes two models, tasks or sets of data the same.

The keys for the cache, resuming, skipping, replacing and comparing all come from here. Where it cannot be
known, the answer is "not the same".
"""

from vlbench.identity.cells import data_key, data_keys, files_of, items_hash, photos_hash, task_key
from vlbench.identity.code import class_name, code_of, code_of_modules, defined_in, versions
from vlbench.identity.models import ModelIdentity, fingerprint_of, reply_store, wrapper_of

__all__ = [
    "ModelIdentity",
    "class_name",
    "code_of",
    "code_of_modules",
    "data_key",
    "data_keys",
    "defined_in",
    "files_of",
    "fingerprint_of",
    "items_hash",
    "photos_hash",
    "reply_store",
    "task_key",
    "versions",
    "wrapper_of",
]
