"""The disk cache of compiled code.

An entry is written under a temporary name and renamed, so a reader sees all of
it or none. Processes that race for a key each compile, and write the same bytes.

Entries are run as code, so only what no other user can write is read.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import hashlib
import os
import stat
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def directory() -> Path | None:
    """Returns where the entries are, or None if the cache is off."""
    chosen = os.environ.get("NORM_CACHE_DIR")
    if chosen is None:
        caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        chosen = f"{caches}/norm_dialect"
    try:
        return Path(chosen).expanduser() if chosen else None
    except RuntimeError:
        _warn_once(chosen, "there is no such home directory")
        return None


@functools.cache
def _warn_once(root: Path | str, reason: str) -> None:
    warnings.warn(
        f"cannot cache kernels in {root}: {reason}; set NORM_CACHE_DIR to another "
        "directory, or to nothing to turn the cache off",
        stacklevel=1,
    )


@contextlib.contextmanager
def _open_trusted(path: Path | str, within: int | None = None) -> Iterator[int]:
    """Checks what was opened, since a path may lead elsewhere the next time."""
    descriptor = os.open(path, os.O_RDONLY, dir_fd=within)
    try:
        status = os.fstat(descriptor)
        if status.st_uid not in (os.geteuid(), 0):
            raise PermissionError(errno.EPERM, "it belongs to another user")
        if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(errno.EPERM, "other users can write to it")
        yield descriptor
    finally:
        os.close(descriptor)


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def read(key: str) -> bytes | None:
    """Returns what was written under `key`, if it is intact and can be trusted."""
    if (root := directory()) is None:
        return None
    try:
        with (
            _open_trusted(root) as parent,
            _open_trusted(key, parent) as descriptor,
            os.fdopen(descriptor, "rb", closefd=False) as file,
        ):
            entry = file.read()
    except OSError:
        return None
    checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(key, payload) else None


def write(key: str, payload: bytes) -> None:
    """Stores `payload`, or warns that it cannot."""
    if (root := directory()) is None:
        return
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            _open_trusted(root),
            tempfile.TemporaryDirectory(dir=root, prefix=".") as staging,
        ):
            entry = Path(staging) / key
            entry.touch(mode=0o644)
            entry.write_bytes(_checksum(key, payload) + payload)
            entry.replace(root / key)
    except OSError as error:
        _warn_once(root, error.strerror)
