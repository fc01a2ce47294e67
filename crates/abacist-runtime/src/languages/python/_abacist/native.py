"""Calls C functions that take at most a null pointer."""

from __future__ import annotations

import _ctypes
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

C: Any = _ctypes


class Procedure(C.CFuncPtr):  # type: ignore[misc]
    # The call keeps the interpreter's lock, as a fork must.
    _flags_ = C.FUNCFLAG_CDECL | C.FUNCFLAG_PYTHONAPI
    _restype_ = None


def procedure(name: str, library: str | None = None) -> Callable[..., None]:
    """With no library, it is the interpreter's own or the C library's."""
    return Procedure(C.dlsym(C.dlopen(library, os.RTLD_NOW), name))
