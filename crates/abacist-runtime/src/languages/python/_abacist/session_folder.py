"""The folder in which a session's attempt finds the earlier turns' files, and leaves its own."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import stat
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING

from . import channel, program, state

if TYPE_CHECKING:
    from collections.abc import Iterator

MOST_FILES = 100
# The time of the copies of earlier turns' files. A zip file can hold none before 1980.
COPIED_AT = 946_684_800


class SessionFolder:
    def __init__(self) -> None:
        self.work = os.getcwd()
        self.path = program.own_folder()
        self.given = f"{os.path.dirname(self.path)}/given"
        os.rename(self.path, self.given)

    def furnish(self, request: channel.Request) -> None:
        """Leaves only the files of the turns that were kept, as those left them.

        Each is written in place, so that a variable which has it open still reaches it.
        """
        wanted = {f"{self.path}/{name}" for name in request.files}
        parents = {str(parent) for path in wanted for parent in PurePath(path).parents}
        remove_all_but(self.path, wanted, {self.path, *parents})
        os.makedirs(self.path, exist_ok=True)
        for name, blob in request.files.items():
            with suppress(OSError):
                os.makedirs(os.path.dirname(f"{self.path}/{name}"), exist_ok=True)
                if blob in request.contents:
                    with open(f"{self.path}/{name}", "wb") as file:
                        file.write(base64.b64decode(request.contents[blob]))
                else:
                    shutil.copyfile(state.path_of(blob), f"{self.path}/{name}")
                # A later time then shows that the program has written the file again.
                os.utime(f"{self.path}/{name}", (COPIED_AT, COPIED_AT))
        for name in os.listdir(self.given):
            with suppress(FileExistsError):
                os.symlink(f"{self.given}/{name}", f"{self.path}/{name}")
        os.chdir(self.work)

    def send_files(self, request: channel.Request) -> list[str]:
        """Returns the warnings."""
        room, sent, left_out = request.most_file_bytes, 0, 0
        for name in files_in(self.path):
            path, earlier = f"{self.path}/{name}", request.files.get(name)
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


def remove_all_but(path: str, files: set[str], folders: set[str]) -> None:
    """A link, or a file that cannot be written, goes even if its path is one to keep."""
    with suppress(OSError):
        found = os.lstat(path)
        if not stat.S_ISDIR(found.st_mode):
            is_plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
            if not (path in files and is_plain and os.access(path, os.W_OK)):
                os.unlink(path)
        elif path in folders:
            for name in os.listdir(path):
                remove_all_but(f"{path}/{name}", files, folders)
        else:
            shutil.rmtree(path, ignore_errors=True)


def hash_of(path: str) -> str:
    """As the host names a file's content."""
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def files_in(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for path in (f"{parent}/{name}" for name in sorted(names) if not name.startswith(".")):
            if os.path.isfile(path) and not os.path.islink(path) and os.access(path, os.R_OK):
                yield os.path.relpath(path, folder)
