"""Checking a file against a published hash."""

import hashlib
from pathlib import Path


def hash_mismatch(path: Path, sha256: str | None = None, git_blob_sha1: str | None = None) -> str | None:
    """How the file differs from the hashes that are given, or None."""
    blob_header = b"blob %d\0" % path.stat().st_size
    for label, expected, digest in (
        ("SHA-256", sha256, hashlib.sha256()),
        ("git blob hash", git_blob_sha1, hashlib.sha1(blob_header, usedforsecurity=False)),
    ):
        if expected:
            with path.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
            if digest.hexdigest() != str(expected).lower():
                return f"its {label} is {digest.hexdigest()}, not {expected}"
    return None
