"""Runs a program's statements in order, and takes the last result set as its value."""

from __future__ import annotations

import os
import re
from typing import Any

import duckdb
from _abacist import channel
from _abacist.encode import MOST_ITEMS, NotAValueError, encode
from _abacist.errors import RejectedError, describe

from .check import check
from .statements import Statement, split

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


def run(connection: Any, request: channel.Request) -> dict[str, Any]:
    try:
        return {"exit_code": 0, "value": evaluate(connection, request)}
    except Exception as error:
        return {"exit_code": 1, "error": describe(error)}


def evaluate(connection: Any, request: channel.Request) -> object:
    source = request.source.removeprefix("\ufeff")
    statement = Statement(1, source.encode(), [])
    try:
        if "\0" in source:
            raise RejectedError("syntax", "ParserError", "the program holds a null byte")
        # The lexer stops in silence at a quote that is left open, and the parser does not.
        connection.extract_statements(source)
        statements = split(source)
        if request.strict:
            channel.note(
                [
                    found
                    for one in statements
                    for found in check(connection, one, request.allow_imports)
                ]
            )
        prepare(connection, request)
        result = None
        for statement in statements:
            result = execute(connection, statement, request) or result
        if "answer" in source.lower():
            answer = connection.execute("SELECT getvariable('answer')").fetchone()[0]
            if answer is not None:
                return encode(answer)
        return result and value_of(*result)
    except duckdb.Error as error:
        is_at_the_end = "syntax error at end of input" in str(error)
        raise rejection(
            error, source.count("\n") + 1 if is_at_the_end else statement.line
        ) from None
    except NotAValueError as why:
        message = f"the result holds {why}"
        raise RejectedError("runtime", "InvalidValue", message, statement.line) from None


def prepare(connection: Any, request: channel.Request) -> None:
    # DuckDB then moves what does not fit to the scratch folder.
    settings = f"SET memory_limit = '{request.memory_bytes * 3 // 4}B';"
    # Forks would otherwise share the server's generator.
    seed = int.from_bytes(os.urandom(4), "big") if request.seed is None else request.seed
    connection.execute(f"{settings} SELECT setseed({seed % 2**31 / 2**31})")


def execute(connection: Any, statement: Statement, request: channel.Request) -> Any:
    """Its columns and rows, if it has a result set. The arguments are `$1`, `$2` and so on."""
    text = statement.text.decode()
    last = connection.extract_statements(text)[-1]
    numbers = [int(name) for name in last.named_parameters if name.isdigit()]
    arguments = request.args[: max(numbers, default=0)]
    columns = connection.execute(text, arguments).description or []
    if last.type.name == "SELECT" and any(str(column[1]) in CASTS for column in columns):
        cells = (f"#{at}{CASTS.get(str(column[1]), '')}" for at, column in enumerate(columns, 1))
        connection.execute(f"SELECT {', '.join(cells)} FROM ({text}\n)", arguments)
    is_receipt = [column[0] for column in columns] in RECEIPTS and last.type.name != "SELECT"
    return None if is_receipt or not columns else (columns, connection.fetchmany(MOST_ITEMS + 1))


def value_of(columns: list[Any], rows: list[Any]) -> object:
    if len(rows) > MOST_ITEMS:
        raise NotAValueError(f"more than {MOST_ITEMS} rows")
    if len(columns) == len(rows) == 1:
        return None if rows[0][0] is None else encode(rows[0][0])
    table = {
        "columns": [column[0] for column in columns],
        "types": [type_of(str(column[1])) for column in columns],
        "rows": [[encode(cell, 2) for cell in row] for row in rows],
    }
    return {"table": table}


def type_of(declared: str) -> str:
    return next((kind for kind, names in TYPES.items() if re.fullmatch(names, declared)), "text")


def rejection(error: Exception, line: int) -> RejectedError:
    said = re.match(r"(?s)(?:[\w ]+ Error: )?(.*?)(?:\s+LINE (\d+):.*)?$", str(error))
    message, own_line = said.groups() if said else ("", None)
    kinds = {duckdb.ParserException: "syntax", duckdb.OutOfMemoryException: "memory"}
    name = type(error).__name__.replace("Exception", "Error")
    message = " ".join(message.split("Possible solutions")[0].split())
    return RejectedError(kinds.get(type(error), "runtime"), name, message, int(own_line or line))
