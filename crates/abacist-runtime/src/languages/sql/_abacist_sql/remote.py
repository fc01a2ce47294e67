"""Has the host run a statement on the user's database."""

from __future__ import annotations

from _abacist import channel
from _abacist.encode import encode
from _abacist.errors import from_a_query

from .values import Table


def execute(text: str, line: int) -> Table | None:
    reply = channel.call("query", [{"text": text.strip()}])
    if "raised" in reply:
        raise from_a_query(reply["raised"], line)
    if (table := reply["returned"]) is None:
        return None
    types = [column["type"] for column in table["columns"]]
    rows = [list(map(datum, row, types)) for row in table["rows"]]
    return {
        "columns": [column["name"] for column in table["columns"]],
        "types": types,
        "rows": rows,
    }


def datum(cell: object, kind: str) -> object:
    """Decimals, dates and long integers come as text."""
    is_spelt = isinstance(cell, str) and kind in ("integer", "number", "decimal", "date")
    return {kind: cell} if is_spelt else encode(cell, 2)
