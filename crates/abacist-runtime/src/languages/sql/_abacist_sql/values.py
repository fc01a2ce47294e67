"""Runs one statement on DuckDB, and describes its result or its error."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import duckdb
from _abacist.encode import encode
from _abacist.errors import RejectedError

# What DuckDB returns for a statement that has no result set.
RECEIPTS = (["Count"], ["Success"])
# Python would count a month as 30 days, and give a short float digits that it never had.
CASTS = {"INTERVAL": "::VARCHAR", "FLOAT": "::VARCHAR::DOUBLE"}
TYPES = {
    "integer": r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?",
    "number": r"FLOAT|DOUBLE",
    "decimal": r"DECIMAL\([\d,]*\)",
    "boolean": r"BOOLEAN",
    "date": r"DATE|TIMESTAMP[\w ]*",
    "list": r".*\]",
    "json": r"(STRUCT|MAP)\(.*",
}

# A table as the host reads it.
Table = dict[str, Any]


def execute(connection: Any, text: str, given: Sequence[str], most_rows: int) -> Table | None:
    """Up to one row more than `most_rows`. The arguments are `$1`, `$2` and so on."""
    if (fetched := fetch(connection, text, given, most_rows)) is None:
        return None
    names, declared, rows = fetched
    cells = [
        [encode(cell.hex() if type(cell) is bytes else cell, 2) for cell in row] for row in rows
    ]
    return {"columns": names, "types": [type_of(kind) for kind in declared], "rows": cells}


def fetch(
    connection: Any, text: str, given: Sequence[str], most_rows: int
) -> tuple[list[str], list[str], list[Any]] | None:
    """The names of a statement's columns, DuckDB's names for their types, and the rows."""
    last = connection.extract_statements(text)[-1]
    numbers = [int(name) for name in last.named_parameters if name.isdigit()]
    arguments = given[: max(numbers, default=0)]
    columns = connection.execute(text, arguments).description or []
    names, types = [column[0] for column in columns], [str(column[1]) for column in columns]
    if not columns or (names in RECEIPTS and last.type.name != "SELECT"):
        return None
    if last.type.name == "SELECT" and not CASTS.keys().isdisjoint(types):
        cells = (f"#{at}{CASTS.get(kind, '')}" for at, kind in enumerate(types, 1))
        connection.execute(f"SELECT {', '.join(cells)} FROM ({text.rstrip('; ')}\n)", arguments)
    return names, types, connection.fetchmany(most_rows + 1)


def type_of(declared: str) -> str:
    return next((kind for kind, names in TYPES.items() if re.fullmatch(names, declared)), "text")


def rejection(error: Exception, line: int) -> RejectedError:
    said = re.match(r"(?s)(?:[\w ]+ Error: )?(.*?)(?:\s+LINE (\d+):.*)?$", str(error))
    message, own_line = said.groups() if said else ("", None)
    kinds = {duckdb.ParserException: "syntax", duckdb.OutOfMemoryException: "memory"}
    name = type(error).__name__.replace("Exception", "Error")
    message = " ".join(message.split("Possible solutions")[0].split())
    return RejectedError(kinds.get(type(error), "runtime"), name, message, int(own_line or line))
