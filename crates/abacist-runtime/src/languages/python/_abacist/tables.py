"""A user's tables, and the results of queries, as DataFrames."""

from __future__ import annotations

import os

from . import channel, errors
from .errors import from_a_query

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DTYPES = {"integer": "Int64", "decimal": "float64", "number": "float64", "boolean": "boolean"}
# Libraries take these better, where no cell is missing.
PLAIN_DTYPES = {"integer": "int64", "boolean": "bool"}


def without_offset(moment: str) -> str:
    """The time as the database's clock shows it, so that a month starts on its first day."""
    return moment[:-6] if moment[-6:-5] in ("+", "-") and "T" in moment else moment


READERS: dict[str, Any] = {
    "integer": int,
    "decimal": float,
    "number": float,
    "date": without_offset,
}


def load(name: str, types: list[str]) -> Any:
    pandas = __import__("pandas")
    frame = pandas.read_csv(
        f"{os.path.dirname(errors.FILENAME)}/{name}.csv",
        dtype={index: DTYPES.get(kind, "str") for index, kind in enumerate(types)},
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
    return finished(frame, types)


def finished(frame: Any, types: list[str]) -> Any:
    pandas = __import__("pandas")
    for index, kind in enumerate(types):
        column = frame.iloc[:, index]
        if kind in ("date", "datetime"):
            frame.isetitem(index, pandas.to_datetime(column, format="ISO8601"))
        elif kind in PLAIN_DTYPES and not column.hasnans:
            frame.isetitem(index, column.astype(PLAIN_DTYPES[kind]))
    return frame


def query(sql: str) -> Any:
    """Run one statement on the user's database. One that has no rows to give returns `None`."""
    reply = channel.call("query", [{"text": str(sql)}])
    if "raised" in reply:
        raise from_a_query(reply["raised"])
    return None if reply["returned"] is None else frame_of(reply["returned"])


def frame_of(table: dict[str, Any]) -> Any:
    pandas, columns = __import__("pandas"), {}
    types = [column["type"] for column in table["columns"]]
    for index, kind in enumerate(types):
        # Decimals and long integers come as text.
        read = READERS.get(kind, lambda cell: cell)
        cells = [None if row[index] is None else read(row[index]) for row in table["rows"]]
        columns[index] = pandas.Series(cells, dtype=DTYPES.get(kind))
    frame = finished(pandas.DataFrame(columns), types)
    return frame.set_axis([column["name"] for column in table["columns"]], axis=1)
