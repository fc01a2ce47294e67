"""The one shape of an error."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """abacist could not do what was asked. `kind` is for programs, and the rest for people."""

    def __init__(self, kind: str, message: str, hint: str | None = None) -> None:
        super().__init__(kind, message, hint)
        self.kind = kind
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


def error_of(record: Mapping[str, Any]) -> Error:
    error = record["error"]
    return Error(error["kind"], error["message"], error.get("hint"))


def optional(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as why:
        raise Error("setup", f"{purpose} needs {module}", "pip install pandas pyarrow") from why
