"""Clients and their sessions."""

from __future__ import annotations

import json
import os
import secrets
import weakref
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Literal, TypeAlias
from urllib.parse import quote

from ._errors import Error
from ._http import Http
from ._inputs import Files, uploaded
from ._private import Private
from ._result import Result, check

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
        return self._run("ask", files, fields)

    def exec(
        self,
        source: str,
        *,
        files: Files = (),
        type: ValueType | None = None,
        language: str = "python",
        report: str | os.PathLike[str] | None = None,
        **fields: Any,
    ) -> Result:
        """Run a program in the sandbox. Raises `NoAnswer` if it fails.

        `files` and `report` are as for `ask`. `fields` are any others of `POST /v1/exec`.
        """
        fields |= {"source": source, "type": type, "language": language, "report": report}
        return self._run("exec", files, fields)

    @abstractmethod
    def _run(self, route: str, files: Files, fields: dict[str, Any]) -> Result: ...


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
        with uploaded(http, files) as uploads:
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

    def _run(self, route: str, files: Files, fields: dict[str, Any]) -> Result:
        if fields.get("stream"):
            raise Error("usage", "this client does not stream", "use the HTTP API for that")
        body = {name: field for name, field in fields.items() if field is not None}
        report = body.pop("report", None)
        http = self._http(body.get("model"))
        with uploaded(http, files) as uploads:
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

    def _run(self, route: str, files: Files, fields: dict[str, Any]) -> Result:
        return self._client._run(route, files, fields | {"session": self.name})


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


shared = private(Private([]))
