"""Lets multiprocessing work where `/dev/shm` is the host's, and so is out of reach.

The C library keeps named semaphores there. These are files, and serve forked workers only.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import tempfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

LIBC = ctypes.CDLL(None)
LIBC.mmap.restype = ctypes.c_void_p


def keep_semaphores_in_files(synchronize: ModuleType) -> None:
    named = synchronize._multiprocessing.SemLock

    class SemLock:
        SEM_VALUE_MAX = named.SEM_VALUE_MAX
        _rebuild = named._rebuild

        def __new__(cls, kind: int, value: int, most: int, *_name: object) -> SemLock:
            semaphore: SemLock = named._rebuild(new_semaphore(value), kind, most, None)
            return semaphore

    synchronize._multiprocessing.SemLock = SemLock
    synchronize.SemLock.__getstate__ = refuse_to_share


def refuse_to_share(_lock: object) -> None:
    raise OSError("in the landlock tier, only forked workers can share a lock or a queue")


def new_semaphore(value: int) -> int:
    """The address of one that lasts as long as the program."""
    # It keeps its name, so that the watchdog can count it.
    with tempfile.NamedTemporaryFile(prefix=".semaphore", delete=False) as file:
        os.write(file.fileno(), bytes(64))
        access, size = mmap.PROT_READ | mmap.PROT_WRITE, ctypes.c_size_t(64)
        address: int = LIBC.mmap(None, size, access, mmap.MAP_SHARED, file.fileno(), None)
    if address == ctypes.c_void_p(-1).value or LIBC.sem_init(ctypes.c_void_p(address), 1, value):
        raise OSError("cannot make a semaphore")
    return address
