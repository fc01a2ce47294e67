"""A record's value, as Python's own."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from ._errors import optional

# Past this, a record spells an integer as a string.
LARGEST_PLAIN_INTEGER = 2**53
INT64 = range(-(2**63), 2**63)


def decoded(result: Mapping[str, Any]) -> Any:
    kind, value = result["type"], result["value"]
    if kind == "table":
        return frame(value)
    if kind in ("list", "json"):
        # Masking may have left the text and the value unlike each other.
        with suppress(ValueError, LookupError, TypeError):
            return exact(value, json.loads(result["text"], parse_int=Decimal, parse_float=Decimal))
    return scalar(kind, value)


def scalar(kind: str, value: Any) -> Any:
    """What Python's type cannot hold, such as a date in the year 10000, stays text."""
    if isinstance(value, str):
        with suppress(ValueError, ArithmeticError):
            if kind == "integer":
                # `int` refuses a string of over 4,300 digits.
                return int(Decimal(value))
            if kind == "decimal":
                return Decimal(value)
            if kind == "date":
                return moment(value)
    return value


def moment(text: str) -> date:
    if "T" not in text:
        return date.fromisoformat(text)
    # Python 3.10 reads no `Z`, and only some lengths of a fraction.
    text = re.sub(r"\.(\d+)", lambda fraction: f".{fraction[1]:0<6.6}", text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def exact(value: Any, spelled: Any) -> Any:
    """A nested decimal or long integer is a string in the value, and has no quotes in its text."""
    if isinstance(value, list):
        return [exact(item, own) for item, own in zip(value, spelled, strict=True)]
    if isinstance(value, dict):
        return {key: exact(item, spelled[key]) for key, item in value.items()}
    if isinstance(value, str) and isinstance(spelled, Decimal):
        is_an_integer = "." not in value and spelled.copy_abs() > LARGEST_PLAIN_INTEGER
        return int(spelled) if is_an_integer else spelled
    return value


def frame(table: Mapping[str, Any]) -> Any:
    pandas = optional("pandas", "a table's value")
    columns = {
        index: series(pandas, kind, [scalar(kind, row[index]) for row in table["rows"]])
        for index, kind in enumerate(column["type"] for column in table["columns"])
    }
    # By position, since two columns can have one name.
    return pandas.DataFrame(columns).set_axis([own["name"] for own in table["columns"]], axis=1)


def series(pandas: Any, kind: str, cells: list[Any]) -> Any:
    present = [cell for cell in cells if cell is not None]
    has_gaps, dtype = len(present) < len(cells), "object"
    if kind == "integer" and all(isinstance(cell, int) and cell in INT64 for cell in present):
        dtype = "Int64" if has_gaps else "int64"
    elif kind == "boolean":
        dtype = "boolean" if has_gaps else "bool"
    elif kind == "number" and any(isinstance(cell, str) for cell in present):
        # An integer that a float would round.
        cells = [int(Decimal(cell)) if isinstance(cell, str) else cell for cell in cells]
    elif kind == "decimal":
        cells = [None if cell is None else Decimal(cell) for cell in cells]
    elif kind == "number":
        cells, dtype = [None if cell is None else float(cell) for cell in cells], "float64"
    elif kind == "text" and present:
        # pandas 2 and 3 each have their own type for text.
        return pandas.Series(cells)
    elif kind == "date" and all(isinstance(cell, date) for cell in present):
        # To bring several offsets to one zone would move some times to another day.
        zones = {getattr(cell, "tzinfo", None) for cell in present} or {None}
        if zones == {None}:
            dtype = "datetime64[us]"
        elif len(zones) == 1:
            dtype = pandas.DatetimeTZDtype("us", zones.pop())
    return pandas.Series(cells, dtype=dtype)
