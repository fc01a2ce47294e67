"""abacist as Inspect's sandbox: `sandbox="abacist"`. Each sample is a session."""

from __future__ import annotations

import io
import os
from importlib import resources
from typing import Any

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from ._client import private, shared
from ._errors import Error
from ._notebook import Notebook
from ._private import Private
from ._result import NoAnswer
from ._threads import awaited

GUEST = resources.files("abacist").joinpath("_inspect_guest.py").read_text("utf-8")
PROGRAM = f"{GUEST}\nserve(globals().pop('request'), receive, send)"
PIECE_BYTES = 1 << 20
# Each command has its own time limit, and a sample's files last only as long as its sandbox.
SERVER = private(Private(["--timeout", "1h"], {"ABACIST_SERVER_SESSION_IDLE": "24h"}))


@sandboxenv(name="abacist")
class AbacistSandbox(SandboxEnvironment):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.notebook = Notebook(shared if os.environ.get("ABACIST_URL") else SERVER, {})

    @classmethod
    def default_concurrency(cls) -> int:
        """As many sessions as a server keeps alive by default."""
        return 16

    @classmethod
    async def sample_init(
        cls, task_name: str, config: object, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        sandbox = cls()
        await sandbox.request(None, action="start")
        return {"default": sandbox}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: object,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await awaited(environment.as_type(cls).notebook.close)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        """Output past Inspect's limit loses its beginning."""
        most_bytes = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        command = {"cmd": cmd, "cwd": cwd, "env": env or {}, "timeout": timeout}
        try:
            got = await self.request(user, input, action="exec", most_bytes=most_bytes, **command)
        except NoAnswer as failure:
            # It has met one of the sandbox's limits, which a model can do something about.
            return ExecResult(False, 137, "", failure.message)
        stdout, stderr = (got[name].decode(errors="replace") for name in ("stdout", "stderr"))
        return ExecResult(got["status"] == 0, got["status"], stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self.request(user, contents, action="write", path=file)

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        most_bytes = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        got = await self.request(user, action="read", path=file, most_bytes=most_bytes)
        if len(got["stdout"]) > most_bytes:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return str(got["stdout"], "utf-8") if text else bytes(got["stdout"])

    async def request(
        self, user: str | None, data: str | bytes | None = None, **request: Any
    ) -> dict[str, Any]:
        """Has the guest program carry it out. Gives its outcome, and what it has sent."""
        if user not in (None, "sandbox"):
            raise SandboxUserUnsupportedError(f"abacist's sandbox has no user {user!r}")
        unread = io.BytesIO(data.encode() if isinstance(data, str) else data or b"")
        got: dict[str, Any] = {"stdout": bytearray(), "stderr": bytearray()}

        async def receive() -> bytes:
            return unread.read(PIECE_BYTES)

        async def send(name: str, content: Any) -> None:
            if name == "outcome":
                got.update(content)
            elif len(got[name]) <= request.get("most_bytes", 0):
                got[name] += content

        arguments = {"variables": {"request": request}, "tools": [receive, send], "style": "script"}
        try:
            await awaited(self.notebook.exec, PROGRAM, **arguments)
        except NoAnswer as failure:
            if failure.kind == "timeout":
                raise TimeoutError(failure.message) from failure
            raise
        except Error as error:
            raise SandboxUnavailableError(str(error)) from error
        if got.get("is_lost"):
            raise SandboxUnavailableError("the sample's sandbox has ended, and its files with it")
        if got.get("is_late"):
            raise TimeoutError(f"the command ran past its time limit of {request['timeout']} s")
        if "error" in got:
            raise OSError(*got["error"])
        return got
