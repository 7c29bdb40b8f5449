"""Calls a compiled workload through the C ABI."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

FUNCTION = "workload"


class CallError(Exception):
    """The library returned a status other than NORM_SUCCESS."""


class WrongResultError(Exception):
    pass


class NormCall(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
    )


def invoke(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if status := getattr(library, name)(*arguments):
        library.norm_last_error.restype = ctypes.c_char_p
        message = library.norm_last_error().decode(errors="replace")
        raise CallError(f"status {status}: {message}")


class Library:
    """The function FUNCTION + `suffix` of a shared library."""

    def __init__(
        self, path: Path, suffix: str = "", extents: Sequence[int] = ()
    ) -> None:
        self._extents = [ctypes.c_int64(extent) for extent in extents]
        self._name = FUNCTION + suffix
        self._library = ctypes.CDLL(str(path))
        self._call = NormCall(size=ctypes.sizeof(NormCall))
        self._invoke("_prepare")

    def workspace_bytes(self) -> int:
        size = ctypes.c_size_t()
        self._invoke(
            "_workspace_bytes",
            ctypes.byref(self._call),
            *self._extents,
            ctypes.byref(size),
        )
        return size.value

    def bind(self, stream: int, workspace: int, workspace_bytes: int) -> None:
        self._call.stream = stream
        self._call.workspace = workspace
        self._call.workspace_bytes = workspace_bytes

    def call(self, buffers: Sequence[int]) -> None:
        """`buffers` has the addresses of the arguments, then of the results."""
        pointers = map(ctypes.c_void_p, buffers)
        self._invoke("", ctypes.byref(self._call), *pointers, *self._extents)

    def _invoke(self, suffix: str, *arguments: object) -> None:
        invoke(self._library, self._name + suffix, *arguments)
