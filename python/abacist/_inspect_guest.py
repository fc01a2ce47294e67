"""The program that carries out one of Inspect's requests in the sandbox. It is sent as text."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Callable
from typing import IO, Any


def serve(
    request: dict[str, Any], receive: Callable[[], bytes], send: Callable[[str, Any], None]
) -> None:
    """Data comes from `receive` and goes to `send` in pieces, and then the outcome does."""
    # A session's working directory is made anew for each turn, with no modes or empty folders.
    home = os.path.join(os.path.dirname(os.environ["HOME"]), "sample")
    if request["action"] == "start":
        os.mkdir(home)
        return send("outcome", {})
    if not os.path.isdir(home):
        return send("outcome", {"is_lost": True})
    os.chdir(home)

    def fill(file: IO[bytes]) -> None:
        while piece := receive():
            file.write(piece)

    def drain(name: str, file: IO[bytes], most: int) -> None:
        while most > 0 and (piece := file.read(min(most, 1 << 20))):
            send(name, piece)
            most -= len(piece)

    def execute(stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]) -> dict[str, Any]:
        fill(stdin)
        stdin.seek(0)
        streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        env = {**os.environ, "HOME": home, **request["env"]}
        try:
            # The end of the turn kills whatever the command has left running.
            done = subprocess.run(
                request["cmd"], cwd=request["cwd"], env=env, timeout=request["timeout"], **streams
            )
            outcome = {"status": done.returncode if done.returncode >= 0 else 128 - done.returncode}
        except subprocess.TimeoutExpired:
            outcome = {"is_late": True}
        except FileNotFoundError as error:
            stderr.write(f"{error.filename}: {error.strerror}\n".encode())
            outcome = {"status": 127}
        for name, file in (("stdout", stdout), ("stderr", stderr)):
            file.seek(max(0, file.seek(0, os.SEEK_END) - request["most_bytes"]))
            drain(name, file, request["most_bytes"])
        return outcome

    try:
        if request["action"] == "exec":
            temporary = tempfile.TemporaryFile
            with temporary() as stdin, temporary() as stdout, temporary() as stderr:
                return send("outcome", execute(stdin, stdout, stderr))
        if request["action"] == "write":
            os.makedirs(os.path.dirname(request["path"]) or ".", exist_ok=True)
            with open(request["path"], "wb") as target:
                fill(target)
        else:
            with open(request["path"], "rb") as source:
                drain("stdout", source, request["most_bytes"] + 1)
    except OSError as error:
        return send("outcome", {"error": [error.errno, error.strerror, error.filename]})
    return send("outcome", {})
