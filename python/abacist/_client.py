"""Clients and their sessions."""

from __future__ import annotations

import json
import os
import secrets
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeAlias
from urllib.parse import quote

from ._caller import Caller, Output, Tools, split_variables
from ._errors import Error
from ._http import Http
from ._inputs import Files, NamedFiles, Variable, named_files, uploaded
from ._private import Private
from ._result import NoAnswer, Result, check

ValueType: TypeAlias = Literal[
    "integer", "number", "decimal", "boolean", "text", "date", "list", "table", "json", "expression"
]


class Runner(ABC):
    def ask(
        self,
        question: str,
        *,
        files: Files = (),
        type: ValueType | None = None,
        language: str | None = None,
        model: str | None = None,
        samples: int | None = None,
        glossary: str | None = None,
        report: str | os.PathLike[str] | None = None,
        **fields: Any,
    ) -> Result:
        """Have a model write a program, and run it. Raises `NoAnswer` if it gives no answer.

        `files` is a path, a folder, a pattern or a DataFrame, a list of them, or a dict of them by
        name. `glossary` is text that explains the data's terms. `report` is where to write an HTML
        report. `fields` are any others of `POST /v1/ask`.
        """
        fields |= {"type": type, "language": language, "model": model, "samples": samples}
        fields |= {"question": question, "glossary": glossary, "report": report}
        return self._run("ask", named_files(files), fields, None)

    def exec(
        self,
        source: str,
        *,
        files: Files = (),
        type: ValueType | None = None,
        language: str = "python",
        variables: Mapping[str, Any] | None = None,
        tools: Tools = (),
        on_output: Callable[[Output], object] | None = None,
        report: str | os.PathLike[str] | None = None,
        **fields: Any,
    ) -> Result:
        """Run a program in the sandbox. Raises `NoAnswer` if it fails.

        The program finds `variables` by their names, and can call `tools`, which are functions of
        this process. `on_output` is given its output as it is printed. `files` and `report` are as
        for `ask`. `fields` are any others of `POST /v1/exec`.
        """
        fields |= {"source": source, "type": type, "language": language, "report": report}
        named = named_files(files)
        if variables:
            fields["variables"], tables = split_variables(variables, language)
            is_a_turn = isinstance(self, Session) or "session" in fields
            named += [(name, Variable(one) if is_a_turn else one) for name, one in tables.items()]
        caller = Caller(tools, on_output) if tools or on_output else None
        try:
            return self._run("exec", named, fields, caller)
        except NoAnswer as failure:
            raised = caller.last_error if caller else None
            name = (failure.result.record.get("error") or {}).get("name")
            if raised is not None and name == raised.__class__.__name__:
                failure.__cause__ = raised
            raise

    @abstractmethod
    def _run(
        self, route: str, files: NamedFiles, fields: dict[str, Any], caller: Caller | None
    ) -> Result: ...


