"""Decides which programs are kept from wrapping an integer, and turns the checks on for them.

Python's own integers never wrap, but NumPy's and pandas' do, in silence. `overflow_numpy` computes
a result again with Python's integers wherever it may have wrapped. `overflow_pandas` routes pandas'
methods through that, and `overflow_syntax` the program's own operators and calls, since the methods
of an array cannot be replaced.
"""

from __future__ import annotations

import builtins
import sys

from .patching import PATCHER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from .channel import Request

# The built-in name through which a rewritten program reaches `overflow_numpy`.
HOOK = "__checked__"
LIBRARIES = ("numpy", "np.", "pandas", "pd.", "scipy")


class Checks:
    def __init__(self) -> None:
        self.are_on = False
        self.is_in_a_session = False
        self.is_answering = False
        self.source = ""

    def reset(self, *, is_in_a_session: bool) -> None:
        self.are_on, self.is_in_a_session = False, is_in_a_session
        if is_in_a_session:
            # A function from an earlier turn may have been rewritten.
            self.install_hook()

    def decide(self, request: Request) -> None:
        """A program that answers a question is checked, and so is any that has a user's tables."""
        self.is_answering, self.source = request.answering, request.source
        has_tables = (
            bool(request.tables)
            or "query" in request.functions
            or any(kind == "table" for _, kind, _ in request.values)
            or (self.is_in_a_session and "pandas" in sys.modules)
        )
        uses_numpy = "numpy" in sys.modules or any(name in self.source for name in LIBRARIES)
        self.are_on = has_tables or (request.answering and uses_numpy)

    def add_to(self, tree: Any) -> None:
        from .overflow_syntax import rewrite

        self.install_hook()
        rewrite(tree)
        PATCHER.add("numpy", check_numpy, "overflow")
        PATCHER.add("pandas", check_pandas, "overflow")

    def install_hook(self) -> None:
        from . import overflow_numpy

        setattr(builtins, HOOK, overflow_numpy)

    def names_type(self, dtype: Any) -> bool:
        """Whether the program chose this narrow or unsigned type itself, as a hash does."""
        source = self.source.lower().replace("hash_pandas_object", "uint64")
        return str(dtype).lower() != "int64" and str(dtype).lower() in source


CHECKS = Checks()


def check_numpy(numpy: ModuleType) -> None:
    from .overflow_numpy import ScalarOverflow

    numpy.seterrcall(ScalarOverflow())
    numpy.seterr(over="log")


def check_pandas(pandas: ModuleType) -> None:
    from .overflow_pandas import patch

    patch(pandas)
