"""Checks a program, runs it as a script, and takes its value."""

from __future__ import annotations

import ast
import builtins
import sys

from . import channel
from .check import check
from .encode import NotAValueError, encode
from .errors import FILENAME, RejectedError, describe, source_lines
from .names import Names
from .policy import EFFECT_METHODS, IMPLIED_IMPORTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The built-in name through which a rewritten program reports to its `Program`.
HOOK = "__abacist__"
MOST_CAUGHT = 20


def run(request: channel.Request) -> tuple[dict[str, object], int]:
    """The report for the host, and the exit code."""
    program = Program(request)
    report: dict[str, object] = {"warnings": program.warnings, "caught": program.caught}
    try:
        report["value"] = program.evaluate()
    except BaseException as error:
        report["error"] = describe(error, request.source)
        code = error.code if isinstance(error, SystemExit) else 1
        return report, (code & 0xFF or 1) if isinstance(code, int) else 1
    return report, 0


class Program:
    def __init__(self, request: channel.Request) -> None:
        self.request = request
        self.warnings: list[str] = []
        self.caught: list[dict[str, object]] = []
        self.solved: list[object] = []
        self.last_expression: object = None
        # A real `__main__`, so that pickle, dataclasses and multiprocessing find its contents.
        module = type(sys)("__main__")
        self.globals = vars(module)
        self.globals.update(__builtins__=builtins, __file__="program.py")
        self.globals.update({name: host_function(name) for name in request.functions})
        sys.modules["__main__"] = module
        sys.argv = ["program.py", *request.args]
        setattr(builtins, HOOK, self)

    def evaluate(self) -> object:
        """The encoded value. With `None`, the host reads what was printed."""
        code = compile(self.prepare(), FILENAME, "exec", dont_inherit=True)
        try:
            exec(code, self.globals)
            self.call_solution()
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
        for what, value in (("`answer`", self.answer()), ("`solution()`", self.solution())):
            if value is not None:
                return self.encoded(what, value)
        try:
            return None if self.last_expression is None else encode(self.last_expression)
        except NotAValueError:
            return None

    def prepare(self) -> ast.Module:
        source = self.request.source.removeprefix("\ufeff")
        if "\0" in source:
            raise RejectedError("syntax", "SyntaxError", "the program holds a null byte")
        tree = ast.parse(source, FILENAME)
        names = Names(source)
        implied = sorted(names.undefined() & IMPLIED_IMPORTS.keys() - self.globals.keys())
        if self.request.strict:
            check(tree, names, [*implied, *self.request.functions], self.request.allow_imports)
        for name in implied:
            exec(IMPLIED_IMPORTS[name], self.globals)
            self.warnings.append(f"the program lacks `{IMPLIED_IMPORTS[name]}`, which was supplied")
        if "solution" in names.used or (self.request.answering and "except" in source):
            Reporting(watch_handlers=self.request.answering).visit(tree)
        if tree.body and isinstance(last := tree.body[-1], ast.Expr) and is_value(last, source):
            last.value = call_hook("keep_last", last, last.value)
        return tree

    def answer(self) -> object:
        answer = self.globals.get("answer")
        return None if isinstance(answer, type(run)) else answer

    def solution(self) -> object:
        return self.solved[-1] if self.solved else None

    def call_solution(self) -> None:
        """Call it only if the program has not: nothing that it does should happen twice."""
        solution = self.globals.get("solution")
        if self.answer() is None and not self.solved and takes_nothing(solution):
            self.solved.append(self.globals["solution"]())

    def encoded(self, what: str, value: object) -> object:
        if isinstance(value, BaseException):
            raise value
        try:
            return encode(value)
        except NotAValueError as why:
            message = f"{what} gives {why}: a number, text, date, list, dict or table is needed"
            raise RejectedError("runtime", "InvalidValue", message) from None

    def keep_last(self, value: object) -> None:
        self.last_expression = value

    def keep_solution(self, value: object) -> object:
        self.solved.append(value)
        return value

    def keep_caught(self) -> None:
        error = sys.exc_info()[1]
        if error is not None and len(self.caught) < MOST_CAUGHT:
            self.caught.append(describe(error, self.request.source))


class Reporting(ast.NodeTransformer):
    """Has the program report what its own call of `solution()` gave, and the errors it binds."""

    def __init__(self, *, watch_handlers: bool) -> None:
        self.watch_handlers = watch_handlers

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        is_solution = isinstance(node.func, ast.Name) and node.func.id == "solution"
        if is_solution and not node.args and not node.keywords:
            return call_hook("keep_solution", node, node)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        if self.watch_handlers and node.name:
            node.body.insert(0, ast.copy_location(ast.Expr(call_hook("keep_caught", node)), node))
        return node


def call_hook(method: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    hook = ast.copy_location(ast.Name(HOOK, ast.Load()), place)
    function = ast.copy_location(ast.Attribute(hook, method, ast.Load()), place)
    return ast.copy_location(ast.Call(function, list(arguments), []), place)


def is_value(statement: ast.Expr, source: str) -> bool:
    """Whether a last expression is meant as the result, and not as an effect or a remark."""
    value = statement.value
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
        # On text, `title` is an ordinary method.
        is_text_title = value.func.attr == "title" and not value.args
        return is_text_title or value.func.attr not in EFFECT_METHODS
    if isinstance(value, ast.Constant) and isinstance(value.value, str):
        return not source_lines(source)[value.lineno - 1].startswith(('"""', "'''"))
    return True


def takes_nothing(function: Any) -> bool:
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    return code is not None and code.co_argcount <= len(
        getattr(function, "__defaults__", None) or ()
    )


def host_function(name: str) -> Callable[..., object]:
    def call(*arguments: object) -> object:
        with channel.CALLING:
            channel.send("call", {"name": name, "arguments": [encode(item) for item in arguments]})
            reply = channel.receive()
        if "raised" in reply:
            raise RuntimeError(reply["raised"])
        return reply["returned"]

    return call
