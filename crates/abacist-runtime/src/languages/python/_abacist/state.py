"""Saves a session's variables, restores them, and writes a table for other languages.

The host calls these as programs, each with one argument in JSON. Only a sandbox ever unpickles.
"""

from __future__ import annotations

import gc
import hashlib
import importlib
import io
import json
import os
import pickle
import re
import reprlib
import sys
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from . import channel
from .aliases import SCALARS, Shared, as_a_view, groups_in
from .encode import encode, header_of, is_a, with_its_index
from .program import names_in

# The stamp of a table that is as its file gives it, and so needs no saving.
GIVEN = "given"
# A small pickle has no file, and comes in hexadecimal after this.
INLINE = "data:"
MOST_PORTABLE_ITEMS = 20_000
LONGEST_PORTABLE = 1 << 20
SHORTEST_ITEM = len('"null", ')
MOST_COLUMNS_SHOWN = 40
CONTAINERS = frozenset((list, tuple, dict, set, frozenset))
PLAIN_TYPES = SCALARS | CONTAINERS | {FunctionType, ModuleType}
MOST_PLAIN_BYTES = 1 << 18
COLUMN_TYPES = {"i": "integer", "u": "integer", "f": "number", "b": "boolean", "M": "datetime"}

# Read now, since a program may change its environment.
BLOBS = os.environ.get("ABACIST_STATE")

# The names that restored functions use. A table among them must be loaded before they are called.
NAMES_IN_FUNCTIONS: set[str] = set()
# Each `a.b` of an `import a.b`, whose variable is only `a`.
SUBMODULES: set[str] = set()

# By name: a frame's stamp, its parts, and a shallow copy. While that lives, pandas copies a part
# before it writes to it, so a frame that has the same parts has not changed.
MARKS: dict[str, tuple[str, list[object], object]] = {}


def scope() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def path_of(blob: str) -> str:
    return f"{BLOBS}/{blob}"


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


def note_imports(source: str) -> None:
    for listed in re.findall(r"\bimport +([\w., ]+)", source):
        names = map(str.strip, listed.split(","))
        SUBMODULES.update(name for name in names if "." in name and name in sys.modules)


def imported(name: str, *submodules: str) -> ModuleType:
    """In a pickle, a module. Stored sessions name this function."""
    SUBMODULES.update(submodules)
    for submodule in submodules:
        with suppress(ImportError):
            importlib.import_module(submodule)
    return importlib.import_module(name)


def pickled(value: object) -> bytes:
    if type(value) in SCALARS:
        return pickle.dumps(value, protocol=5)
    try:
        base: Any = __import__("cloudpickle").Pickler
    except ImportError:
        base = pickle.Pickler

    # A view stays one only if a variable is that view: those inside a frame must not share memory.
    views = {id(own) for own in value.values()} if isinstance(value, Shared) else set()

    class Pickler(base):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, ModuleType):
                own = sorted(name for name in SUBMODULES if name.startswith(f"{part.__name__}."))
                return imported, (part.__name__, *own)
            if id(part) in views and is_a(part, "numpy", "ndarray"):
                return as_a_view(part)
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
        columns = ", ".join(f"{header_of(column)} ({kind})" for column, kind in types)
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
        if not hasattr(value, "__next__") and size <= MOST_PORTABLE_ITEMS and may_fit(value):
            datum = json.dumps(encode(value)).encode()
            return datum if len(datum) <= LONGEST_PORTABLE else None
    return None


def may_fit(value: object) -> bool:
    """Whether it is not surely too long as JSON, where a part is written each time it occurs."""
    pending: list[Any] = [value]
    room = LONGEST_PORTABLE // SHORTEST_ITEM
    while pending and room >= 0:
        part = pending.pop()
        if isinstance(part, (list, tuple, dict, set, frozenset)):
            items = part.values() if isinstance(part, dict) else part
            room -= len(items)
            pending += items if room >= 0 else []
    return room >= 0


def is_a_variable(name: object) -> bool:
    return isinstance(name, str) and not name.startswith("__")


def is_worth_saving(name: str, value: object) -> bool:
    is_a_host_function = type(value) is FunctionType and str(value.__module__).startswith(
        "_abacist."
    )
    is_spent = isinstance(value, io.IOBase) and value.closed
    return is_a_variable(name) and not (is_a_host_function or is_spent)


