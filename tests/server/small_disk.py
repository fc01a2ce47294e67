"""A real disk that can be filled: a small tmpfs, in a mount namespace of its own."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

MEBIBYTE = 1 << 20
# The shell holds the namespace until its standard input closes.
MOUNT = 'mount -t tmpfs -o size="$1" none "$0" && echo mounted && read -r _'


class SmallDisk:
    """Commands that start with `wrapper` see it at `path`. The test itself sees it at `view`."""

    def __init__(self, path: Path, mebibytes: int) -> None:
        path.mkdir(exist_ok=True)
        command = ["unshare", "-Urm", "sh", "-c", MOUNT, str(path), f"{mebibytes}m"]
        self.keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.keeper.stdout is not None
        assert self.keeper.stdout.readline() == b"mounted\n"
        self.path, self.view = path, Path(f"/proc/{self.keeper.pid}/root{path}")
        self.wrapper = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", str(self.keeper.pid)]

    def __enter__(self) -> "SmallDisk":
        return self

    def __exit__(self, *_: object) -> None:
        self.keeper.communicate()

    def free(self) -> int:
        found = os.statvfs(self.view)
        return found.f_bavail * found.f_frsize

    def fill(self, leaving: int = 0) -> None:
        with (self.view / "filler").open("ab", buffering=0) as filler, suppress(OSError):
            filler.write(bytes(max(0, self.free() - leaving)))
        assert self.free() <= leaving

    def make_room(self) -> None:
        (self.view / "filler").unlink()
