"""Runs a program's statements in order, and takes the last result set as its value."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import duckdb
from _abacist import channel
from _abacist.encode import MOST_ITEMS, NotAValueError, encode
from _abacist.errors import RejectedError, describe

from . import database, remote, widening
from .check import check
from .statements import Statement, named_parts, split
from .values import Table, execute, rejection

# A larger table is read from its file by each query, and takes no memory.
LARGEST_LOADED = 32 << 20
CONVERSIONS = {"duration": "to_microseconds({})", "wide_integer": "{}::HUGEINT"}


def run(connection: Any, request: channel.Request) -> dict[str, Any]:
    try:
        if database.NEXT in request.functions:
            prepare(connection, request)
            database.serve(connection, *request.args)
            return {"exit_code": 0}
        return {
            "exit_code": 0,
            "value": evaluate(connection, request),
            "warnings": channel.warnings,
        }
    except Exception as error:
        return {"exit_code": 1, "error": describe(error)}


def evaluate(connection: Any, request: channel.Request) -> object:
    source = request.source.removeprefix("\ufeff")
    statement, is_remote = Statement(1, source.encode(), []), "query" in request.functions

    def run_one(text: str) -> Table | None:
        if is_remote:
            return remote.execute(text, statement.line)
        table = widening.run(
            connection, request.tables, lambda: execute(connection, text, request.args, MOST_ITEMS)
        )
        if table and request.tables:
            widening.refuse_if_rounded(connection, request.tables, text, table)
        return table

    try:
        if "\0" in source:
            raise RejectedError("syntax", "ParserError", "the program holds a null byte")
        if not is_remote:
            # The lexer stops in silence at a quote that is left open, and the parser does not.
            connection.extract_statements(source)
            prepare(connection, request)
        statements = split(source)
        if request.strict and not is_remote:
            allowed = request.allow_imports
            channel.note([found for one in statements for found in check(connection, one, allowed)])
        result = None
        for statement in statements:
            table = run_one(statement.text.decode())
            if request.explains and table:
                explain(statement, table, run_one)
            result = table or result
        if "answer" in source.lower() and not is_remote:
            answer = connection.execute("SELECT getvariable('answer')").fetchone()[0]
            if answer is not None:
                return encode(answer)
        return result and value_of(result)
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
    for name, types in request.tables.items():
        file = f"../{name}.parquet"
        is_loaded = (
            name.lower() in request.source.lower() and os.path.getsize(file) < LARGEST_LOADED
        )
        kind = "TABLE" if is_loaded else "VIEW"
        connection.execute(f'CREATE {kind} "{name}" AS {query_of(connection, file, types)}')


def query_of(connection: Any, file: str, types: list[str]) -> str:
    """The query for a table's file, with the types that Parquet cannot state."""
    query = f"FROM read_parquet('{file}')"
    if CONVERSIONS.keys().isdisjoint(types):
        return query
    columns = connection.execute(f"{query} LIMIT 0").description
    names = ['"' + column[0].replace('"', '""') + '"' for column in columns]
    converted = [
        f"{CONVERSIONS[kind].format(name)} AS {name}"
        for name, kind in zip(names, types, strict=True)
        if kind in CONVERSIONS
    ]
    return f"SELECT * REPLACE ({', '.join(converted)}) {query}"


def explain(statement: Statement, table: Table, run_one: Callable[[str], Table | None]) -> None:
    for line, name, query in named_parts(statement):
        if part := run_one(query):
            channel.step(line, name, value_of(part) or "null")
    shown = {**table, "rows": table["rows"][:20]}
    channel.step(statement.line, "result", value_of(shown) or "null")


def value_of(table: Table) -> object:
    rows = table["rows"]
    if len(rows) > MOST_ITEMS:
        raise NotAValueError(f"more than {MOST_ITEMS} rows")
    if len(table["columns"]) == len(rows) == 1:
        return None if rows[0][0] == "null" else rows[0][0]
    return {"table": table}
