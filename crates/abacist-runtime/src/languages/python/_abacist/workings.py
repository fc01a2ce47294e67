"""Has a program report the value that each of its steps leaves."""

from __future__ import annotations

import _ast as ast
from _collections_abc import Iterator

from . import channel
from .encode import NotAValueError, encode, is_a
from .tree import call_hook, place_of, walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
SHOWN_ITEMS = 20


def add_steps(owner: Any) -> None:
    """To a module's own statements, and to those of its `solution` or `main`."""
    body = []
    for statement in owner.body:
        body.append(statement)
        if isinstance(statement, ast.FunctionDef) and statement.name in ("solution", "main"):
            add_steps(statement)
        elif not isinstance(statement, SCOPES) and (names := assigned_by(statement)):
            place = place_of(statement)
            facts = (ast.Constant(fact, **place) for fact in (statement.lineno, " ".join(names)))
            body.append(ast.Expr(call_hook("keep_step", statement, *facts), **place))
    owner.body = body


def assigned_by(statement: ast.stmt) -> dict[str, None]:
    names: dict[str, None] = {}
    for node in walk(statement, SCOPES):
        if isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
            for target in getattr(node, "targets", None) or [getattr(node, "target", node)]:
                for part in getattr(target, "elts", [target]):
                    whole = next((own for own in walk(part) if isinstance(own, ast.Name)), None)
                    names.update({whole.id: None} if whole else {})
    return names


def report(line: int, name: str, value: Any) -> None:
    # To read an iterator would use it up.
    if isinstance(value, Iterator):
        return
    try:
        if is_a(value, "pandas", "DataFrame", "Series"):
            value = value.head(SHOWN_ITEMS)
        elif getattr(value, "ndim", isinstance(value, (list, tuple, range))):
            value = [*value[:SHOWN_ITEMS], *["…"][: len(value) > SHOWN_ITEMS]]
        channel.step(line, name, encode(value))
    except (NotAValueError, TypeError, ValueError):
        return
