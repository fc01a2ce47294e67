"""The two faults, and the measurements of an undisturbed run by which they are aimed.

A fault is aimed by the command's own changes to files, and not by the clock. Those changes cluster
where an interruption does harm, and their order is the same on a busy machine.
"""

import ctypes
import os
import select
import signal
import struct
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from random import Random
from subprocess import CompletedProcess, Popen

from harness import PATIENCE
from machine import DISKS, Machine, finish

LIBC = ctypes.CDLL(None, use_errno=True)
# From inotify(7): IN_MODIFY, IN_MOVED_TO, IN_CREATE and IN_DELETE; and `struct inotify_event`.
CHANGES = 0x2 | 0x80 | 0x100 | 0x200
EVENT = struct.Struct("iIII")


class Watcher:
    """Reports the changes in the folders that a machine has now."""

    def __init__(self, machine: Machine) -> None:
        self.inotify = LIBC.inotify_init1(os.O_CLOEXEC)
        self.disks: dict[int, str] = {}
        for disk in DISKS:
            for folder, _, _ in os.walk(machine.folder(disk)):
                watch = LIBC.inotify_add_watch(self.inotify, os.fsencode(folder), CHANGES)
                assert watch >= 0, f"cannot watch {folder}: {os.strerror(ctypes.get_errno())}"
                self.disks[watch] = disk

    def close(self) -> None:
        os.close(self.inotify)

    def changes(self, process: Popen[str]) -> Iterator[str]:
        """The disk of each change, until the process ends.

        The kernel merges writes to one file as they queue, so their number varies. They count as
        one here, except for the store's log, where each can be a step of the run.
        """
        previous = b""
        with open(os.pidfd_open(process.pid), "rb") as ended:
            while self.inotify in select.select([self.inotify, ended], [], [], PATIENCE)[0]:
                events = os.read(self.inotify, 65536)
                while events:
                    watch, _, _, name_length = EVENT.unpack_from(events)
                    length = EVENT.size + name_length
                    event, events = events[:length], events[length:]
                    if event != previous or b"store.sqlite-wal" in event:
                        yield self.disks[watch]
                    previous = event


@dataclass
class Aim:
    """What an undisturbed run does to one disk."""

    disk: str
    # The seconds from the start to the first change, and from each change to the next.
    pauses: list[float] = field(default_factory=list)
    # The most bytes that it takes at once.
    need: int = 0


def measure(machine: Machine, command: list[str]) -> dict[str, Aim]:
    """Runs the command undisturbed."""
    room = {disk: machine.room(disk) for disk in DISKS}
    aims = {disk: Aim(disk) for disk in DISKS}
    with closing(Watcher(machine)) as watcher:
        process = machine.start(*command)
        last = dict.fromkeys(DISKS, time.monotonic())
        for disk in watcher.changes(process):
            now = time.monotonic()
            aims[disk].pauses.append(now - last[disk])
            aims[disk].need = max(aims[disk].need, room[disk] - machine.room(disk))
            last[disk] = now
    ran = finish(process)
    assert ran.returncode == 0, f"the undisturbed command fails: {ran.stderr}"
    return aims


def start_and_stop(machine: Machine, command: list[str], aim: Aim, random: Random) -> Popen[str]:
    """Stops the command at a random moment between two of its changes to the disk."""
    changes_left = int(random.random() * len(aim.pauses))
    delay = random.random() * aim.pauses[changes_left]
    with closing(Watcher(machine)) as watcher:
        process = machine.start(*command)
        changes = watcher.changes(process)
        while changes_left and (changed := next(changes, None)):
            if changed == aim.disk:
                changes_left -= 1
        time.sleep(delay)
        # To close the watcher takes long enough for the command to get away.
        process.send_signal(signal.SIGSTOP)
    return process


def kill(machine: Machine, command: list[str], aim: Aim, random: Random) -> CompletedProcess[str]:
    process = start_and_stop(machine, command, aim, random)
    process.kill()
    return finish(process)


def fill(machine: Machine, command: list[str], aim: Aim, random: Random) -> CompletedProcess[str]:
    """The disk is short of room from the start, or fills midway. It is freed afterwards."""
    if random.random() < 0.5:
        ballast = machine.fill(aim.disk, room=int(random.random() * aim.need))
        process = machine.start(*command)
    else:
        process = start_and_stop(machine, command, aim, random)
        ballast = machine.fill(aim.disk, room=random.choice((0, 4096, 16384)))
        process.send_signal(signal.SIGCONT)
    ran = finish(process)
    ballast.unlink()
    return ran
