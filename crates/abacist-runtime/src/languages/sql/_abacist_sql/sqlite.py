"""Runs a statement on SQLite, and makes errors of two mistakes that SQLite lets pass.

It takes a double-quoted name that is no column's for a string. And where integers overflow, it
goes on with a rounded float.
"""

from __future__ import annotations

import re
import sqlite3
from typing import Any

from .results import Undecoded, of_sqlite

# Comments, strings and each kind of quoted name. The group is the inside of a double-quoted one.
QUOTED = re.compile(
    r"""(?s)--[^\n]*|/\*.*?(?:\*/|$)|'[^']*'|`[^`]*`|\[[^\]]*\]|"((?:[^"]|"")*)\""""
)
DEFINES_A_BODY = re.compile(r"(?is)\s*create\s+(?:temp\w*\s+)?(?:view|trigger)\b")
INT64_LIMIT = 2**63
ARITHMETIC = ("Add", "Subtract", "Multiply")
CALLS = ("Function", "PureFunc", "AggStep", "AggFinal")
# Functions that make no float of integers.
INTEGER_FUNCTIONS = {"abs", "count", "length", "like", "max", "min", "nullif", "sum"}
# Functions that can make a very large float of small numbers.
GROWING_FUNCTIONS = ("exp", "pow", "power", "cosh", "sinh", "tan", "json_extract", "->>")


def connect(path: str, *, may_write: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(f"file:{path}?{'' if may_write else 'immutable=1'}", uri=True)
    connection.isolation_level = None
    connection.text_factory = decoded
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def decoded(text: bytes) -> str | Undecoded:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return Undecoded(text)


def execute(connection: sqlite3.Connection, sql: str, most_rows: int) -> dict[str, Any] | None:
    """Up to one row more than `most_rows`."""
    # SQLite's own switch for double-quoted strings would also break the views and triggers that use
    # them. A name in backticks is never a string, so the statement is tried with those.
    strict = QUOTED.sub(with_backticks, sql)
    if DEFINES_A_BODY.match(sql):
        # Its names are looked up only when it is used.
        sql = strict
    elif strict != sql:
        refuse_unknown_columns(connection, strict)
    cursor = connection.execute(sql)
    names = [column[0] for column in cursor.description or ()]
    if not names:
        return None
    rows = cursor.fetchmany(most_rows + 1)
    if has_overflowed(connection, sql, rows):
        raise sqlite3.OperationalError(
            "integer overflow: CAST one operand AS REAL to round instead"
        )
    return of_sqlite(names, rows)


def with_backticks(found: re.Match[str]) -> str:
    if found[1] is None:
        return found[0]
    return "`" + found[1].replace('""', '"').replace("`", "``") + "`"


def refuse_unknown_columns(connection: sqlite3.Connection, sql: str) -> None:
    try:
        connection.execute(f"EXPLAIN {sql}").close()
    except sqlite3.OperationalError as error:
        # The statement itself reports any other error.
        if str(error).startswith("no such column"):
            raise


def has_overflowed(connection: sqlite3.Connection, sql: str, rows: list[Any]) -> bool:
    """Whether a result has a number that only an overflow of integers can have made."""
    floats = [cell for row in rows for cell in row if type(cell) is float]
    is_huge = any(abs(number) >= INT64_LIMIT for number in floats)
    is_at_the_limit = any(INT64_LIMIT - 1 in row or -INT64_LIMIT in row for row in rows)
    if not (is_huge or is_at_the_limit or (floats and "%" in sql)):
        return False
    steps, columns = plan_of(connection, sql)
    operations = {operation for operation, _ in steps}
    functions = {str(operand).partition("(")[0] for name, operand in steps if name in CALLS}
    # A cast back to an integer stops at the limit.
    if is_huge or (is_at_the_limit and "Cast" in operations):
        is_suspect = functions.isdisjoint(GROWING_FUNCTIONS)
    else:
        # The remainder of a float is a float, however small.
        is_suspect = "Remainder" in operations and functions <= INTEGER_FUNCTIONS
    if not is_suspect or operations.isdisjoint(ARITHMETIC):
        return False
    has_floats = (
        "Real" in operations
        or re.search(r"(?i)\bas\s+(?:real|float|double|numeric|decimal)\b|'-?\d*\.\d+'", sql)
        or any(holds_floats(connection, *column) for column in columns)
    )
    return not has_floats


def plan_of(
    connection: sqlite3.Connection, sql: str
) -> tuple[list[tuple[str, object]], set[tuple[str, str]]]:
    """Each step of a statement with its operand, and each table and column that it reads."""
    columns: set[tuple[str, str]] = set()

    def note_read(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and table and column:
            columns.add((table, column))
        return sqlite3.SQLITE_OK

    connection.set_authorizer(note_read)
    try:
        return [(step[1], step[5]) for step in connection.execute(f"EXPLAIN {sql}")], columns
    except sqlite3.Error:
        return [], columns
    finally:
        connection.set_authorizer(None)


def holds_floats(connection: sqlite3.Connection, table: str, column: str) -> bool:
    """Text that looks like a float counts, since SQLite computes with that too."""
    stored = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
    if not connection.execute(stored, [table]).fetchone():
        return False
    table, column = ("`" + name.replace("`", "``") + "`" for name in (table, column))
    found = connection.execute(f"SELECT 1 FROM {table} WHERE typeof({column} + 0) = 'real' LIMIT 1")
    return found.fetchone() is not None
