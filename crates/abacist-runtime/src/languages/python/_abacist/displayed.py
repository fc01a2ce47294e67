"""Remembers the tables and arrays that a program turns into text.

pandas and NumPy leave rows out of a long one. If that text ends up as the program's value, the host
takes the table itself in its place, or else puts the rows back.
"""

from __future__ import annotations

import builtins
import sys

from .channel import warn
from .encode import NotAValueError, encode, is_a
from .patching import PATCHER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_KEPT = 20
# For all of them together, so that the report fits the channel.
MOST_CELLS = 200_000
UNABRIDGED = ("max_rows", "max_columns", "max_colwidth", "max_seq_items")
PRINT = builtins.print


class Displayed:
    def __init__(self) -> None:
        # By its text, a copy of each object as it was then. The newest is last.
        self.texts: dict[str, Any] = {}
        self.is_watching = False
        self.has_patched_pandas = False

    def clear(self) -> None:
        self.texts.clear()
        self.is_watching = False

    def watch(self, source: str) -> None:
        if "print" not in source:
            return
        self.is_watching = True
        PATCHER.add("pandas", self.watch_pandas, "display")
        PATCHER.add("numpy", lambda _: setattr(builtins, "print", print_and_keep), "display")

    def watch_pandas(self, pandas: Any) -> None:
        if not self.has_patched_pandas:
            self.has_patched_pandas = True
            for kind in (pandas.DataFrame, pandas.Series, pandas.Index):
                kind.__repr__ = keeping(kind.__repr__)

    def keep(self, text: str, shown: Any) -> None:
        self.texts.pop(text, None)
        is_too_large = shown.size > MOST_CELLS
        self.texts[text] = None if is_too_large else shown.copy()
        if len(self.texts) > MOST_KEPT:
            del self.texts[next(iter(self.texts))]

    def report(self, value: object, *, is_answering: bool) -> list[dict[str, object]]:
        """`value` is the program's own, encoded. Only text can have one of these in it.

        An answer that holds one which is too long to send is refused. Any other program may only
        have printed it for a look, and gets a warning.
        """
        self.is_watching = False
        if value is not None and not (isinstance(value, dict) and "text" in value):
            return []
        reports: list[dict[str, object]] = []
        room = MOST_CELLS
        for text, shown in reversed(self.texts.items()):
            # In a narrow column pandas has room for only two dots.
            is_abridged = ".." in text
            report: dict[str, object] = {"text": text, "in_full": None if is_abridged else text}
            if shown is not None and shown.size <= room:
                room -= shown.size
                report["in_full"] = in_full(shown) if is_abridged else text
                # Only the last can be all that was printed.
                report["value"] = None if reports else encoded(shown)
            elif is_abridged and not is_answering:
                warn("a table or an array is printed with rows left out, since it is very long")
                continue
            reports.append(report)
        return reports


DISPLAYED = Displayed()


def keeping(display: Any) -> Any:
    def display_and_keep(shown: Any) -> str:
        text: str = display(shown)
        if DISPLAYED.is_watching:
            DISPLAYED.keep(text, shown)
        return text

    return display_and_keep


def print_and_keep(*items: Any, **options: Any) -> None:
    """An array's own way of turning into text cannot be replaced, as a DataFrame's can."""
    PRINT(*items, **options)
    for item in items if DISPLAYED.is_watching else ():
        is_an_array = is_a(item, "numpy", "ndarray") and item.ndim > 0
        if is_an_array or is_a(item, "pandas.api.extensions", "ExtensionArray"):
            DISPLAYED.keep(str(item), item)


def in_full(shown: Any) -> str:
    with sys.modules["numpy"].printoptions(threshold=sys.maxsize):
        if "pandas" not in sys.modules:
            return str(shown)
        options = [part for name in UNABRIDGED for part in (f"display.{name}", None)]
        with sys.modules["pandas"].option_context(*options, "display.expand_frame_repr", False):
            return str(shown)


def encoded(shown: Any) -> object:
    try:
        return encode(shown)
    except NotAValueError:
        return None
