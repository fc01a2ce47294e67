"""Describes a Python value as the tree that the host reads (`Datum` in abacist-types)."""

from __future__ import annotations

import sys
from _collections_abc import Iterator, Mapping, MappingView, Sequence, Set

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DEEPEST = 32
# More items than this cannot fit the channel, and an endless iterator must not be waited for.
MOST_ITEMS = 1_000_000


class NotAValueError(Exception):
    pass


def is_a(value: object, module: str, *classes: str) -> bool:
    """Like `isinstance`, without importing a module that the program has not."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in classes)


def encode(value: Any, depth: int = 0) -> object:
    if depth > DEEPEST:
        raise NotAValueError(f"a structure more than {DEEPEST} levels deep")
    if value is None:
        return "null"
    if isinstance(value, bool):
        return {"boolean": value}
    if isinstance(value, int):
        return {"integer": int.__repr__(value)}
    if isinstance(value, float):
        return {"number": float.__repr__(value)}
    if isinstance(value, str):
        return {"text": str.__str__(value)}
    if isinstance(value, (bytes, bytearray)):
        raise NotAValueError("bytes, which must be decoded first")
    if is_a(value, "numpy", "ndarray", "generic"):
        return encode(from_numpy(value), depth + 1)
    if is_a(value, "pint", "Quantity"):
        return from_quantity(value, depth)
    if is_missing(value):
        return encode(float("nan"))
    if is_a(value, "pandas", "Period", "Interval"):
        return {"text": str(value)}
    if is_a(value, "pandas", "Index") or is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return encode(list(value), depth)
    if is_a(value, "pandas", "DataFrame", "Series"):
        return from_pandas(value, depth)
    if is_a(value, "sympy", "Basic", "MatrixBase"):
        return from_sympy(value, depth)
    if isinstance(value, Mapping):
        return {"map": [[key_of(key), encode(item, depth + 1)] for key, item in value.items()]}
    if isinstance(value, (Sequence, Set, MappingView, Iterator)) and not hasattr(value, "read"):
        return {"list": [encode(item, depth + 1) for item in items_of(value)]}
    return from_standard_library(value, depth)


def items_of(collection: Any) -> list[object]:
    from itertools import islice

    items = list(islice(collection, MOST_ITEMS + 1))
    if len(items) > MOST_ITEMS:
        raise NotAValueError(f"a collection of more than {MOST_ITEMS} items")
    if isinstance(collection, (set, frozenset)):
        try:
            items.sort()
        except TypeError:
            items.sort(key=repr)
    return items


def from_standard_library(value: Any, depth: int) -> object:
    if is_a(value, "decimal", "Decimal"):
        return {"decimal": format(value, "f")}
    if is_a(value, "fractions", "Fraction"):
        latex = f"{'-' * (value < 0)}\\frac{{{abs(value.numerator)}}}{{{value.denominator}}}"
        return encode(value.numerator) if value.denominator == 1 else expression(value, latex=latex)
    if is_a(value, "datetime", "date"):
        return {"date": value.isoformat().removesuffix("T00:00:00")}
    if is_a(value, "datetime", "time", "timedelta") or is_a(value, "uuid", "UUID"):
        return {"text": str(value)}
    if is_a(value, "enum", "Enum"):
        return {"text": value.name}
    if is_a(value, "mpmath", "mpf"):
        digits = int(value._mpf_[-1] * 0.30103)
        return from_long_float(value, sys.modules["mpmath"].nstr(value, max(digits, 17)))
    if isinstance(value, complex):
        if not abs(value) < float("inf"):
            return encode(abs(value))
        return {"expression": {"text": str(value).strip("()")}}
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, type):
        return encode({name: getattr(value, name) for name in value.__dataclass_fields__}, depth)
    raise NotAValueError(f"an object of type {type(value).__name__}")


def from_long_float(value: Any, digits: str) -> object:
    """One of mpmath's or SymPy's floats, which stays a float if no bit is lost that way."""
    from decimal import Decimal

    *_, exponent, bits = value._mpf_
    return encode(float(value) if bits <= 53 and abs(exponent + bits) < 1000 else Decimal(digits))


def expression(value: Any, **more: object) -> object:
    try:
        approximate = float(value)
    except (TypeError, ValueError, OverflowError):
        approximate = float("inf")
    nearest = approximate if abs(approximate) < float("inf") else None
    return {"expression": {"text": str(value), "approximate": nearest, **more}}


def from_quantity(value: Any, depth: int) -> object:
    """pint's number with its unit, which `--type number` can take the number from."""
    if getattr(value.magnitude, "ndim", 0):
        return encode(list(value), depth)
    # `km / m` is 1000, and `percent` and `degree` are units that a reader expects to see.
    if value.unitless and any(name not in ("percent", "degree") for name in value._units):
        return encode(value.to_root_units().magnitude, depth)
    if not value._units or not abs(value.magnitude) < float("inf"):
        return encode(value.magnitude, depth)
    return {"text": f"{value.magnitude:.15g} {value.units}"}


