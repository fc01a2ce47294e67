"""Holds a session's state, and runs each attempt in a fork of it.

The holder reads the host's orders. An attempt has the channel while it runs. One that goes well
then waits: if it is kept it becomes the holder, and the old one exits.

A fork and its first writes to memory take longer than most programs. So an idle holder makes the
next attempt's process ahead of time, as a spare.
"""

from __future__ import annotations

import _thread
import marshal
import os
import re
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from . import channel, errors, program, seeding, state, tables
from .branches import Branches
from .encode import encode
from .loading import LOADING
from .open_files import OpenFile, list_open_files, restore_open_files
from .rehearsal import rehearse_in_spare
from .server import flush_open_files, save
from .session_folder import SessionFolder

# An order that comes sooner than this is part of the same turn, and a fork would only delay it.
IDLE_SECONDS = 0.002


class Spare(NamedTuple):
    """A fork of the holder that waits for its request, and the holder's ends of its pipes."""

    process: int
    request: int
    finished: int
    verdict: int


def hold() -> NoReturn:
    if os.fork():
        # The sandbox ends with its first process, so that one is never the holder.
        os.close(channel.DESCRIPTOR)
        while True:
            time.sleep(1e6)
    holder = Holder()
    while True:
        if holder.wants_a_spare() and not is_readable(channel.DESCRIPTOR, IDLE_SECONDS):
            holder.prepare()
        else:
            holder.obey(channel.receive())


class Holder:
    def __init__(self) -> None:
        sys.modules["__main__"] = type(sys)("__main__")
        self.folder = SessionFolder()
        own_names = [os.path.basename(path) for path in (self.folder.path, errors.FILENAME)]
        self.branches = Branches(os.path.dirname(self.folder.path), own_names)
        # A save that runs in a fork would otherwise load it each time.
        with suppress(ImportError):
            __import__("cloudpickle")
        # The host writes the number of an attempt here to have it killed.
        self.control = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.group = os.getpgrp()
        # By number: the process, and the pipe on which it waits for its verdict.
        self.candidates: dict[int, tuple[int, int]] = {}
        self.spare: Spare | None = None
        # A turn's last order is to discard its save. Then another attempt is likely to be next.
        self.has_ended_a_turn = False
        self.memory_bytes = 0
        self.open_files: list[OpenFile] = []

    def obey(self, order: dict[str, Any]) -> None:
        """Anything else is a reply to a call of an attempt that was killed."""
        self.has_ended_a_turn = "discard" in order
        if "run" in order:
            self.start(order["run"])
        elif "discard" in order:
            self.discard(order["discard"])
        elif "keep" in order:
            self.keep(order["keep"])
        elif "fork" in order:
            self.end_spare()
            acknowledge(self.branches.fork(order["fork"]))
        elif "switch" in order:
            self.end_spare()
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
        self.end_spare()
        for other in self.candidates.keys() - {number}:
            self.discard(other)
        if number in self.candidates:
            with suppress(BrokenPipeError):
                os.write(self.candidates[number][1], b"k")
                os._exit(0)
            self.discard(number)
        acknowledge(number is None)

    def wants_a_spare(self) -> bool:
        """A program's threads could change the state after the fork, and branches take turns."""
        if self.spare or not self.has_ended_a_turn:
            return False
        # The host slowly measures a sandbox whose processes, each counted whole, pass its limit.
        is_small = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < self.memory_bytes / 3
        return is_small and not _thread._count() and not self.branches.folder.exists()

    def prepare(self) -> None:
        self.has_ended_a_turn = False
        self.fork_a_spare(rehearses=True)

    def end_spare(self) -> None:
        if spare := self.spare:
            self.spare = None
            os.kill(spare.process, signal.SIGKILL)
            os.waitpid(spare.process, 0)
            close_all(spare.request, spare.finished, spare.verdict)

    def start(self, fields: dict[str, Any]) -> None:
        request = channel.Request(**fields)
        self.memory_bytes = request.memory_bytes
        is_a_save = request.state_function == "save"
        if is_a_save and not _thread._count() and state.is_plain(request.args[0]):
            save_in_place(request)
            return
        if load_tables(request) or (self.spare and has_ended(self.spare.process)):
            self.end_spare()
        if not self.spare:
            self.fork_a_spare(rehearses=False)
        # It is `None` in an attempt that has been kept, and is now the holder.
        if spare := self.spare:
            self.spare = None
            with suppress(BrokenPipeError), open(spare.request, "wb") as pipe:
                pipe.write(marshal.dumps(fields))
            self.candidates[request.attempt] = spare.process, spare.verdict
            self.watch(request.attempt, spare.process, spare.finished)

    def fork_a_spare(self, *, rehearses: bool) -> None:
        """In the fork, this returns only once its attempt has been kept."""
        (asked, ask), (finished, finish), (awaited, verdict) = os.pipe(), os.pipe(), os.pipe()
        if process := os.fork():
            close_all(asked, finish, awaited)
            self.spare = Spare(process, ask, finished, verdict)
            return
        close_all(ask, finished, verdict, *(own for _, own in self.candidates.values()))
        self.candidates.clear()
        if rehearses:
            rehearse_in_spare()
        with open(asked, "rb") as pipe:
            message = pipe.read()
        if not message:
            os._exit(0)
        self.attempt(channel.Request(**marshal.loads(message)))
        self.open_files = list_open_files(self.folder.path)
        # As the holder, it must be able to wait for its attempts, and outlive any alarm.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, 0)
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
        while not has_ended(process):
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
        os.environ["HOME"] = self.folder.path
        # These two only read the state, and must leave the last turn's files where they are.
        uses_the_folder = request.state_function not in ("save", "export")
        if uses_the_folder:
            self.folder.furnish(request)
        restore_open_files(self.open_files)
        seeding.seed_generators(request.seed)
        if "import" in request.source or "__file__" in request.source:
            save(request.source)
        report = program.run(request, flush_open_files, sys.modules["__main__"])
        if os.getpid() != own_pid:
            os._exit(report["exit_code"])
        if uses_the_folder and "error" not in report:
            report["warnings"] += self.folder.send_files(request)
            state.note_imports(request.source)
        channel.send(channel.encode("done", report))
        if "error" in report:
            os._exit(report["exit_code"])


