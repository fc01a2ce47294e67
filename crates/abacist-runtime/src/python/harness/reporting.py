"""Has a program report what its own call of `solution()` gave, and the errors that it binds."""

from __future__ import annotations

import ast

from .program import call_hook, is_call_of


class Reporting(ast.NodeTransformer):
    def __init__(self, *, watch_handlers: bool) -> None:
        self.watch_handlers = watch_handlers

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if not is_call_of(node, "solution"):
            return node
        has_arguments = node.args or node.keywords
        return call_hook("note_solution_call" if has_arguments else "keep_solution", node, node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        if self.watch_handlers and node.name:
            node.body.insert(0, ast.copy_location(ast.Expr(call_hook("keep_caught", node)), node))
        return node