def from_numpy(value: Any) -> object:
    if value.dtype.kind in "mM" and (value != value).any():
        return list(value) if value.ndim else float("nan")
    if value.dtype.str.endswith(("m8[M]", "m8[Y]")):
        value = value.astype(str)
    # `tolist` gives these as counts of nanoseconds.
    if value.dtype.kind in "mM" and value.dtype.str.endswith("[ns]"):
        value = value.astype(value.dtype.str.replace("ns", "us"))
    # Widening would add digits that a short float never had.
    if value.dtype.kind == "f" and value.dtype.itemsize != 8:
        value = value.astype(str).astype(float)
    return value.tolist()


def from_sympy(value: Any, depth: int) -> object:
    sympy = sys.modules["sympy"]
    if isinstance(value, sympy.MatrixBase):
        return encode(value.tolist(), depth)
    if isinstance(value, (sympy.FiniteSet, sympy.Tuple)):
        return encode(list(value), depth)
    if value is sympy.true or value is sympy.false:
        return encode(bool(value))
    if value.has(sympy.nan, sympy.zoo):
        return encode(float("nan"))
    if value.is_Integer:
        return encode(int(value))
    if value.is_Float:
        return from_long_float(value, str(value))
    from .symbolic import describe

    return expression(value, **describe(value))


def is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def header_of(label: object) -> str:
    """A label has a part for each level: `('Amount', 'Gadget')` is `Amount Gadget`."""
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(text for part in parts if (text := str(part).removesuffix(" 00:00:00")))


def as_text_if_bytes(cell: object) -> object:
    """A column's bytes are shown as SQL shows a BLOB."""
    return cell.hex() if isinstance(cell, bytes) else cell


def key_of(key: object) -> str:
    """`to_dict` has a tuple of texts for a header of several levels."""
    is_a_header = isinstance(key, tuple) and all(isinstance(part, str) for part in key)
    return header_of(key) if is_a_header and "pandas" in sys.modules else str(key)


def from_cell(cell: object, depth: int) -> object:
    is_null = sys.modules["pandas"].isna(cell) is True
    return "null" if is_null else encode(as_text_if_bytes(cell), depth)


def is_row_number(index: Any) -> bool:
    """Any other index may be the point, as the years or the values counted are."""
    is_a_range = isinstance(index, sys.modules["pandas"].RangeIndex)
    return index.name is None and is_a_range and (index.start, index.step) == (0, 1)


def with_its_index(frame: Any) -> Any:
    return frame if is_row_number(frame.index) else frame.reset_index(allow_duplicates=True)


def from_pandas(value: Any, depth: int) -> object:
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.Series):
        if is_row_number(value.index):
            return encode([as_text_if_bytes(cell) for cell in value.array], depth)
        value = value.to_frame("value" if value.name is None else header_of(value.name))
    value = with_its_index(value)
    rows = [
        [from_cell(cell, depth + 2) for cell in row]
        for row in zip(*(column.array for _, column in value.items()), strict=True)
    ]
    return {"table": {"columns": [header_of(name) for name in value.columns], "rows": rows}}
