"""Holds a session's state, and runs each attempt in a fork of it.

The holder reads the host's orders. An attempt has the channel while it runs. One that goes well
then waits: if it is kept it becomes the holder, and the old one exits.
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
import select
import shutil
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from . import channel, errors, program, seeding, state, tables
from .branches import Branches
from .loading import LOADING
from .server import flush_open_files, save

if TYPE_CHECKING:
    from collections.abc import Iterator

MOST_FILES = 100
# The time of the copies of earlier turns' files. A zip file can hold none before 1980.
COPIED_AT = 946_684_800


def hold() -> NoReturn:
    if os.fork():
        # The sandbox ends with its first process, so that one is never the holder.
        os.close(channel.DESCRIPTOR)
        while True:
            time.sleep(1e6)
    holder = Holder()
    while True:
        holder.obey(channel.receive())


class Holder:
    def __init__(self) -> None:
        sys.modules["__main__"] = type(sys)("__main__")
        self.work = os.getcwd()
        self.folder = program.own_folder()
        self.given = f"{os.path.dirname(self.folder)}/given"
        os.rename(self.folder, self.given)
        own_names = [os.path.basename(path) for path in (self.folder, errors.FILENAME)]
        self.branches = Branches(os.path.dirname(self.folder), own_names)
        # Each save is a fork, which would otherwise load it again.
        with suppress(ImportError):
            __import__("cloudpickle")
        # The host writes the number of an attempt here to have it killed.
        self.control = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.group = os.getpgrp()
        # By number: the process, and the pipe on which it waits for its verdict.
        self.candidates: dict[int, tuple[int, int]] = {}

    def obey(self, order: dict[str, Any]) -> None:
        """Anything else is a reply to a call of an attempt that was killed."""
        if "run" in order:
            self.start(channel.Request(**order["run"]))
        elif "discard" in order:
            self.discard(order["discard"])
        elif "keep" in order:
            self.keep(order["keep"])
        elif "fork" in order:
            acknowledge(self.branches.fork(order["fork"]))
        elif "switch" in order:
            acknowledge(self.branches.switch(order["switch"]))
        elif "end_branch" in order:
            acknowledge(self.branches.end(order["end_branch"]))

    def discard(self, number: int) -> None:
        if number in self.candidates:
            process, verdict = self.candidates.pop(number)
            os.close(verdict)
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)

    def keep(self, number: int | None) -> None:
        for other in self.candidates.keys() - {number}:
            self.discard(other)
        if number in self.candidates:
            with suppress(BrokenPipeError):
                os.write(self.candidates[number][1], b"k")
                os._exit(0)
            self.discard(number)
        acknowledge(number is None)

    def start(self, request: channel.Request) -> None:
        load_tables(request)
        (finished, finish), (awaited, verdict) = os.pipe(), os.pipe()
        if process := os.fork():
            os.close(finish)
            os.close(awaited)
            self.candidates[request.attempt] = process, verdict
            self.watch(request.attempt, process, finished)
            return
        for descriptor in (finished, verdict, *(own for _, own in self.candidates.values())):
            os.close(descriptor)
        self.candidates.clear()
        self.attempt(request)
        # What it has started stays behind in its group, and is killed.
        os.setpgid(0, self.group)
        os.write(finish, b"f")
        os.close(finish)
        if not os.read(awaited, 1):
            os._exit(0)
        os.close(awaited)
        state.mark_all()
        acknowledge(True)

    def watch(self, number: int, process: int, finished: int) -> None:
        has_finished = self.has_finished(number, process, finished)
        os.close(finished)
        end_group(process)
        status = 0
        if not has_finished:
            os.close(self.candidates.pop(number)[1])
            os.kill(process, signal.SIGKILL)
            status = os.waitpid(process, 0)[1]
            # It may have left half of a reply unread.
            while is_readable(channel.DESCRIPTOR) and os.read(channel.DESCRIPTOR, 1 << 20):
                continue
        channel.send(channel.encode("ended", status))

    def has_finished(self, number: int, process: int, finished: int) -> bool:
        # A process that it has started may hold the pipe open after its death.
        while not os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            ready = select.select([finished, self.control], [], [], 0.1)[0]
            if finished in ready:
                return bool(os.read(finished, 1))
            if ready and int.from_bytes(os.read(self.control, 4), "big") == number:
                break
        return False

    def attempt(self, request: channel.Request) -> None:
        """Returns only if the program went well."""
        own_pid = os.getpid()
        os.setpgid(0, 0)
        channel.is_an_attempt = True
        errors.OWN_CODE.clear()
        LOADING.start_reporting()
        self.furnish(request)
        seeding.seed_generators(request.seed)
        if "import" in request.source or "__file__" in request.source:
            save(request.source)
        report = program.run(request, flush_open_files, sys.modules["__main__"])
        if os.getpid() != own_pid:
            os._exit(report["exit_code"])
        if "error" not in report:
            report["warnings"] += self.send_files(request)
        channel.send(channel.encode("done", report))
        if "error" in report:
            os._exit(report["exit_code"])

    def furnish(self, request: channel.Request) -> None:
        """Each attempt has a new folder, with the files of the turns that were kept."""
        shutil.rmtree(self.folder, ignore_errors=True)
        os.makedirs(self.folder, exist_ok=True)
        for name, blob in request.files.items():
            with suppress(OSError):
                os.makedirs(os.path.dirname(f"{self.folder}/{name}"), exist_ok=True)
                if blob in request.contents:
                    with open(f"{self.folder}/{name}", "wb") as file:
                        file.write(base64.b64decode(request.contents[blob]))
                else:
                    shutil.copyfile(state.path_of(blob), f"{self.folder}/{name}")
                # A later time then shows that the program has written the file again.
                os.utime(f"{self.folder}/{name}", (COPIED_AT, COPIED_AT))
        for name in os.listdir(self.given):
            with suppress(FileExistsError):
                os.symlink(f"{self.given}/{name}", f"{self.folder}/{name}")
        os.chdir(self.work)

    def send_files(self, request: channel.Request) -> list[str]:
        """Returns the warnings."""
        room, sent, left_out = request.most_file_bytes, 0, 0
        for name in files_in(self.folder):
            path, earlier = f"{self.folder}/{name}", request.files.get(name)
            is_untouched = os.path.getmtime(path) == COPIED_AT
            if is_untouched and hash_of(path) == earlier:
                continue
            if sent == MOST_FILES or os.path.getsize(path) > room:
                left_out += 1
                continue
            with open(path, "rb") as file:
                content = file.read()
            channel.send_file(name, content)
            room, sent = room - len(content), sent + 1
        return [f"{left_out} of the program's files are too many or too large to keep"] * bool(
            left_out
        )


def acknowledge(has_worked: bool) -> None:
    channel.send(channel.encode("ended", 0 if has_worked else 1))


def hash_of(path: str) -> str:
    """As the host names a file's content."""
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def end_group(group: int) -> None:
    """Unlike Linux, gVisor lets a killed process finish a fork, and spares that child."""
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
        while any(lives_in(group, name) for name in os.listdir("/proc") if name.isdigit()):
            time.sleep(0.001)
            os.killpg(group, signal.SIGKILL)
        # A child that was born after the listing is not in it.
        os.killpg(group, signal.SIGKILL)


def lives_in(group: int, process: str) -> bool:
    with suppress(OSError, ValueError), open(f"/proc/{process}/stat", "rb") as stat:
        status, _, its_group = stat.read().rpartition(b")")[2].split()[:3]
        return status != b"Z" and int(its_group) == group
    return False


def is_readable(descriptor: int) -> bool:
    return bool(select.select([descriptor], [], [], 0)[0])


def files_in(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for path in (f"{parent}/{name}" for name in sorted(names) if not name.startswith(".")):
            if os.path.isfile(path) and not os.path.islink(path) and os.access(path, os.R_OK):
                yield os.path.relpath(path, folder)


def load_tables(request: channel.Request) -> None:
    """The holder loads those that a program names, so that its failure does not lose them."""
    scope, words = state.scope(), set(re.findall(r"\w+", request.source))
    for name, types in request.tables.items():
        is_named = name in words or ("df" in words and name == request.lone_table)
        if (is_named or request.uses_reflection) and name not in scope:
            # The attempt meets any error again, and reports it.
            with suppress(Exception):
                scope[name] = tables.load(name, types)
                state.mark(name, state.GIVEN)
