"""The harness's end of the channel: JSON, each message behind a 32-bit length."""

from __future__ import annotations

import _json
import os
from _thread import allocate_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

DESCRIPTOR = 3
# Held from a call to its reply, so that threads do not get each other's.
CALLING = allocate_lock()


class Request:
    def __init__(
        self,
        source: str,
        *,
        args: Sequence[str] = (),
        seed: int | None = None,
        policy: str = "open",
        allow_imports: Sequence[str] = (),
        functions: Sequence[str] = (),
        answering: bool = False,
    ) -> None:
        self.source = source
        self.args = args
        self.seed = seed
        self.strict = policy == "strict"
        self.allow_imports = allow_imports
        self.functions = functions
        self.answering = answering


class Dialect:
    """What `_json` would otherwise take from a `JSONDecoder`."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float, parse_int, parse_constant = float, int, float


JSON: Any = _json
SCAN = JSON.make_scanner(Dialect)
SPELL = JSON.make_encoder(None, repr, JSON.encode_basestring, None, ":", ",", False, False, False)


def encode(kind: str, content: object) -> bytes:
    # A lone surrogate is not valid in the host's strings.
    return "".join(SPELL({kind: content}, 0)).encode("utf-8", "replace")


def decode(body: bytes | bytearray) -> dict[str, Any]:
    message: dict[str, Any] = SCAN(body.decode(), 0)[0]
    return message


def send(body: bytes) -> None:
    frame = memoryview(len(body).to_bytes(4, "big") + body)
    while frame:
        frame = frame[os.write(DESCRIPTOR, frame) :]


def receive() -> dict[str, Any]:
    return decode(read(int.from_bytes(read(4), "big")))


def await_close() -> None:
    """Stay until the host has measured this process, which it may then kill."""
    os.read(DESCRIPTOR, 1)


def read(length: int) -> bytearray:
    data = bytearray()
    while len(data) < length:
        more = os.read(DESCRIPTOR, length - len(data))
        if not more:
            # The host has no more use for this sandbox.
            os._exit(1)
        data += more
    return data
