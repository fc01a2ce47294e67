"""Runs a statement again over wider columns if its arithmetic has overflowed.

DuckDB keeps a product of two DECIMAL(18)s, or of two BIGINTs, in 64 bits. Columns of 128 bits would
slow every query, so they are made only for a statement that turns out to need them. No width helps
`pow` and `product`, which are refused where they round.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any

import duckdb

from .values import Table

OVERFLOW = re.compile(r"(?:Overflow in \w+ of|to type) (DECIMAL\(18|INT64)")
# What DuckDB computes in floats, whatever it is given. The group is the name of its first operand.
FLOAT_FUNCTION = re.compile(
    r"""(?ix) \b(?:product|pow|power) \s* \( \s* (?:\w+\.)? ("[^"]+"|\w+) \s* (?:\)|,\s*\d+\s*\))
    | ("[^"]+"|\w+) \s* (?:\*\*|\^) \s* \d+ \b(?!\.)"""
)
LARGEST_EXACT_FLOAT = 2**53
COLUMNS = """
    SELECT column_name, data_type FROM duckdb_columns()
    WHERE database_name = 'memory' AND schema_name = 'main' AND table_name = ?
"""


def run(
    connection: Any, tables: Collection[str], execute: Callable[[], Table | None]
) -> Table | None:
    """`tables` are the user's. A statement that fails has changed nothing, so it can run again."""
    try:
        return execute()
    # To add two decimals, DuckDB first casts one to the scale of the other.
    except (duckdb.OutOfRangeException, duckdb.ConversionException) as error:
        overflow = OVERFLOW.search(str(error))
        try:
            if overflow and sum(widen(connection, table, overflow[1]) for table in tables):
                return run(connection, tables, execute)
        except duckdb.Error:
            # Some functions take no wide integer. The overflow is then the error to report.
            raise error from None
        raise


def widen(connection: Any, table: str, narrow: str) -> bool:
    """Returns whether the table had a column of that type."""
    wide_types = {
        '"' + name.replace('"', '""') + '"': wide
        for name, own in connection.execute(COLUMNS, [table]).fetchall()
        if (wide := wider(own, narrow))
    }
    view = "SELECT sql FROM duckdb_views() WHERE database_name = 'memory' AND view_name = ?"
    definition = connection.execute(view, [table]).fetchone()
    if definition and wide_types:
        query = definition[0].split(" AS ", 1)[1].rstrip("; \n")
        casts = ", ".join(f"{name}::{wide} AS {name}" for name, wide in wide_types.items())
        connection.execute(
            f'CREATE OR REPLACE VIEW "{table}" AS SELECT * REPLACE ({casts}) FROM ({query})'
        )
    else:
        for name, wide in wide_types.items():
            connection.execute(f'ALTER TABLE "{table}" ALTER {name} TYPE {wide}')
    return bool(wide_types)


def wider(own: str, narrow: str) -> str | None:
    if narrow == "INT64":
        return "HUGEINT" if own == "BIGINT" else None
    decimal = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", own)
    return f"DECIMAL(38,{decimal[2]})" if decimal and int(decimal[1]) <= 18 else None


def refuse_if_rounded(connection: Any, tables: Collection[str], text: str, result: Table) -> None:
    """Raises if a product or a power of an integer column is too large for a float to be exact."""
    operands = {(one or other).strip('"').lower() for one, other in FLOAT_FUNCTION.findall(text)}
    cells = (cell for row in result["rows"] for cell in row if "number" in cell)
    if not operands or all(abs(float(cell["number"])) < LARGEST_EXACT_FLOAT for cell in cells):
        return
    for table in tables:
        for name, kind in connection.execute(COLUMNS, [table]).fetchall():
            if name.lower() in operands and kind in ("BIGINT", "HUGEINT"):
                raise duckdb.OutOfRangeException(
                    f"pow and product round past 2^53: multiply with *, or cast {name} to DOUBLE"
                )
