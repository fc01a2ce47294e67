"""The part of the strict policy's check that reads what a call or a loop would do."""

from __future__ import annotations

import _ast as ast

from .policy import ABSURD_COUNT, ALLOCATORS, PROCESS_STARTERS, WRITERS
from .tree import walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator
    from typing import Any

OWN_FOLDERS = ("/tmp/", "/scratch/", "/dev/")
HTTP_METHODS = ("delete", "get", "head", "patch", "post", "put")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def findings_in(node: Any, allowed: Collection[str]) -> Iterator[tuple[str, object]]:
    """Each rule that a call, a `while` or a product breaks, with its subject."""
    if isinstance(node, ast.While):
        if is_endless(node):
            yield "endless_loop", ""
    elif isinstance(node, ast.BinOp):
        if is_repetition(node) and (count := constant(node.right)) >= ABSURD_COUNT:
            yield "allocation", count
    else:
        yield from findings_in_call(node, allowed)


def findings_in_call(call: Any, allowed: Collection[str]) -> Iterator[tuple[str, object]]:
    name = name_of(call.func)
    owner = name_of(getattr(call.func, "value", None))
    first = call.args[0] if call.args else None
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    text = text_of(first) or ""
    is_a_reader = name.startswith("read_") or name in ("loadtxt", "urlopen", "urlretrieve")
    is_a_request = owner == "requests" and name in HTTP_METHODS
    if (is_a_reader or is_a_request) and text.startswith(("ftp://", "http://", "https://")):
        yield "network", text
    starts_a_process = owner == "os" and name.startswith(PROCESS_STARTERS)
    if starts_a_process and "subprocess" not in allowed:
        yield "subprocess", f"os.{name}"
    elif (starts_a_process or constant(keywords.get("shell"))) and is_built(first):
        yield "unquoted", "a value that has not been through shlex.quote"
    mode = text_of(call.args[1] if len(call.args) > 1 else keywords.get("mode")) or ""
    if name in ("write_text", "write_bytes"):
        path = getattr(call.func, "value", None)
        text = text_of(next(iter(getattr(path, "args", ())), None)) or ""
    if (name in WRITERS or (name == "open" and mode.strip("rbt"))) and is_outside(text):
        yield "write", text
    is_listed_range = name == "list" and name_of(getattr(first, "func", None)) == "range"
    if first and (name in ALLOCATORS or is_listed_range):
        sizes = getattr(first, "args", None) or [first]
        if (count := max(map(constant, sizes))) >= ABSURD_COUNT:
            yield "allocation", count


def name_of(node: object) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def text_of(node: object) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def is_outside(path: str) -> bool:
    return (path.startswith("/") and not path.startswith(OWN_FOLDERS)) or ".." in path.split("/")


def is_built(command: ast.AST | None) -> bool:
    if not isinstance(command, (ast.JoinedStr, ast.BinOp)):
        return False
    return not any(name_of(part) == "quote" for part in walk(command))


def is_repetition(product: ast.BinOp) -> bool:
    is_sequence = isinstance(product.left, ast.List) or text_of(product.left) is not None
    return is_sequence and isinstance(product.op, ast.Mult)


def constant(node: Any) -> float:
    """The size that a number, a sum of such or a shape spells out, and else 0."""
    if isinstance(node, ast.Constant):
        return float(min(node.value, 1e300)) if isinstance(node.value, (int, float)) else 0
    if isinstance(node, ast.Tuple):
        count = 1.0
        for side in node.elts:
            count *= constant(side)
        return count
    if not isinstance(node, ast.BinOp):
        return 0
    left, right = constant(node.left), constant(node.right)
    if isinstance(node.op, ast.Pow):
        return float(min(left, 1e10) ** min(right, 30))
    if isinstance(node.op, ast.LShift):
        return float(left * 2 ** min(right, 99))
    return {ast.Mult: left * right, ast.Add: left + right}.get(type(node.op), 0)


def is_endless(loop: ast.While) -> bool:
    if not (isinstance(loop.test, ast.Constant) and loop.test.value):
        return False
    exits = (ast.Return, ast.Raise, ast.Yield, ast.YieldFrom)
    return not any(
        isinstance(node, exits) or name_of(node) in ("exit", "quit", "input", "next")
        for node in walk(loop, FUNCTIONS)
    ) and not any(isinstance(node, ast.Break) for node in walk(loop, (ast.For, ast.While)))
