"""Keeps the files that a session's variables have open as the last kept turn left them.

An attempt that was not kept, or another branch, shares each file's offset and its folder. So it may
have moved the offset, or have removed the file, which is then restored as a new one.
"""

from __future__ import annotations

import fcntl
import os
import stat
from contextlib import suppress
from typing import NamedTuple

from .session_folder import files_in

MOST_DESCRIPTORS = 256


class OpenFile(NamedTuple):
    descriptor: int
    offset: int
    # `None` for a file outside the session's folder.
    path: str | None


def list_open_files(folder: str) -> list[OpenFile]:
    statuses = {}
    for descriptor in range(MOST_DESCRIPTORS):
        try:
            status = os.fstat(descriptor)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            statuses[descriptor] = status
    if not statuses:
        return []
    paths = {identity(os.stat(f"{folder}/{name}")): f"{folder}/{name}" for name in files_in(folder)}
    files = []
    for descriptor, status in statuses.items():
        with suppress(OSError):
            offset = os.lseek(descriptor, 0, os.SEEK_CUR)
            files.append(OpenFile(descriptor, offset, paths.get(identity(status))))
    return files


def restore_open_files(files: list[OpenFile]) -> None:
    for descriptor, offset, path in files:
        with suppress(OSError):
            if path and identity(os.stat(path)) != identity(os.fstat(descriptor)):
                reopen(descriptor, path)
        with suppress(OSError):
            os.lseek(descriptor, offset, os.SEEK_SET)


def identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def reopen(descriptor: int, path: str) -> None:
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
    opened = os.open(path, flags)
    os.dup2(opened, descriptor, inheritable=os.get_inheritable(descriptor))
    os.close(opened)
