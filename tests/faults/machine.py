"""Small real disks, in a mount namespace of their own, and abacist's commands on them."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import BINARY, CACHE, PATIENCE, Model, environment, eventually

DISKS = ("home", "target", "cache", "tmp")
DISK_BYTES = 16 << 20
# The namespace lasts until `cat` reads the end of its input, so it cannot outlive the test.
HOLD_DISKS = f"""
for disk; do mount -t tmpfs -o size={DISK_BYTES},mode=755 tmpfs "$disk" || exit; done
echo mounted
exec cat
"""


class Machine:
    """A tmpfs for each of `DISKS`. Each has the folder `files`, so that ballast can lie beside it.

    Every machine with one `root` has the same paths, so a write that was staged on one can be
    applied on a copy.
    """

    def __init__(self, root: Path, model: Model) -> None:
        self.root = root
        for disk in DISKS:
            (root / disk).mkdir(exist_ok=True)
        # An ordinary user keeps their id: as root of a namespace, abacist would need a `nobody`.
        is_root = os.geteuid() == 0
        as_user = [] if is_root else ["--map-current-user", "--keep-caps"]
        command = ["unshare", "--mount", *as_user, "sh", "-c", HOLD_DISKS, "sh", *DISKS]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(command, cwd=root, **pipes)
        assert self.holder.stdout.readline() == b"mounted\n", "cannot mount a tmpfs"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--mount", "--wd"]
        self.enter += [] if is_root else ["--user", "--preserve-credentials"]
        for disk in DISKS:
            self.folder(disk).mkdir()
        self.folder("cache").joinpath("data").mkdir(mode=0o700)
        for shared in ("toolchains", "helpers"):
            Path(CACHE, shared).mkdir(parents=True, exist_ok=True)
            self.folder("cache").joinpath(shared).symlink_to(Path(CACHE, shared).absolute())
        self.env = environment(self.path("home"), model) | {
            "ABACIST_CACHE": self.path("cache"),
            "ABACIST_TIMEOUT": "60s",
            "TMPDIR": self.path("tmp"),
        }

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *_: object) -> None:
        self.holder.communicate()

    def path(self, disk: str) -> str:
        """The disk's folder, as abacist sees it."""
        return str(self.root / disk / "files")

    def folder(self, disk: str) -> Path:
        """The disk's folder, as the test reaches it from outside the namespace."""
        return Path(f"/proc/{self.holder.pid}/root{self.path(disk)}")

    def save(self, image: Path) -> None:
        for disk in ("home", "target"):
            shutil.copytree(self.folder(disk), image / disk)

    def load(self, image: Path) -> None:
        for disk in ("home", "target"):
            shutil.copytree(image / disk, self.folder(disk), dirs_exist_ok=True)

    def room(self, disk: str) -> int:
        """Its free bytes."""
        return shutil.disk_usage(self.folder(disk)).free

    def fill(self, disk: str, room: int) -> Path:
        """Leaves only `room` bytes free, until the file that this returns is deleted."""
        ballast = self.folder(disk).with_name("ballast")
        with ballast.open("wb", buffering=0) as file:
            # This writes only as much as fits.
            written = file.write(bytes(DISK_BYTES))
            file.truncate(written - room)
        return ballast

    def start(self, *args: str) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*self.enter, BINARY, *args], env=self.env, text=True, **pipes)

    def run(self, *args: str) -> subprocess.CompletedProcess[str]:
        return finish(self.start(*args))

    def output(self, *args: str) -> str:
        """The standard output of a command that must succeed."""
        ran = self.run(*args)
        assert ran.returncode == 0, f"`{' '.join(args)}` fails: {ran.stderr}{ran.stdout[:500]}"
        return ran.stdout

    def json(self, *args: str) -> Any:
        return json.loads(self.output(*args, "--json"))

    def wait_until_idle(self) -> None:
        """A sandbox's launcher outlives its command for a moment, to clean up."""
        namespace = os.readlink(f"/proc/{self.holder.pid}/ns/mnt")

        def is_idle() -> bool:
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    is_inside = os.readlink(process / "ns/mnt") == namespace
                    if is_inside and int(process.name) != self.holder.pid:
                        return False
            return True

        eventually(is_idle)


def finish(process: subprocess.Popen[str]) -> subprocess.CompletedProcess[str]:
    with process:
        try:
            stdout, stderr = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
