"""What came of a question or a program."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ._errors import Error
from ._values import decoded


class Result:
    """`record` is the server's whole reply, and `artifacts` the files that the program left."""

    def __init__(self, record: dict[str, Any], artifacts: dict[str, bytes]) -> None:
        program = record.get("program") or {}
        self.record = record
        self.artifacts = artifacts
        self.id: str = record["id"]
        self.status: str = record["status"]
        self.program: str | None = program.get("source")
        self.language: str | None = program.get("language")
        # What a given program printed.
        self.stdout: str = record.get("stdout", "")
        self.stderr: str = record.get("stderr", "")
        self.confident: bool = record.get("confident", False)
        self.confidence_reason: str | None = record.get("confidence_reason")
        self.assumptions: list[str] = record.get("assumptions", [])
        # Where in the documents its tables and figures stand.
        self.citations: list[dict[str, Any]] = record.get("citations", [])
        # What abacist asks back. The reply is the next question of `client.session(session)`.
        self.asks: str | None = record.get("asks")
        self.session: str | None = record.get("session")
        self.warnings: list[str] = record.get("warnings", [])

    @cached_property
    def value(self) -> Any:
        """`None` if the program gave none, as when it only left files."""
        check(self)
        return self.record["result"] and decoded(self.record["result"])

    @property
    def text(self) -> str:
        """The value as the command line prints it."""
        check(self)
        return str(self.record["result"]["text"]) if self.record["result"] else ""

    def __repr__(self) -> str:
        text = repr((self.record["result"] or {}).get("text"))
        return f"<abacist.Result {self.status}: {text[:200]}{'…' * (len(text) > 200)}>"


class NoAnswer(Error):  # noqa: N818 - an abstention is no error.
    """The program failed, the attempts ran out, or the run abstained. `result` has the details."""

    def __init__(self, result: Result) -> None:
        error = result.record.get("error") or {}
        message = error.get("message") or f"the run {result.status}"
        if error.get("name"):
            message = f"{error['name']}: {message}"
        if error.get("line"):
            message = f"line {error['line']}: {message}"
        super().__init__(error.get("kind") or result.status, message, error.get("hint"))
        self.result = result
        # Pickle makes it anew from these.
        self.args = (result,)


def check(result: Result) -> None:
    if result.status not in ("ok", "answered"):
        raise NoAnswer(result)
