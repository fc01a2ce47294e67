"""Holds a copy of a user's SQLite or DuckDB file, and runs what the host hands it."""

from __future__ import annotations

import json
import os
import shutil
import sqlite3
from typing import Any

import duckdb
from _abacist import channel
from _abacist.encode import NotAValueError

from . import results, sqlite
from .values import Table, fetch, rejection

# It takes the last statement's rows, as JSON, and its error. It gives the next with its most rows.
NEXT = "next_statement"
GIVEN = "../database"
# In the working directory, from which the host takes it back.
CHANGED = "database"


def serve(duck: Any, dialect: str, access: str) -> None:
    may_write = access == "write"
    path = os.path.abspath(shutil.copyfile(GIVEN, CHANGED) if may_write else GIVEN)
    if dialect == "SQLite":
        connection = sqlite.connect(path, may_write=may_write)
    else:
        connection = duck
        duck.execute(f"ATTACH '{path}' AS db (TYPE duckdb, READ_ONLY {not may_write}); USE db")
    outcome: list[object] = ["null", "null"]
    while (reply := channel.call(NEXT, outcome)).get("returned", True) is not None:
        table, error = attempt(connection, *reply["returned"])
        rows = {"text": json.dumps(table, ensure_ascii=False, separators=(",", ":"))}
        outcome = [rows if table else "null", {"text": error} if error else "null"]
    # A transaction that the program has left open would be lost.
    connection.commit()
    if connection is duck:
        duck.execute("USE memory; DETACH db")
    connection.close()


def attempt(connection: Any, sql: str, most_rows: int) -> tuple[Table | None, str | None]:
    try:
        if isinstance(connection, sqlite3.Connection):
            table = sqlite.execute(connection, sql, most_rows)
        else:
            fetched = fetch(connection, sql, (), most_rows)
            table = results.of_duckdb(*fetched) if fetched else None
    except (duckdb.Error, sqlite3.Error, NotAValueError, IndexError) as error:
        said = str(rejection(error, 1))
        if "readonly database" in said or "read-only mode" in said:
            return None, f"ReadOnly: {said}; --allow-write allows it"
        return None, f"{'SyntaxError' if 'syntax error' in said else 'DatabaseError'}: {said}"
    if table and len(table["rows"]) > most_rows:
        too_many = f"more than {most_rows} rows, which is the max_rows setting"
        return None, f"RowLimit: the query gives {too_many}: aggregate or filter in SQL"
    return table, None
