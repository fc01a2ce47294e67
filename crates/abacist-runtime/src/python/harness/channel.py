"""The harness's end of the channel: JSON, each message behind a 32-bit length."""

from __future__ import annotations

import json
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


def send(kind: str, content: object) -> None:
    # A lone surrogate is not valid in the host's strings.
    body = json.dumps({kind: content}, ensure_ascii=False).encode("utf-8", "replace")
    frame = memoryview(len(body).to_bytes(4, "big") + body)
    while frame:
        frame = frame[os.write(DESCRIPTOR, frame) :]


def receive() -> dict[str, Any]:
    message: dict[str, Any] = json.loads(read(int.from_bytes(read(4), "big")))
    return message


def read(length: int) -> bytearray:
    data = bytearray()
    while len(data) < length:
        more = os.read(DESCRIPTOR, length - len(data))
        if not more:
            # The host has no more use for this sandbox.
            os._exit(1)
        data += more
    return data
