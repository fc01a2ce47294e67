"""Holds a copy of a user's SQLite or DuckDB file, and runs what the host hands it."""

from __future__ import annotations

import os
import shutil
import sqlite3
from typing import Any

import duckdb
from _abacist import channel
from _abacist.encode import NotAValueError

from .values import Table, execute, rejection, table_of

# It takes the last statement's table and error, and gives the next with its most rows, or null.
NEXT = "next_statement"
GIVEN = "../database"
# In the working directory, from which the host takes it back.
CHANGED = "database"


def serve(duck: Any, dialect: str, access: str) -> None:
    may_write = access == "write"
    path = os.path.abspath(shutil.copyfile(GIVEN, CHANGED) if may_write else GIVEN)
    if dialect == "SQLite":
        connection = sqlite3.connect(f"file:{path}?{'' if may_write else 'immutable=1'}", uri=True)
        connection.isolation_level = None
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("PRAGMA foreign_keys = ON")
    else:
        connection = duck
        duck.execute(f"ATTACH '{path}' AS db (TYPE duckdb, READ_ONLY {not may_write}); USE db")
    outcome: list[object] = ["null", "null"]
    while (reply := channel.call(NEXT, outcome)).get("returned", True) is not None:
        # The host refuses a table that holds NaN.
        refusal = reply.get("raised") and f"InvalidValue: {reply['raised']}"
        table, error = (None, refusal) if refusal else attempt(connection, *reply["returned"])
        outcome = [{"table": table} if table else "null", {"text": error} if error else "null"]
    # A transaction that the program has left open would be lost.
    connection.commit()
    if connection is duck:
        duck.execute("USE memory; DETACH db")
    connection.close()


def attempt(connection: Any, sql: str, most_rows: int) -> tuple[Table | None, str | None]:
    try:
        if isinstance(connection, sqlite3.Connection):
            cursor = connection.execute(sql)
            names = [column[0] for column in cursor.description or ()]
            table = table_of(names, [], cursor.fetchmany(most_rows + 1)) if names else None
        else:
            table = execute(connection, sql, (), most_rows)
    except (duckdb.Error, sqlite3.Error, NotAValueError, IndexError) as error:
        said = str(rejection(error, 1))
        if "readonly database" in said or "read-only mode" in said:
            return None, f"ReadOnly: {said}; --allow-write allows it"
        return None, f"{'SyntaxError' if 'syntax error' in said else 'DatabaseError'}: {said}"
    if table and len(table["rows"]) > most_rows:
        too_many = f"more than {most_rows} rows, which is the max_rows setting"
        return None, f"RowLimit: the query gives {too_many}: aggregate or filter in SQL"
    return table, None
