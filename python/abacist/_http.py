"""Requests to one server, over connections that are kept for a moment between them."""

from __future__ import annotations

import base64
import ipaddress
import json
import os
import selectors
import socket
import time
import weakref
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import IO, Any
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from ._errors import Error, error_of
from ._threads import on_cancel

# A request is never sent twice, so a connection must be given up before its server may close it.
MOST_IDLE_SECONDS = 1.0
# Linux's default would open and close a descriptor for each request. Windows has no `poll`.
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(server: SplitResult) -> SplitResult | None:
    proxy = getproxies().get(server.scheme)
    if not proxy or is_loopback(server.hostname or "") or proxy_bypass(server.netloc):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def credentials_of(proxy: SplitResult) -> dict[str, str]:
    if proxy.username is None:
        return {}
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


def hang_up(connection: HTTPConnection) -> None:
    """Unlike `close`, this wakes a thread that reads it, and works though a fork has it too."""
    if opened := connection.sock:
        with suppress(OSError):
            socket.socket.shutdown(opened, socket.SHUT_RDWR)


def was_closed(connection: HTTPConnection) -> bool:
    with Selector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))


def close_all(idle: deque[tuple[HTTPConnection, int, float]]) -> None:
    while idle:
        idle.pop()[0].close()


class Http:
    """It follows no redirect, which would take the token elsewhere."""

    def __init__(self, url: str, token: str | None, timeout: float | None = None) -> None:
        self.parts = parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise Error("usage", "a server's URL is http://HOST:PORT or https://HOST, with no user")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Error("usage", "the token has a character that a header cannot hold")
        self.url, self.timeout = url.rstrip("/"), timeout
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.proxy, self.prefix = proxy_for(parts), parts.path.rstrip("/")
        if self.proxy and parts.scheme == "http":
            self.prefix = self.url
            self.headers |= credentials_of(self.proxy)
        # Each with the process that opened it, and the time when it was last used.
        self.idle: deque[tuple[HTTPConnection, int, float]] = deque()
        weakref.finalize(self, close_all, self.idle)

    def connection(self) -> HTTPConnection:
        with suppress(IndexError):
            while True:
                kept, process, used_at = self.idle.pop()
                is_fresh = process == os.getpid() and time.monotonic() - used_at < MOST_IDLE_SECONDS
                if is_fresh and not was_closed(kept):
                    return kept
                kept.close()
        kind = HTTPSConnection if self.parts.scheme == "https" else HTTPConnection
        new = kind((self.proxy or self.parts).netloc.rpartition("@")[2], timeout=self.timeout)
        if self.proxy and kind is HTTPSConnection:
            new.set_tunnel(self.parts.netloc, headers=credentials_of(self.proxy))
        new.connect()
        return new

    @contextmanager
    def exchange(
        self, method: str, path: str, body: bytes | IO[bytes] | None
    ) -> Iterator[HTTPResponse]:
        """Gives a good reply, to be read to its end. To leave it early hangs up on the server."""
        kind = "application/json" if isinstance(body, bytes) else "application/octet-stream"
        connection = None
        try:
            connection = opened = self.connection()
            # What a cancelled call has uploaded must still be deleted.
            with on_cancel(None if method == "DELETE" else lambda: hang_up(opened)):
                headers = {**self.headers, "Content-Type": kind}
                connection.request(method, self.prefix + path, body, headers)
                with connection.getresponse() as reply:
                    if reply.status >= 300:
                        raise self.refusal(reply)
                    yield reply
            if connection.sock:
                self.idle.append((connection, os.getpid(), time.monotonic()))
                connection = None
        except (OSError, HTTPException) as why:
            raise Error("connection", f"no reply from {self.url}: {why}") from why
        finally:
            if connection:
                hang_up(connection)
                connection.close()

    def refusal(self, reply: HTTPResponse) -> Error:
        try:
            return error_of(json.loads(reply.read()))
        except (ValueError, LookupError, TypeError):
            problem = f"{self.url} gave status {reply.status}, and no error of abacist"
            return Error("connection", problem)

    def send(self, method: str, path: str, body: bytes | IO[bytes] | None = None) -> bytes:
        with self.exchange(method, path, body) as reply:
            return reply.read()

    def post(self, path: str, body: bytes | IO[bytes] | None = None) -> dict[str, Any]:
        return self.parsed(self.send("POST", path, body))

    def events(self, path: str, body: bytes) -> Generator[tuple[str, dict[str, Any]], None, None]:
        """The name and the data of each server-sent event. To close this ends the server's work."""
        with self.exchange("POST", path, body) as reply:
            name = ""
            for line in reply:
                field, _, text = line.partition(b":")
                if field == b"event":
                    name = text.strip().decode()
                elif field == b"data":
                    yield name, self.parsed(text)

    def parsed(self, content: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            raise Error("connection", f"the reply from {self.url} is not abacist's") from None
