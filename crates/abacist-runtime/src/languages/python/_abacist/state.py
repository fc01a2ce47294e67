"""Saves a session's variables, restores them, and writes a table for other languages.

The host calls these as programs, each with one argument in JSON. Only a sandbox ever unpickles.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import pickle
import reprlib
import sys
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from . import channel
from .encode import encode, is_a, with_its_index

# The stamp of a table that is as its file gives it, and so needs no saving.
GIVEN = "given"
MOST_PORTABLE_ITEMS = 20_000
LONGEST_PORTABLE = 1 << 20
MOST_COLUMNS_SHOWN = 40
COLUMN_TYPES = {"i": "integer", "u": "integer", "f": "number", "b": "boolean", "M": "datetime"}

# By name: a frame's stamp, its parts, and a shallow copy. While that lives, pandas copies a part
# before it writes to it, so a frame that has the same parts has not changed.
MARKS: dict[str, tuple[str, list[object], object]] = {}


def scope() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def path_of(blob: str) -> str:
    return f"{os.environ['ABACIST_STATE']}/{blob}"


def parts_of(frame: Any) -> list[object]:
    """None where that says too little: before pandas 3, or with cells that can change in place."""
    if not is_a(frame, "pandas", "DataFrame") or sys.modules["pandas"].__version__.startswith("2."):
        return []
    blocks = [block.values for block in frame._mgr.blocks]
    names = [*frame.index.names, *frame.columns.names]
    is_opaque = any(block.dtype == "object" for block in blocks)
    return [] if is_opaque else [frame, frame.index, frame.columns, *names, *blocks]


def mark(name: str, stamp: str) -> None:
    MARKS.pop(name, None)
    if parts := parts_of(scope().get(name)):
        MARKS[name] = stamp, parts, scope()[name].copy(deep=False)


def stamp_of(name: str) -> str | None:
    stamp, then, _ = MARKS.get(name, (None, [], None))
    return stamp if list(map(id, then)) == list(map(id, parts_of(scope().get(name)))) else None


def mark_all() -> None:
    for name in MARKS.keys() | scope().keys():
        if not stamp_of(name):
            mark(name, os.urandom(16).hex())


class Scope:
    """In a pickle, the globals of whichever session restores it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return scope, ()


def pickled(value: object) -> bytes:
    try:
        base: Any = __import__("cloudpickle").Pickler
    except ImportError:
        base = pickle.Pickler

    class Pickler(base):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, ModuleType):
                return __import__("importlib").import_module, (part.__name__,)
            if base is pickle.Pickler:
                return NotImplemented
            reduced = super().reducer_override(part)
            if isinstance(part, FunctionType) and part.__globals__ is scope():
                # Else it would come back with its own copy of each variable that it uses.
                make, (code, _, *rest), (own, slots), *more = reduced
                return make, (code, Scope(), *rest), (own, {**slots, "__globals__": {}}), *more
            return reduced

    file = io.BytesIO()
    Pickler(file, protocol=5).dump(value)
    return file.getvalue()


def described(name: str, value: Any) -> dict[str, Any]:
    outline, preview = type(value).__name__, ""
    is_table = is_a(value, "pandas", "DataFrame")
    if is_table:
        types = list(value.dtypes.items())[:MOST_COLUMNS_SHOWN]
        columns = ", ".join(f"{column} ({kind})" for column, kind in types)
        outline = f"table of {len(value)} rows, with the columns {columns}"
    elif isinstance(value, FunctionType):
        outline = f"function({', '.join(value.__code__.co_varnames[: value.__code__.co_argcount])})"
    elif is_a(value, "pandas", "Series"):
        outline = f"Series of {len(value)} values"
    elif is_a(value, "numpy", "generic"):
        preview = str(value)
    else:
        with suppress(Exception):
            preview = " ".join(reprlib.repr(value).split())
    return {"name": name, "outline": outline, "preview": preview, "is_table": is_table}


def portable(value: Any) -> bytes | None:
    # To read an iterator would use it up.
    with suppress(Exception):
        size = getattr(value, "size", None) or (len(value) if hasattr(value, "__len__") else 1)
        if not hasattr(value, "__next__") and size <= MOST_PORTABLE_ITEMS:
            datum = json.dumps(encode(value)).encode()
            return datum if len(datum) <= LONGEST_PORTABLE else None
    return None


def save() -> str:
    known, ignored = json.loads(sys.argv[1])
    variables: list[dict[str, Any]] = []
    for name, value in list(scope().items()):
        stamp = stamp_of(name)
        is_ours = name.startswith("__") or name in ignored or stamp == GIVEN
        is_a_host_function = str(getattr(type(value) is FunctionType and value, "__module__", ""))
        is_spent = isinstance(value, io.IOBase) and value.closed
        if is_ours or is_spent or is_a_host_function.startswith("_abacist."):
            continue
        variable = described(name, value)
        try:
            if stamp is None or stamp != known.get(name):
                content = pickled(value)
                stamp = stamp or hashlib.sha256(content).hexdigest()
                if stamp != known.get(name):
                    channel.send_file(f"{len(variables)}.pickle", content)
                    if datum := portable(value):
                        channel.send_file(f"{len(variables)}.json", datum)
            variable["stamp"] = stamp
        except Exception as error:
            variable["problem"] = str(error)[:200]
        variables.append(variable)
    return json.dumps(variables)


def restore() -> str:
    failed = []
    for name, blob, stamp in json.loads(sys.argv[1]):
        try:
            with open(path_of(blob), "rb") as file:
                scope()[name] = pickle.load(file)
            mark(name, stamp)
        except Exception as error:
            failed.append([name, str(error)[:200]])
    return json.dumps(failed)


def export() -> str:
    frame = with_its_index(scope()[json.loads(sys.argv[1])])
    frame = frame.set_axis([str(column) for column in frame.columns], axis=1)
    channel.send_file("table.csv", frame.to_csv(index=False).encode())
    return json.dumps([COLUMN_TYPES.get(kind.kind, "text") for kind in frame.dtypes])
