"""The strict policy's check. It gives the model quick, precise feedback, and guards nothing."""

from __future__ import annotations

import _ast as ast

from .channel import Finding, Request, note
from .conduct import findings_in
from .errors import RejectedError, not_installed
from .policy import BLOCKED_BUILTINS, BLOCKED_IMPORTS, HARMLESS_PARTS, NETWORK_MODULES
from .tree import walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from .names import Names


def check(tree: ast.Module, names: Names, given: Collection[str], request: Request) -> None:
    """`given` are names that the harness supplies."""
    allowed = HARMLESS_PARTS.union(request.allow_imports)
    undefined = names.undefined().difference(given)
    blocked = names.free() & BLOCKED_BUILTINS
    uses: list[ast.Name] = []
    findings: list[Finding] = []
    for node in walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            uses.append(node)
        elif isinstance(node, (ast.Call, ast.While, ast.BinOp)):
            findings += [(*found, node.lineno) for found in findings_in(node, allowed)]
        elif isinstance(node, ast.Import):
            for alias in node.names:
                findings += check_import(alias.name, allowed, node.lineno)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            for alias in node.names:
                if f"{module}.{alias.name}" not in allowed:
                    findings += check_import(module, allowed, node.lineno)
                # A module that is blocked must not be loaded to list its names.
                if alias.name == "*":
                    undefined -= undefined if findings else star_names(module, undefined)
    uses.sort(key=lambda use: (use.lineno, use.col_offset))
    findings = [found for found in findings if found[0] not in request.lifted]
    note(findings + [("eval", use.id, use.lineno) for use in uses if use.id in blocked])
    if missing := [use for use in uses if use.id in undefined]:
        raise undefined_name(missing[0], names)


def check_import(module: str, allowed: Collection[str], line: int) -> list[Finding]:
    parts = module.split(".")
    if any(".".join(parts[:end]) in allowed for end in range(1, len(parts) + 1)):
        return []
    if parts[0] and parts[0] not in BLOCKED_IMPORTS and parts[0] not in NETWORK_MODULES:
        return []
    from importlib.util import find_spec

    # The setting would not help with a module that is not there.
    if not parts[0] or find_spec(parts[0]) is None:
        raise RejectedError("runtime", "ModuleNotFoundError", not_installed(module), line)
    return [("network" if parts[0] in NETWORK_MODULES else "import", module, line)]


def star_names(module: str, wanted: set[str]) -> set[str]:
    try:
        return set(dir(__import__(module, fromlist=["*"])))
    except ImportError:
        # Running the program reports this better.
        return wanted


def undefined_name(use: ast.Name, names: Names) -> RejectedError:
    from difflib import get_close_matches

    message = f"name '{use.id}' is not defined"
    if likely := get_close_matches(use.id, names.everywhere - {use.id}, n=1, cutoff=0.8):
        message += f". Did you mean '{likely[0]}'?"
    return RejectedError("runtime", "NameError", message, use.lineno)