def save_in_place(request: channel.Request) -> None:
    """As an attempt would, for a save that can neither change the state nor take long."""
    report: dict[str, Any] = {"exit_code": 0}
    try:
        report["value"] = encode(state.save(request.args[0]))
    except Exception as error:
        report = {"exit_code": 1, "error": errors.describe(error)}
    channel.send(channel.encode("done", report))
    acknowledge(True)


def has_ended(process: int) -> bool:
    return bool(os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT))


def close_all(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def acknowledge(has_worked: bool) -> None:
    channel.send(channel.encode("ended", 0 if has_worked else 1))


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


def is_readable(descriptor: int, within_seconds: float = 0) -> bool:
    return bool(select.select([descriptor], [], [], within_seconds)[0])


def load_tables(request: channel.Request) -> bool:
    """The holder loads those that a program names, so that its failure does not lose them.

    Returns whether it had any to load.
    """
    if not request.tables:
        return False
    scope, words = state.scope(), set(re.findall(r"\w+", request.source))
    words |= state.NAMES_IN_FUNCTIONS
    had_any = False
    for name, types in request.tables.items():
        is_named = name in words or ("df" in words and name == request.lone_table)
        if (is_named or request.uses_reflection) and name not in scope:
            had_any = True
            # The attempt meets any error again, and reports it.
            with suppress(Exception):
                scope[name] = tables.load(name, types)
                state.mark(name, state.GIVEN)
    return had_any
