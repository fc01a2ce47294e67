"""Finds the global names that a program uses and never binds, by CPython's own scope rules."""

from __future__ import annotations

import builtins
import symtable

from .errors import FILENAME

MODULE_NAMES = {"__annotations__", "__builtins__", "__file__", "__conditional_annotations__"}


class Names:
    def __init__(self, source: str) -> None:
        self.bound: set[str] = set()
        self.used: set[str] = set()
        self.everywhere: set[str] = set()
        top = symtable.symtable(source, FILENAME, "exec")
        scopes = [top]
        for scope in scopes:
            scopes.extend(scope.get_children())
            for symbol in scope.get_symbols():
                self.note(symbol, is_top=scope is top)

    def note(self, symbol: symtable.Symbol, *, is_top: bool) -> None:
        name = symbol.get_name()
        is_bound = symbol.is_assigned() or symbol.is_imported() or symbol.is_parameter()
        if is_bound:
            self.everywhere.add(name)
        if is_top or symbol.is_global():
            # A `:=` in a top-level comprehension shows only as a declaration.
            if is_bound or symbol.is_declared_global():
                self.bound.add(name)
            if symbol.is_referenced():
                self.used.add(name)

    def free(self) -> set[str]:
        """Built-in names, and undefined ones."""
        return self.used - self.bound

    def undefined(self) -> set[str]:
        return self.free() - vars(builtins).keys() - MODULE_NAMES
