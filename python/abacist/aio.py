"""abacist's calls, for asyncio. To cancel a task kills its program.

>>> import abacist
>>> (await abacist.aio.exec("6 * 7")).value
42

A tool that is a coroutine function runs in the caller's event loop, as does `on_output`.
"""

from __future__ import annotations

from typing import Any

from . import _client
from ._result import Result
from ._threads import awaited

__all__ = ["Client", "Session", "ask", "session"]


class Runner:
    _blocking: _client.Runner

    async def ask(self, question: str, **arguments: Any) -> Result:
        """As `abacist.ask`."""
        return await awaited(self._blocking.ask, question, **arguments)

    async def exec(self, source: str, **arguments: Any) -> Result:
        """As `abacist.exec`."""
        return await awaited(self._blocking.exec, source, **arguments)


class Client(Runner):
    """A client of the server at a URL, or of that of another client, as from `abacist.serve`."""

    _blocking: _client.Client

    def __init__(
        self, url: str | _client.Client, token: str | None = None, *, timeout: float | None = None
    ) -> None:
        self._blocking = (
            _client.Client(url, token, timeout=timeout) if isinstance(url, str) else url
        )

    def session(self, name: str | None = None) -> Session:
        """The session of that name, or a new one. Its first turn makes it."""
        return Session(self._blocking.session(name))

    async def close(self) -> None:
        await awaited(self._blocking.close)

    async def __aenter__(self) -> Client:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Session(Runner):
    """As `abacist.Session`."""

    _blocking: _client.Session

    def __init__(self, session: _client.Session) -> None:
        self._blocking = session
        self.name = session.name

    async def fork(self, name: str | None = None) -> Session:
        return Session(await awaited(self._blocking.fork, name))

    async def holds(self) -> list[str]:
        return await awaited(self._blocking.holds)

    async def undo(self) -> None:
        await awaited(self._blocking.undo)

    async def report(self) -> str:
        return await awaited(self._blocking.report)

    async def delete(self) -> None:
        await awaited(self._blocking.delete)


_shared = Client(_client.shared)
ask = _shared.ask
exec = _shared.exec
session = _shared.session
