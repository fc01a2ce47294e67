"""The harness's end of the channel: JSON, each message behind a 32-bit length."""

from __future__ import annotations

import _json
import os
from _thread import allocate_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, NoReturn

DESCRIPTOR = 3
# Held from a call to its reply, so that threads do not get each other's.
CALLING = allocate_lock()
LONGEST_STEP = 1 << 16
LONGEST_CHUNK = 1 << 20
WARNINGS = ("endless_loop", "allocation")
# In a session, the host waits for such a process to end.
is_an_attempt = False
# Those of the program that is running, for its report.
warnings: list[str] = []

# A rule of the strict policy, what breaks it, and the line.
Finding = tuple[str, object, int]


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
        callbacks: Sequence[str] = (),
        variables: dict[str, object] | None = None,
        tables: Sequence[str] = (),
        lone_table: str | None = None,
        uses_reflection: bool = False,
        answering: bool = False,
        explains: bool = False,
        plots_as_svg: bool = False,
        style: str = "usual",
        memory_bytes: int = 1 << 30,
        lifted: Sequence[str] = (),
        values: Sequence[tuple[str, str, object]] = (),
        attempt: int = 0,
        files: Sequence[tuple[str, str]] = (),
        contents: dict[str, str] | None = None,
        most_file_bytes: int = 0,
        state_function: str | None = None,
        **_for_other_languages: object,
    ) -> None:
        self.source = source
        self.args = args
        self.seed = seed
        self.strict = policy == "strict"
        self.allow_imports = allow_imports
        self.functions = functions
        self.callbacks = callbacks
        self.variables = variables or {}
        # Each table's name, with the types of its columns.
        self.tables = {name: types for name, *types in map(str.split, tables)}
        self.lone_table = lone_table
        self.uses_reflection = uses_reflection
        self.answering = answering
        self.explains = explains
        self.plots_as_svg = plots_as_svg
        self.style = style
        self.memory_bytes = memory_bytes
        self.lifted = lifted
        self.values = values
        # These five are for a session.
        self.attempt = attempt
        self.files = dict(files)
        self.contents = contents or {}
        self.most_file_bytes = most_file_bytes
        self.state_function = state_function


class Dialect:
    """What `_json` would otherwise take from a `JSONDecoder`."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float, parse_int, parse_constant = float, int, float


JSON: Any = _json
SCAN = JSON.make_scanner(Dialect)
SPELL = JSON.make_encoder(None, repr, JSON.encode_basestring, None, ":", ",", False, False, False)


def spelled(data: object) -> str:
    return "".join(SPELL(data, 0))


def encode(kind: str, content: object) -> bytes:
    # A lone surrogate is not valid in the host's strings.
    return spelled({kind: content}).encode("utf-8", "replace")


def decode(body: bytes | bytearray) -> dict[str, Any]:
    message: dict[str, Any] = SCAN(body.decode(), 0)[0]
    return message


def send(body: bytes) -> None:
    frame = memoryview(len(body).to_bytes(4, "big") + body)
    while frame:
        frame = frame[os.write(DESCRIPTOR, frame) :]


def send_file(name: str, content: bytes) -> None:
    send(encode("file", [name, len(content)]))
    for start in range(0, len(content), LONGEST_CHUNK):
        send(content[start : start + LONGEST_CHUNK])


def receive() -> dict[str, Any]:
    return decode(read(int.from_bytes(read(4), "big")))


def await_request(ready: bytes, rehearse: Callable[[], None]) -> Request:
    send(ready)
    while "rehearse" in (message := receive()):
        rehearse()
        send(ready)
    if "hold" in message:
        from .session import hold

        hold()
    return Request(**message["run"])


def note(findings: Sequence[Finding]) -> None:
    """Tell the host what the check found, and end here if that blocks the program."""
    if findings:
        noted = [{"rule": rule, "subject": str(what), "line": at} for rule, what, at in findings]
        send(encode("noted", noted))
    if any(rule not in WARNINGS for rule, _, _ in findings):
        finish({"exit_code": 1})


def warn(*texts: str) -> None:
    """Add to the program's warnings, each once."""
    warnings.extend(text for text in texts if text not in warnings)


def step(line: int, name: str, datum: object) -> None:
    """Tell the host what value a name has after a line."""
    body = encode("step", [line, name, datum])
    send(body if len(body) < LONGEST_STEP else encode("step", [line, name, {"text": "…"}]))


def call(name: str, arguments: list[object]) -> dict[str, Any]:
    """The host's reply, which has either `returned` or `raised`."""
    with CALLING:
        send(encode("call", {"name": name, "arguments": arguments}))
        return receive()


def finish(report: dict[str, Any]) -> NoReturn:
    """Stay until the host has measured this process, which it may then kill."""
    send(encode("done", report))
    if not is_an_attempt:
        os.read(DESCRIPTOR, 1)
    os._exit(report["exit_code"])


def read(length: int) -> bytearray:
    data = bytearray()
    while len(data) < length:
        more = os.read(DESCRIPTOR, length - len(data))
        if not more:
            # The host has no more use for this sandbox.
            os._exit(1)
        data += more
    return data
