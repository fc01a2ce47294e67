"""Python's values as tagged JSON, which docs/api.md describes.

The client and the sandbox's harness both use this file, so it imports nothing of either. The client
decodes what an untrusted program has sent, so decoding runs nothing that the data names.
"""

from __future__ import annotations

import sys
from _collections_abc import ItemsView, KeysView, Mapping, ValuesView

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

DEEPEST = 32
LARGEST_PLAIN_INTEGER = 2**53
# The types that a column or an array is given again. Any other is inferred from its values.
DTYPE = (
    r"[uU]?[iI]nt(8|16|32|64)|[fF]loat(16|32|64)|bool|boolean|category|object|string"
    r"|(datetime|timedelta)64\[[mun]?s(, (?!dateutil)[\w/+:-]+)?\]"
)


def is_a(value: object, module: str, name: str) -> bool:
    """Like `isinstance`, without importing a module that is not loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def to_json(value: Any, depth: int = 0) -> Any:
    """Raises `TypeError` for a value that has no such form."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        is_plain = abs(value) <= LARGEST_PLAIN_INTEGER
        return int(value) if is_plain else {"$integer": int.__repr__(value)}
    if isinstance(value, float):
        return float(value) if abs(value) < float("inf") else {"$number": str(float(value))}
    if depth >= DEEPEST:
        raise TypeError(f"a structure more than {DEEPEST} levels deep cannot be sent")
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: to_json(item, depth + 1) for key, item in value.items()}
        return {"$dict": [to_json(list(pair), depth + 2) for pair in value.items()]}
    if isinstance(value, (list, KeysView, ValuesView, ItemsView)):
        return [to_json(item, depth + 1) for item in value]
    if isinstance(value, (tuple, set, frozenset)):
        items = [to_json(item, depth + 1) for item in value]
        return {"$tuple" if isinstance(value, tuple) else "$set": items}
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": __import__("base64").b64encode(value).decode()}
    return object_to_json(value, depth + 1)


def object_to_json(value: Any, depth: int) -> Any:
    pandas, dates = sys.modules.get("pandas"), sys.modules.get("datetime")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    for name in ("datetime", "date", "time"):
        if is_a(value, "datetime", name):
            return {f"${name}": getattr(dates, name).isoformat(value)}
    if is_a(value, "datetime", "timedelta"):
        return {"$timedelta": [value.days, value.seconds, value.microseconds]}
    if is_a(value, "decimal", "Decimal"):
        return {"$decimal": str(value)}
    if is_a(value, "pandas", "DataFrame"):
        return {"$table": table_to_json(value, list(value.items()), depth)}
    if is_a(value, "pandas", "Series"):
        return {"$series": table_to_json(value, [(value.name, value)], depth)}
    if is_a(value, "pandas", "Index"):
        return to_json(value.tolist(), depth)
    if is_a(value, "numpy", "ndarray") or is_a(value, "numpy", "generic"):
        # `tolist` gives finer times as bare counts.
        is_a_time = value.dtype.str.endswith("[ns]")
        plain = value.astype(value.dtype.str.replace("ns", "us")) if is_a_time else value
        items = to_json(plain.tolist(), depth)
        return {"$array": {"dtype": str(value.dtype), "values": items}} if value.ndim else items
    if hasattr(type(value), "__dataclass_fields__"):
        return to_json({name: getattr(value, name) for name in value.__dataclass_fields__}, depth)
    if is_a(value, "pydantic", "BaseModel"):
        return to_json(value.model_dump(), depth)
    if is_a(value, "enum", "Enum"):
        return to_json(value.value, depth)
    if is_a(value, "pathlib", "PurePath") or is_a(value, "uuid", "UUID"):
        return str(value)
    raise TypeError(f"an object of type {type(value).__name__} cannot be sent")


def table_to_json(table: Any, columns: list[tuple[object, Any]], depth: int) -> dict[str, Any]:
    def column(name: object, cells: Any) -> dict[str, Any]:
        pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
        values = [None if is_missing else to_json(cell, depth + 3) for cell, is_missing in pairs]
        return {"name": to_json(name, depth + 3), "dtype": str(cells.dtype), "values": values}

    index = table.index
    levels = [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
    is_row_numbers = index.names == [None] and index.dtype.kind == "i"
    if is_row_numbers and columns and index.tolist() == list(range(len(index))):
        levels = []
    return {
        "columns": [column(*named) for named in columns],
        "index": [column(*named) for named in levels],
    }


def from_json(data: Any) -> Any:
    if isinstance(data, list):
        return [from_json(item) for item in data]
    if not isinstance(data, dict):
        return data
    if len(data) == 1 and (tag := next(iter(data))) in DECODERS:
        return DECODERS[tag](data[tag])
    return {key: from_json(item) for key, item in data.items()}


def dtype_of(column: dict[str, Any]) -> str | None:
    dtype: str = column.get("dtype", "")
    return dtype if __import__("re").fullmatch(DTYPE, dtype) else None


def table_from_json(table: dict[str, Any]) -> Any:
    pandas = __import__("pandas")

    def series(column: dict[str, Any]) -> Any:
        values, name = from_json(column["values"]), from_json(column["name"])
        return pandas.Series(values, dtype=dtype_of(column), name=name)

    columns = [series(column) for column in table["columns"]]
    frame = pandas.DataFrame(dict(enumerate(columns)))
    # By position, since two columns can have one name.
    frame.columns = pandas.Index([column.name for column in columns])
    if levels := [series(level) for level in table.get("index", [])]:
        is_flat = len(levels) == 1
        index = pandas.Index(levels[0]) if is_flat else pandas.MultiIndex.from_arrays(levels)
        return frame.set_axis(index) if columns else pandas.DataFrame(index=index)
    return frame


def series_from_json(table: dict[str, Any]) -> Any:
    return table_from_json(table).iloc[:, 0].rename(from_json(table["columns"][0]["name"]))


DECODERS: dict[str, Callable[[Any], Any]] = {
    "$integer": int,
    "$number": float,
    "$decimal": lambda text: __import__("decimal").Decimal(text),
    "$date": lambda text: __import__("datetime").date.fromisoformat(text),
    "$time": lambda text: __import__("datetime").time.fromisoformat(text),
    "$datetime": lambda text: __import__("datetime").datetime.fromisoformat(text),
    "$timedelta": lambda parts: __import__("datetime").timedelta(*parts),
    "$bytes": lambda text: __import__("base64").b64decode(text),
    "$tuple": lambda items: tuple(from_json(items)),
    "$set": lambda items: set(from_json(items)),
    "$dict": lambda pairs: dict(from_json(pairs)),
    "$array": lambda array: __import__("numpy").array(from_json(array["values"]), dtype_of(array)),
    "$table": table_from_json,
    "$series": series_from_json,
}
