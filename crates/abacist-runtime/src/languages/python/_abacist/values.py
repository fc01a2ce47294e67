"""An earlier result, as Python has it."""

from __future__ import annotations

from . import channel, queries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def decoded(kind: str, content: Any) -> object:
    """A table comes as the host's object, and all else as JSON text with every digit."""
    if kind == "table":
        return queries.frame_of(content)
    if kind == "decimal":
        return __import__("decimal").Decimal(content)
    value = channel.SCAN(content, 0)[0]
    try:
        if kind == "date":
            dates = __import__("datetime")
            return (dates.datetime if "T" in value else dates.date).fromisoformat(value)
        return __import__("sympy").sympify(value) if kind == "expression" else value
    except (ImportError, SyntaxError, TypeError, ValueError):
        return value
