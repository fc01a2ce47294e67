"""This process's side of a running program: its variables, its functions and its output."""

from __future__ import annotations

import builtins
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any, Literal, TypeAlias

from ._errors import Error, error_of
from ._http import Http
from ._tagged import from_json, is_a, to_json
from ._threads import AWAITER, Overdue, await_within, call_within

Tools: TypeAlias = Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]]

# A larger DataFrame travels as a file, since a request's size is limited.
MOST_CELLS = 100_000


class Output(str):
    """Whole lines of a program's output, or the last part of it."""

    stream: Literal["stdout", "stderr"]


def split_variables(
    variables: Mapping[str, Any], language: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that go in the request, as tagged JSON, and the tables that go as files."""
    tagged, tables = {}, {}
    for name, value in variables.items():
        if is_a(value, "pandas", "DataFrame"):
            # A table's name is in lower case.
            is_large = value.size > MOST_CELLS and name == name.lower()
            is_a_file = is_large or language not in ("python", "javascript")
        else:
            is_a_file = hasattr(value, "__arrow_c_stream__") and not is_a(value, "pandas", "Series")
        if is_a_file:
            tables[name] = value
            continue
        try:
            tagged[name] = to_json(value)
        except (TypeError, ValueError) as why:
            raise Error("usage", f"the variable {name!r}: {why}") from None
    return tagged, tables


def by_name(tools: Tools) -> dict[str, Callable[..., Any]]:
    if isinstance(tools, Mapping):
        named = dict(tools)
    else:
        named = {getattr(tool, "__name__", ""): tool for tool in tools}
    for name, tool in named.items():
        if not callable(tool):
            raise Error("usage", f"the tool {name!r} is no function")
    return named


def described(error: Exception) -> dict[str, str]:
    kinds = type(error).__mro__
    base = next(kind for kind in kinds if getattr(builtins, kind.__name__, None) is kind)
    # A KeyError adds its own quotes.
    has_a_key = isinstance(error, KeyError) and len(error.args) == 1
    message = str(error.args[0] if has_a_key else error)[:10_000].encode(errors="replace").decode()
    return {"name": type(error).__name__, "base": base.__name__, "message": message}


class Caller:
    def __init__(self, tools: Tools, on_output: Callable[[Output], object] | None) -> None:
        self.tools = by_name(tools)
        self.on_output = on_output
        self.last_error: Exception | None = None

    def run(self, http: Http, body: dict[str, Any]) -> dict[str, Any]:
        """Runs a program, serves it until it ends, and gives its record."""
        request = json.dumps(body | {"stream": True, "functions": list(self.tools)}).encode()
        record = None
        with closing(http.events("/v1/exec", request)) as events:
            for name, data in events:
                if name == "call":
                    self.reply(http, data)
                elif name in ("stdout", "stderr"):
                    self.show(name, data["text"])
                elif name == "result":
                    record = data
                elif name == "error":
                    raise error_of(data)
        if record is None:
            raise Error("connection", f"{http.url} hung up before the program had ended")
        return record

    def show(self, stream: Any, text: str) -> None:
        on_output, output = self.on_output, Output(text)
        output.stream = stream
        if on_output is None:
            return

        async def in_a_loop() -> None:
            if inspect.isawaitable(shown := on_output(output)):
                await shown

        if AWAITER.get() or inspect.iscoroutinefunction(on_output):
            await_within(in_a_loop, None)
        else:
            on_output(output)

    def reply(self, http: Http, call: dict[str, Any]) -> None:
        try:
            self.send_reply(http, call, self.outcome_of(call))
        except Overdue:
            # The server keeps the same limit, and tells the program.
            return

    def outcome_of(self, call: dict[str, Any]) -> dict[str, Any]:
        try:
            returned = self.call(call)
        except Exception as error:
            self.last_error = error
            return {"raised": described(error)}
        try:
            return {"returned": to_json(returned)}
        except (TypeError, ValueError) as why:
            return {"raised": described(TypeError(f"what {call['name']}() returned: {why}"))}

    def call(self, call: dict[str, Any]) -> Any:
        tool, seconds = self.tools[call["name"]], call["timeout_ms"] / 1000
        args, kwargs = from_json(call["args"]), from_json(call["kwargs"])
        if inspect.iscoroutinefunction(tool):
            return await_within(lambda: tool(*args, **kwargs), seconds)
        returned = call_within(lambda: tool(*args, **kwargs), seconds)
        return (
            await_within(lambda: returned, seconds) if inspect.isawaitable(returned) else returned
        )

    def send_reply(self, http: Http, call: dict[str, Any], outcome: dict[str, Any]) -> None:
        try:
            http.send("POST", f"/v1/calls/{call['id']}", json.dumps(outcome).encode())
        except Error as error:
            if error.kind in ("too_large", "usage") and "returned" in outcome:
                why = TypeError(f"what {call['name']}() returned cannot be sent: {error.message}")
                self.send_reply(http, call, {"raised": described(why)})
            elif error.kind != "not_found":
                # Otherwise the program no longer waits, and its result says why.
                raise
