"""Requests to one server. Each has a connection of its own, so threads and forks share none."""

from __future__ import annotations

import ipaddress
import json
from http.client import HTTPException
from typing import IO, Any
from urllib.parse import urlsplit
from urllib.request import HTTPErrorProcessor, ProxyHandler, Request, build_opener

from ._errors import Error, error_of


class EveryReply(HTTPErrorProcessor):
    """Raises for no status, and follows no redirect, which would take the token elsewhere."""

    def http_response(self, request: Request, response: Any) -> Any:
        return response

    https_response = http_response


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Http:
    def __init__(self, url: str, token: str | None, timeout: float | None = None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise Error("usage", "a server's URL is http://HOST:PORT or https://HOST, with no user")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Error("usage", "the token has a character that a header cannot hold")
        self.url, self.timeout = url.rstrip("/"), timeout
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        proxies = ProxyHandler({} if is_loopback(parts.hostname) else None)
        self.opener = build_opener(proxies, EveryReply)

    def send(self, method: str, path: str, body: bytes | IO[bytes] | None = None) -> bytes:
        kind = "application/json" if isinstance(body, bytes) else "application/octet-stream"
        headers = {**self.headers, "Content-Type": kind}
        sent = Request(self.url + path, body, headers, method=method)
        try:
            with self.opener.open(sent, timeout=self.timeout) as reply:
                status, content = reply.status, bytes(reply.read())
        except (OSError, HTTPException) as why:
            reason = getattr(why, "reason", why)
            raise Error("connection", f"no reply from {self.url}: {reason}") from why
        if status < 300:
            return content
        try:
            error = error_of(json.loads(content))
        except (ValueError, LookupError, TypeError):
            error = Error("connection", f"{self.url} gave status {status}, and no error of abacist")
        raise error

    def post(self, path: str, body: bytes | IO[bytes] | None = None) -> dict[str, Any]:
        content = self.send("POST", path, body)
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            raise Error("connection", f"the reply from {self.url} is not abacist's") from None
