"""Tells the host while a slow library loads, since a default time limit does not count that."""

from __future__ import annotations

import os

from . import channel

SLOW_LIBRARIES = frozenset(
    """
    jinja2 matplotlib numpy openpyxl pandas pint pyarrow requests scipy seaborn sklearn statsmodels
    sympy
    """.split()
)


class Loading:
    """A context for the loading of one module. Those that it imports count as part of it."""

    def __init__(self) -> None:
        self.depth = 0
        # Only the program's own process may use the channel: not the fork server, and no child.
        self.reporting_process: int | None = None

    def start_reporting(self) -> None:
        self.reporting_process = os.getpid()

    def is_to_report(self, module: str) -> bool:
        return self.depth == 0 and module.partition(".")[0] in SLOW_LIBRARIES

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth == 1:
            self.report(is_loading=True)

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.report(is_loading=False)

    def report(self, *, is_loading: bool) -> None:
        if self.reporting_process == os.getpid():
            with channel.CALLING:
                channel.send(channel.encode("loading", is_loading))


LOADING = Loading()
