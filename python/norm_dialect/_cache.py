"""The disk cache of compiled code.

An entry is written under a temporary name and renamed, so a reader sees all of
it or none. Processes that race for a key each compile, and write the same bytes.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
import warnings
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def directory() -> Path | None:
    """Returns where the entries are, or None if the cache is off."""
    if (chosen := os.environ.get("NORM_CACHE_DIR")) is not None:
        return Path(chosen) if chosen else None
    home = os.environ.get("XDG_CACHE_HOME")
    try:
        return (Path(home) if home else Path.home() / ".cache") / "norm_dialect"
    except RuntimeError:  # The user has no home.
        return None


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def read(key: str) -> bytes | None:
    """Returns what was written under `key`, unless it is missing or damaged."""
    if (root := directory()) is None:
        return None
    try:
        entry = (root / key).read_bytes()
    except OSError:
        return None
    checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(key, payload) else None


def write(key: str, payload: bytes) -> None:
    """Stores `payload`, or warns that it cannot."""
    if (root := directory()) is None:
        return
    try:
        # Entries are run as code, so no other user may write them.
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root, prefix=".") as staging:
            entry = Path(staging) / key
            entry.write_bytes(_checksum(key, payload) + payload)
            entry.replace(root / key)
    except OSError as error:
        warnings.warn(
            f"cannot cache kernels in {root}: {error.strerror}; set NORM_CACHE_DIR "
            "to another directory, or to nothing to turn the cache off",
            stacklevel=1,
        )
