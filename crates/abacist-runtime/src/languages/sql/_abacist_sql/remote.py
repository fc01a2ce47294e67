"""Has the host run a statement on the user's database."""

from __future__ import annotations

from typing import Any

from _abacist import channel
from _abacist.encode import encode
from _abacist.errors import from_a_query

from .values import Table

# A result's types that a value has too. It shows any other as text.
VALUE_TYPES = ("integer", "number", "decimal", "boolean", "date")


def execute(text: str, line: int) -> Table | None:
    reply = channel.call("query", [{"text": text.strip()}])
    if "raised" in reply:
        raise from_a_query(reply["raised"], line)
    if (table := reply["returned"]) is None:
        return None
    channel.warn(*table["warnings"])
    types = [column["type"] for column in table["columns"]]
    rows = [list(map(datum, row, types)) for row in table["rows"]]
    return {
        "columns": [column["name"] for column in table["columns"]],
        "types": [kind if kind in VALUE_TYPES else "text" for kind in types],
        "rows": rows,
    }


def datum(cell: Any, kind: str) -> object:
    if cell is None:
        return "null"
    if kind == "tagged":
        return {"text": cell["bytes"]} if "bytes" in cell else cell
    return {kind: cell} if isinstance(cell, str) and kind in VALUE_TYPES else encode(cell, 2)