def is_plain(argument: str) -> bool:
    """Whether a save with this argument is small, and runs none of the program's own code."""
    known, ignored = json.loads(argument)
    pending = []
    for name, value in scope().items():
        is_unchanged = name in MARKS and stamp_of(name) in (GIVEN, known.get(name, GIVEN))
        if is_a_variable(name) and name not in ignored and not is_unchanged:
            pending.append(value)
    room = MOST_PLAIN_BYTES
    while pending and room > 0:
        part = pending.pop()
        kind = type(part)
        if kind not in PLAIN_TYPES:
            return False
        room -= sys.getsizeof(part)
        if kind is FunctionType:
            pending += [part.__closure__, part.__defaults__, part.__kwdefaults__, vars(part)]
        elif kind in CONTAINERS and room > 0:
            pending += [*part, *part.values()] if kind is dict else part
    return room > 0


def save(argument: str | None = None) -> str:
    """Lists each variable with the number of its pickle, which is sent only if it has changed."""
    known, ignored = json.loads(argument or sys.argv[1])
    values = {
        name: value
        for name, value in scope().items()
        if name not in ignored and is_worth_saving(name, value)
    }
    groups = [
        group
        for group in groups_in(values, scope())
        if len(group) > 1 or stamp_of(group[0]) != GIVEN
    ]
    saved = {name for group in groups for name in group}
    variables = {name: described(name, value) for name, value in values.items() if name in saved}
    numbers = {name: number for number, name in enumerate(variables)}
    pickle_numbers = dict(numbers)
    for group in groups:
        stamps = {name: stamp_of(name) for name in group}
        if not all(stamp and stamp == known.get(name) for name, stamp in stamps.items()):
            content, problems = pickled_together(group)
            digest = hashlib.sha256(content).hexdigest()
            stamps = {name: stamps[name] or digest for name in group if name not in problems}
            for name, problem in problems.items():
                variables[name]["problem"] = problem
            if any(stamp != known.get(name) for name, stamp in stamps.items()):
                pickle_numbers.update(dict.fromkeys(stamps, send(content, [*stamps], numbers)))
        for name, stamp in stamps.items():
            variables[name]["stamp"] = stamp
    return json.dumps([[variable, pickle_numbers[name]] for name, variable in variables.items()])


def pickled_together(group: list[str]) -> tuple[bytes, dict[str, str]]:
    """One pickle of the variables that can be pickled, and why each of the others cannot."""
    values = Shared({name: scope()[name] for name in group})
    try:
        return pickled(values if len(group) > 1 else values[group[0]]), {}
    except Exception as error:
        if len(group) == 1:
            return b"", {group[0]: str(error)[:200]}
    problems = {name: why for one in group for name, why in pickled_together([one])[1].items()}
    return pickled(Shared({name: values[name] for name in group if name not in problems})), problems


def send(content: bytes, names: list[str], numbers: dict[str, int]) -> int:
    """Returns the number of the pickle, which is that of its first variable."""
    channel.send_file(f"{numbers[names[0]]}.pickle", content)
    for name in names:
        if datum := portable(scope()[name]):
            channel.send_file(f"{numbers[name]}.json", datum)
    return numbers[names[0]]


def unpickled(blob: str) -> Any:
    if blob.startswith(INLINE):
        return pickle.loads(bytes.fromhex(blob.removeprefix(INLINE)))
    with open(path_of(blob), "rb") as file:
        return pickle.load(file)


def restore() -> str:
    failed = []
    shared: dict[str, Shared] = {}
    for name, blob, stamp in json.loads(sys.argv[1]):
        try:
            # Two variables that are merely equal have one pickle too, and must be two objects.
            if (value := shared.get(blob)) is None:
                value = unpickled(blob)
            if isinstance(value, Shared):
                shared[blob] = value
                value = value[name]
            scope()[name] = value
            mark(name, stamp)
        except Exception as error:
            failed.append([name, str(error)[:200]])
    for part in gc.get_objects():
        if type(part) is FunctionType and part.__globals__ is scope():
            NAMES_IN_FUNCTIONS.update(names_in(part.__code__))
    return json.dumps(failed)


def export() -> str:
    frame = with_its_index(scope()[json.loads(sys.argv[1])])
    frame = frame.set_axis([header_of(column) for column in frame.columns], axis=1)
    channel.send_file("table.csv", frame.to_csv(index=False).encode())
    return json.dumps([column_type(column) for _, column in frame.items()])


def column_type(column: Any) -> str:
    # Integers past 64 bits are objects.
    if sys.modules["pandas"].api.types.infer_dtype(column) == "integer":
        return "integer"
    return COLUMN_TYPES.get(column.dtype.kind, "text")
