"""A user's tables as DataFrames."""

from __future__ import annotations

import io
import os

from . import errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DTYPES = {"integer": "Int64", "decimal": "float64", "number": "float64", "boolean": "boolean"}
# Libraries take these better, where no cell is missing.
PLAIN_DTYPES = {"integer": "int64", "boolean": "bool"}
# These become Python's own objects, since pandas has no type for them.
OBJECTS: dict[str, Any] = {"wide_integer": int, "bytes": bytes.fromhex}
# In these an empty cell in quotes is a value, and text may hold a NUL.
RAW = ("raw_text", "bytes")


def load(name: str, types: list[str]) -> Any:
    path = f"{os.path.dirname(errors.FILENAME)}/{name}.csv"
    frame = read_raw(path, types) if any(kind in RAW for kind in types) else read(path, types)
    for index, kind in enumerate(types):
        if (column := converted(frame.iloc[:, index], kind)) is not None:
            frame.isetitem(index, column)
    return frame


def read(source: str | io.BytesIO, types: list[str]) -> Any:
    return __import__("pandas").read_csv(
        source,
        dtype={index: DTYPES.get(kind, "str") for index, kind in enumerate(types)},
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
        skip_blank_lines=False,
    )


def read_raw(path: str, types: list[str]) -> Any:
    """pandas reads `""` as null and stops at a NUL, so each passes as an unused character."""
    import re

    with open(path, "rb") as file:
        content = file.read()
    unused = (chr(code) for code in range(0xF0000, 0x110000) if chr(code).encode() not in content)
    quotes, nul = next(unused), next(unused)
    content = re.sub(rb'""(?<=[,\n]"")(?=[,\n])', quotes.encode(), content)
    frame = read(io.BytesIO(content.replace(b"\0", nul.encode())), types)
    frame.columns = [name.replace(quotes, '"') for name in frame.columns]
    for index, kind in enumerate(types):
        if kind == "text" or kind in RAW:
            cells = frame.iloc[:, index].replace(quotes, "")
            # Inside a longer cell, two quotes were the escape for one.
            frame.isetitem(index, cells.str.replace(quotes, '"').str.replace(nul, "\0"))
    return frame


def converted(column: Any, kind: str) -> Any:
    """`None` if the column has its type already."""
    pandas = __import__("pandas")
    if kind in ("date", "datetime"):
        return pandas.to_datetime(column, format="ISO8601")
    if kind in ("time", "duration"):
        return pandas.to_timedelta(column)
    if kind in OBJECTS:
        cells = [OBJECTS[kind](cell) if isinstance(cell, str) else None for cell in column]
        return pandas.Series(cells, dtype="object")
    if kind in PLAIN_DTYPES and not column.hasnans:
        return column.astype(PLAIN_DTYPES[kind])
    return None
