"""What the frameworks' adapters share: a session whose turns run as a notebook's cells do."""

from __future__ import annotations

import atexit
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ._client import Client, shared
from ._errors import Error
from ._result import NoAnswer, Result
from ._tagged import from_json

# The function with which a program gives its final answer. An exit with status 0 ends a turn well.
FINISHER = """def {name}(*args, **kwargs):
    _finish(*args, **kwargs)
    raise SystemExit
"""


@dataclass
class Cell:
    # That of its last expression: itself if it is of a plain type, and otherwise its `repr`.
    value: Any
    # Its standard output, and then its standard error.
    printed: str
    is_final: bool = False


def value_of(result: Result) -> Any:
    forms = result.value or {}
    with suppress(Exception):
        return from_json(json.loads(forms["tagged"]))
    return forms.get("text")


def explanation(failure: NoAnswer) -> str:
    """The error with its trace, for a model that is to mend its program."""
    error = failure.result.record.get("error") or {}
    return "\n".join(filter(None, [failure.message, error.get("trace")]))


class Notebook:
    """Its session is deleted when it is closed, or this process ends."""

    def __init__(self, client: Client | None, fields: dict[str, Any]) -> None:
        self.session = (client or shared).session()
        self.fields = fields
        self.files = fields.pop("files", ())
        self.finishers: set[str] = set()
        self.is_open = False

    def exec(self, code: str, **arguments: Any) -> Result:
        if not self.is_open:
            self.is_open = True
            atexit.register(self.close)
        result = self.session.exec(code, files=self.files, **self.fields | arguments)
        # The session has them now.
        self.files = ()
        return result

    def run(
        self,
        code: str,
        tools: Mapping[str, Callable[..., Any]],
        variables: Mapping[str, Any],
        finisher: tuple[str, Callable[..., Any]] | None = None,
    ) -> Cell:
        """`finisher` names a function that ends the cell, whose result is then the cell's value."""
        final: list[Any] = []
        if finisher:
            name, finish = finisher
            if name not in self.finishers:
                # The variables come too, so that the sandbox starts with the libraries they need.
                self.exec(FINISHER.format(name=name), variables=variables, style="cell")
                self.finishers.add(name)
            tools = {
                **tools,
                "_finish": lambda *args, **named: final.append(finish(*args, **named)),
            }
        result = self.exec(code, tools=tools, variables=variables, style="cell")
        return Cell(
            final[0] if final else value_of(result), result.stdout + result.stderr, bool(final)
        )

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.finishers.clear()
            atexit.unregister(self.close)
            # It does not exist if no turn has ended well.
            with suppress(Error):
                self.session.delete()
