"""Rewrites a program so that its arithmetic goes through `overflow_numpy`. No line moves."""

from __future__ import annotations

import _ast as ast

from .overflow import HOOK
from .overflow_numpy import FUNCTIONS, UFUNC_METHODS
from .tree import place_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.MatMult: "matrix_multiply",
    ast.Pow: "power",
    ast.LShift: "shift",
}
# Most of a tree is these, or the numbers of lines and columns.
LEAVES = (int, ast.Constant, ast.Name, ast.expr_context)
# An annotation may be read as text, and a pattern takes only a literal.
UNTOUCHED_FIELDS = ("annotation", "returns", "pattern")


def rewrite(tree: ast.AST) -> None:
    # A stack, since a long sum is a tree too deep to recurse into.
    pending = [tree]
    while pending:
        node = pending.pop()
        for name, field in vars(node).items():
            if isinstance(field, list):
                for index, child in enumerate(field):
                    if has_children(child):
                        field[index] = rewritten(child)
                        pending.append(field[index])
            elif has_children(field) and name not in UNTOUCHED_FIELDS:
                setattr(node, name, rewritten(field))
                pending.append(getattr(node, name))


def has_children(field: object) -> bool:
    return not isinstance(field, LEAVES) and isinstance(field, ast.AST)


def rewritten(node: Any) -> Any:
    if isinstance(node, ast.BinOp) and may_wrap(node.op, node.left, node.right):
        return call(OPERATORS[type(node.op)], node, node.left, node.right)
    if isinstance(node, ast.AugAssign) and may_wrap(node.op, node.value):
        return rewritten_update(node)
    if isinstance(node, ast.Call) and not is_ours(node.func):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if name in FUNCTIONS or name in UFUNC_METHODS:
            node.func = call("function", node, node.func)
    return node


def rewritten_update(node: ast.AugAssign) -> ast.stmt:
    target, place = node.target, place_of(node)
    if isinstance(target, ast.Name):
        current = ast.Name(target.id, ast.Load(), **place)
        updated = call(f"{OPERATORS[type(node.op)]}_in_place", node, current, node.value)
        return ast.Assign([target], updated, **place)
    if isinstance(target, ast.Subscript):
        target.value = call("items_of", node, target.value)
    return node


def may_wrap(operator: ast.operator, *operands: ast.expr) -> bool:
    """An operation on a float or a text gives no integer, and one on two literals no array."""
    constants = [operand.value for operand in operands if isinstance(operand, ast.Constant)]
    return (
        type(operator) in OPERATORS
        and len(constants) < 2
        and all(isinstance(constant, int) for constant in constants)
        and not any(isinstance(operand, ast.JoinedStr) for operand in operands)
    )


def is_ours(function: ast.expr) -> bool:
    return getattr(getattr(function, "value", None), "id", None) == HOOK


def call(name: str, node: ast.AST, *arguments: ast.expr) -> ast.Call:
    place = place_of(node)
    function = ast.Attribute(ast.Name(HOOK, ast.Load(), **place), name, ast.Load(), **place)
    return ast.Call(function, list(arguments), [], **place)
