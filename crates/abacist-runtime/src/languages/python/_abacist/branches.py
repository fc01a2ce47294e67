"""The forks of a session, which share its sandbox.

Each branch is a process that holds a state. Only the active one reads the host's orders. The others
are stopped, and their temporary files are set aside in a folder named by their number.
"""

from __future__ import annotations

import os
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

# Whatever a program leaves in these folders of the scratch folder is its branch's own.
TEMPORARY = ("tmp", "shm")


class Branches:
    def __init__(self, scratch: str, shared: list[str]) -> None:
        """`shared` are names in `scratch` that belong to no branch, beside those that exist."""
        self.scratch = Path(scratch)
        self.folder = self.scratch / ".branches"
        self.shared = {*os.listdir(scratch), *shared, self.folder.name}
        self.number = 0

    def fork(self, number: int) -> bool:
        """Returns whether it could. In the new branch, it returns once that is made active."""
        try:
            for path in self.own_files():
                copy(self.scratch / path, self.files_of(number) / path)
            self.files_of(number).mkdir(parents=True, exist_ok=True)
            middle = os.fork()
        except OSError:
            shutil.rmtree(self.folder / str(number), ignore_errors=True)
            return False
        if middle:
            has_forked = os.waitpid(middle, 0)[1] == 0
            return has_forked and self.send_signal(number, signal.SIGSTOP)
        # The branch is an orphan, so that init reaps it whenever it ends.
        try:
            if process := os.fork():
                self.pid_file(number).write_text(str(process))
                os._exit(0)
        except OSError:
            os._exit(1)
        self.number = number
        self.wait()
        return True

    def switch(self, number: int) -> bool:
        """Hands over to that branch, until this one is active again. False if it has gone."""
        if not self.send_signal(number, 0):
            return False
        self.files_of(self.number).mkdir(parents=True, exist_ok=True)
        self.pid_file(self.number).write_text(str(os.getpid()))
        move(self.own_files(), self.scratch, self.files_of(self.number))
        move(files_in(self.files_of(number), set(TEMPORARY)), self.files_of(number), self.scratch)
        os.symlink(str(self.number), self.folder / f"{number}/woken-by")
        self.send_signal(number, signal.SIGCONT)
        self.wait()
        return True

    def end(self, number: int) -> bool:
        self.send_signal(number, signal.SIGKILL)
        shutil.rmtree(self.folder / str(number), ignore_errors=True)
        return True

    def wait(self) -> None:
        """The branch that takes over stops this one, which could miss a wake-up by doing so."""
        link = self.folder / f"{self.number}/woken-by"
        while not link.is_symlink():
            time.sleep(0.0002)
        self.send_signal(int(os.readlink(link)), signal.SIGSTOP)
        link.unlink()

    def send_signal(self, number: int, which: int) -> bool:
        try:
            os.kill(int(self.pid_file(number).read_text()), which)
        except (OSError, ValueError):
            return False
        return True

    def pid_file(self, number: int) -> Path:
        return self.folder / f"{number}/pid"

    def files_of(self, number: int) -> Path:
        return self.folder / f"{number}/files"

    def own_files(self) -> list[str]:
        return files_in(self.scratch, self.shared)


def files_in(root: Path, shared: set[str]) -> list[str]:
    """The paths of what a branch has in `root`, which is laid out as the scratch folder is."""
    paths = [name for name in os.listdir(root) if name not in shared]
    for folder in TEMPORARY:
        with suppress(OSError):
            paths += [f"{folder}/{name}" for name in os.listdir(root / folder)]
    return paths


def move(paths: list[str], source: Path, target: Path) -> None:
    for path in paths:
        (target / path).parent.mkdir(exist_ok=True)
        shutil.move(source / path, target / path)


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
