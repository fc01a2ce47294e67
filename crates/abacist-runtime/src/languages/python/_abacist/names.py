"""Finds the global names that a program uses and never binds, by CPython's own scope rules."""

from __future__ import annotations

import _symtable as table  # type: ignore[import-not-found]
import builtins

MODULE_NAMES = {"__annotations__", "__builtins__", "__file__", "__conditional_annotations__"}
GLOBAL = (table.GLOBAL_IMPLICIT, table.GLOBAL_EXPLICIT)


class Names:
    def __init__(self, source: str, filename: str) -> None:
        self.bound: set[str] = set()
        self.used: set[str] = set()
        self.everywhere: set[str] = set()
        top = table.symtable(source, filename, "exec")
        scopes = [top]
        for scope in scopes:
            scopes.extend(scope.children)
            for name, flags in scope.symbols.items():
                self.note(name, flags, is_top=scope is top)

    def note(self, name: str, flags: int, *, is_top: bool) -> None:
        reach = (flags >> table.SCOPE_OFF) & table.SCOPE_MASK
        is_bound = flags & table.DEF_BOUND
        if is_bound:
            self.everywhere.add(name)
        if is_top or reach in GLOBAL:
            # A `:=` in a top-level comprehension shows only as a declaration.
            if is_bound or reach == table.GLOBAL_EXPLICIT:
                self.bound.add(name)
            if flags & table.USE:
                self.used.add(name)

    def free(self) -> set[str]:
        """Built-in names, and undefined ones."""
        return self.used - self.bound

    def undefined(self) -> set[str]:
        known = vars(builtins)
        return {name for name in self.free() if name not in known and name not in MODULE_NAMES}
