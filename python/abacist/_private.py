"""`abacist serve` as a child of this process, which never outlives it."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from ._errors import Error, error_of
from ._http import Http

# The shell becomes the server, and leaves a watcher that stops it at a line or the end of standard
# input. PR_SET_PDEATHSIG would fire as soon as the thread that started it ended. The watcher keeps
# the process group alive, so `$$` cannot come to mean another process.
WATCHED = """
exec 3<&0 </dev/null
{ read -r _ <&3; kill $$; } >/dev/null 2>&1 &
exec "$@" 3<&-
"""
# The server makes its own token, and must not tell systemd that the caller is ready.
NOT_INHERITED = ("ABACIST_TOKEN", "NOTIFY_SOCKET")
# A file can be as large as on the command line, and a session can keep all its forks alive.
DEFAULTS = {
    "ABACIST_SERVER_LOG_REQUESTS": "false",
    "ABACIST_SERVER_MAX_UPLOAD": "8G",
    "ABACIST_SERVER_MAX_STORED": "64G",
    "ABACIST_SERVER_MAX_SESSIONS": "96",
    "ABACIST_SERVER_MAX_STATEFUL": "1024",
}
# Another server's jobs would be cut short when the caller ends, and would get its grants.
FIXED = {"ABACIST_SERVER_JOB_CONCURRENCY": "0"}
# Longer than the server's own `drain`.
SECONDS_TO_STOP = 40
REMOTE = "reach a server: set ABACIST_URL and ABACIST_TOKEN, or use abacist.Client(url, token)"

# Held across a fork, so that a forked process finds each watcher's pipe in `children`.
forking = threading.RLock()
children: set[Child] = set()
owners: weakref.WeakSet[Private] = weakref.WeakSet()


def binary() -> str:
    """The wheel's own comes first: its environment need not be on `PATH`."""
    places: list[object] = []
    with suppress(metadata.PackageNotFoundError):
        places += [
            file.locate() for file in metadata.files("abacist") or [] if file.name == "abacist"
        ]
    # `pip install --target` puts it here, and records another place.
    places += [Path(__file__).parents[1] / "bin/abacist", "abacist"]
    for place in places:
        if found := shutil.which(str(place)):
            return found
    raise Error(
        "setup", "cannot find the abacist command", f"install the wheel for Linux, or {REMOTE}"
    )


class Child:
    def __init__(self, flags: Sequence[str], variables: dict[str, str]) -> None:
        if sys.platform != "linux":
            raise Error("setup", "abacist's sandbox needs Linux", f"use WSL2, or {REMOTE}")
        inherited = {name: text for name, text in os.environ.items() if name not in NOT_INHERITED}
        command = [binary(), "serve", "--json", "--listen", "127.0.0.1:0", *flags]
        with tempfile.TemporaryFile() as log:
            with forking:
                # In a session of its own, Ctrl-C interrupts the call and spares the server.
                self.process = subprocess.Popen(
                    ["/bin/sh", "-c", WATCHED, "abacist", *command],
                    env=DEFAULTS | inherited | FIXED | variables,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    bufsize=0,
                    start_new_session=True,
                )
                children.add(self)
            try:
                assert self.process.stdout
                line = self.process.stdout.readline()
                if not line.startswith(b"{"):
                    log.seek(0)
                    said = log.read()[-2000:].decode(errors="replace").strip()
                    raise Error("setup", f"the server did not start: {said or 'it said nothing'}")
                greeting = json.loads(line)
                if "url" not in greeting:
                    raise error_of(greeting)
                self.http = Http(greeting["url"], greeting["token"])
            except BaseException:
                self.process.kill()
                self.stop()
                raise

    def release(self) -> None:
        with forking:
            children.discard(self)
            for pipe in filter(None, (self.process.stdin, self.process.stdout)):
                pipe.close()

    def stop(self) -> None:
        """Waits while the server saves its sessions."""
        # A fork made outside Python may still hold the pipe open.
        with suppress(OSError, ValueError):
            assert self.process.stdin
            self.process.stdin.write(b"\n")
        self.release()
        try:
            self.process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Private:
    """Starts a server at first need, and again if it has died or this process is a fork."""

    def __init__(self, flags: Sequence[str], variables: dict[str, str] | None = None) -> None:
        self.flags = flags
        self.variables = variables or {}
        self.forget()
        owners.add(self)

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.by_model: dict[str | None, Child] = {}

    def http(self, model: str | None = None) -> Http:
        """A server takes only the models that it offered from its start, so each gets its own."""
        with self.lock:
            child = self.by_model.get(model)
            if child is None or child.process.poll() is not None:
                if child:
                    child.release()
                offer = {"ABACIST_SERVER_MODELS": model} if model else {}
                child = self.by_model[model] = Child(self.flags, self.variables | offer)
            return child.http

    def close(self) -> None:
        with self.lock:
            while self.by_model:
                self.by_model.popitem()[1].stop()


@atexit.register
def stop_all() -> None:
    for child in list(children):
        child.stop()


def disown_all() -> None:
    for child in list(children):
        child.release()
        # It is no child of this process, which must not wait for it.
        child.process.returncode = 0
    for owner in owners:
        owner.forget()
    forking.release()


if sys.platform == "linux":
    os.register_at_fork(
        before=forking.acquire, after_in_parent=forking.release, after_in_child=disown_all
    )
