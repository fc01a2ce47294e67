"""A user's tables as DataFrames."""

from __future__ import annotations

import os

from . import errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DTYPES = {"integer": "Int64", "decimal": "float64", "number": "float64", "boolean": "boolean"}
# Libraries take these better, where no cell is missing.
PLAIN_DTYPES = {"integer": "int64", "boolean": "bool"}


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
