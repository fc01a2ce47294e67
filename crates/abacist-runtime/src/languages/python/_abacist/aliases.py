"""Finds the variables of a session that share an object, and so must be pickled together."""

from __future__ import annotations

import gc
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from .encode import is_a

SCALARS = frozenset((int, float, str, bytes, bool, complex, type(None)))
# A pickle names these, and holds no copy of them.
NAMED = (type, ModuleType)
# These cannot change, but what they hold can.
HOLDERS = (tuple, frozenset, MethodType, BuiltinFunctionType)


class Shared(dict[str, Any]):
    """In a pickle, several variables by their names."""


def groups_in(variables: dict[str, Any], scope: dict[str, Any]) -> list[list[str]]:
    """Each name is in one group, with those of the variables that reach an object that it does."""
    group_of = {name: [name] for name in variables}
    owners: dict[int, str] = {}
    for name, value in variables.items():
        pending = [value]
        # Kept, and not only their ids, so that no id comes to mean another object.
        holders_seen: dict[int, object] = {}
        while pending:
            part = pending.pop()
            if part is scope or isinstance(part, NAMED):
                continue
            if isinstance(part, HOLDERS):
                if id(part) in holders_seen:
                    continue
                holders_seen[id(part)] = part
            else:
                if not can_change(part, scope):
                    continue
                if id(part) in owners:
                    merge(group_of, owners[id(part)], name)
                    continue
                owners[id(part)] = name
            pending.extend(inner for inner in parts_of(part) if type(inner) not in SCALARS)
    return [group for name, group in group_of.items() if group[0] == name]


def merge(group_of: dict[str, list[str]], one: str, other: str) -> None:
    kept, added = group_of[one], group_of[other]
    if kept is not added:
        kept.extend(added)
        group_of.update(dict.fromkeys(added, kept))


def can_change(part: object, scope: dict[str, Any]) -> bool:
    """By Python's convention, an object that hashes by its value never changes."""
    if isinstance(part, FunctionType):
        return part.__globals__ is scope
    hashing = type(part).__hash__
    is_the_programs_own = type(part).__module__ == "__main__"
    return hashing is None or hashing is object.__hash__ or is_the_programs_own


def parts_of(part: Any) -> list[Any]:
    if isinstance(part, FunctionType):
        return [part.__closure__, part.__defaults__, part.__kwdefaults__]
    if is_a(part, "numpy", "ndarray"):
        return [part.base]
    # Frames share their arrays only until one is written to, which is no alias.
    if is_a(part, "pandas", "DataFrame", "Series", "Index"):
        return []
    return gc.get_referents(part)


def as_a_view(array: Any) -> Any:
    """How to pickle a slice of an array so that it stays one, or `NotImplemented`."""
    base = array.base
    if type(base) is not type(array) or not base.flags.forc or array.dtype.hasobject:
        return NotImplemented
    offset = array.__array_interface__["data"][0] - base.__array_interface__["data"][0]
    return type(array), (array.shape, array.dtype, base, offset, array.strides)
