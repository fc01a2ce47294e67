"""The little that the harness needs of `ast`, whose imports would make every fork dearer."""

from __future__ import annotations

import _ast as ast

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The built-in name through which a rewritten program reports to its `Program`.
HOOK = "__abacist__"


def walk(tree: ast.AST, closed: tuple[type, ...] = ()) -> list[Any]:
    """Each node, but for what is inside those of the `closed` types."""
    nodes = [tree]
    for node in nodes:
        if closed and node is not tree and isinstance(node, closed):
            continue
        for field in vars(node).values():
            children = field if isinstance(field, list) else [field]
            nodes.extend(child for child in children if isinstance(child, ast.AST))
    return nodes


def place_of(node: Any) -> dict[str, Any]:
    return {name: getattr(node, name) for name in ast.expr._attributes}


def call_hook(method: str, node: ast.AST, *arguments: ast.expr) -> ast.Call:
    place = place_of(node)
    function = ast.Attribute(ast.Name(HOOK, ast.Load(), **place), method, ast.Load(), **place)
    return ast.Call(function, list(arguments), [], **place)


def is_call_of(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def add_reporting(tree: ast.AST, *, watch_handlers: bool) -> None:
    """Have the program report what its own call of `solution()` gave, and the errors it binds."""
    for node in walk(tree):
        if is_call_of(node, "solution"):
            method = "note_solution_call" if node.args or node.keywords else "keep_solution"
            call = ast.Call(node.func, node.args, node.keywords, **place_of(node))
            vars(node).update(vars(call_hook(method, node, call)))
        elif watch_handlers and isinstance(node, ast.ExceptHandler) and node.name:
            node.body.insert(0, ast.Expr(call_hook("keep_caught", node), **place_of(node)))