class Client(Runner):
    """A client of the server at `url`. `timeout` is the most seconds to wait for a reply."""

    _server: Http | Private

    def __init__(self, url: str, token: str | None = None, *, timeout: float | None = None) -> None:
        self._server = Http(url, token, timeout)

    def session(self, name: str | None = None) -> Session:
        """The session of that name, or a new one. Its first turn makes it."""
        return Session(self, f"s{secrets.token_hex(8)}" if name is None else name)

    def add_to_glossary(self, text: str, *, files: Files = (), db: str | None = None) -> str:
        """Keep a term, a unit, a code or a rule with `db`, or with files of the shape of `files`.

        The model is shown it whenever such data is attached. Gives the entry's id.
        """
        http = self._http()
        with uploaded(http, named_files(files)) as uploads:
            body = json.dumps({"text": text, "db": db} | uploads)
            return str(http.post("/v1/glossary", body.encode())["id"])

    def glossary(self) -> dict[str, str]:
        """The text of each entry, by its id."""
        entries = json.loads(self._http().send("GET", "/v1/glossary"))["entries"]
        return {entry["id"]: entry["text"] for entry in entries}

    def remove_from_glossary(self, id: str) -> None:
        self._http().send("DELETE", f"/v1/glossary/{quote(id, safe='')}")

    def report(self, run: str) -> str:
        """The run with this id as one HTML file that can be sent."""
        return self._http().send("GET", f"/v1/runs/{quote(run, safe='')}/report").decode()

    def close(self) -> None:
        """Stop the server, if it is this client's own. A later call starts it again."""
        if isinstance(self._server, Private):
            self._server.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _http(self, model: str | None = None) -> Http:
        return self._server.http(model) if isinstance(self._server, Private) else self._server

    def _run(
        self, route: str, files: NamedFiles, fields: dict[str, Any], caller: Caller | None
    ) -> Result:
        if fields.get("stream"):
            raise Error("usage", "stream is no argument here", "pass on_output to exec")
        body = {name: field for name, field in fields.items() if field is not None}
        report = body.pop("report", None)
        http = self._http(body.get("model"))
        with uploaded(http, files) as uploads:
            if caller:
                record = caller.run(http, body | uploads)
            else:
                record = http.post(f"/v1/{route}", json.dumps(body | uploads).encode())
        if route == "exec":
            record["program"] = {"language": record["language"], "source": body["source"]}
        artifacts = {file["name"]: http.send("GET", file["url"]) for file in record["artifacts"]}
        result = Result(record, artifacts)
        check(result)
        if report is not None:
            name = body.get("session")
            html = self.session(name).report() if name else self.report(result.id)
            Path(report).write_text(html, encoding="utf-8")
        return result


class Session(Runner):
    """Turns that can use what the earlier ones made. It stays in the store until it is deleted."""

    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self.name = name

    def fork(self, name: str | None = None) -> Session:
        """A session that starts from this one's state. Neither sees the other's later changes."""
        fork = self._client.session(name)
        try:
            self._client._http().send("POST", f"{self._path()}/fork?to={quote(fork.name, safe='')}")
        except Error as error:
            # A session that has had no turn is unknown to the server, and has nothing to give.
            if error.kind != "not_found":
                raise
        return fork

    def holds(self) -> list[str]:
        """A line for each of its tables, variables and files."""
        return list(json.loads(self._client._http().send("GET", self._path()))["holds"])

    def undo(self) -> None:
        """Take the last turn back."""
        self._client._http().send("POST", f"{self._path()}/undo")

    def report(self) -> str:
        """Its turns as one HTML file that can be sent."""
        return self._client._http().send("GET", f"{self._path()}/report").decode()

    def delete(self) -> None:
        """Remove its turns and all that it holds. Its runs stay on the record."""
        self._client._http().send("DELETE", self._path())

    def __repr__(self) -> str:
        return f"<abacist.Session {self.name!r}>"

    def _path(self) -> str:
        return f"/v1/sessions/{quote(self.name, safe='')}"

    def _run(
        self, route: str, files: NamedFiles, fields: dict[str, Any], caller: Caller | None
    ) -> Result:
        return self._client._run(route, files, fields | {"session": self.name}, caller)


class SharedClient(Client):
    """The module's own functions use the server at ABACIST_URL, or else a private one."""

    def __init__(self) -> None:
        self._server = Private([])

    def _http(self, model: str | None = None) -> Http:
        if url := os.environ.get("ABACIST_URL"):
            return remote(url, os.environ.get("ABACIST_TOKEN"))
        return super()._http(model)


@lru_cache(maxsize=1)
def remote(url: str, token: str | None) -> Http:
    return Http(url, token)


def private(server: Private) -> Client:
    client = Client.__new__(Client)
    client._server = server
    return client


def serve(*flags: str | os.PathLike[str]) -> Client:
    """Start a private server with these flags of `abacist serve`, and give its client.

    It stops when the client is closed or collected, or this process ends.
    """
    server = Private([os.fspath(flag) for flag in flags])
    server.http()
    client = private(server)
    weakref.finalize(client, server.close).atexit = False
    return client


shared = SharedClient()
