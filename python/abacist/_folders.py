"""The files that a folder or a pattern stands for."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ._errors import Error

WILDCARD = re.compile(r"[*?\[]")


class Folder(NamedTuple):
    # What its table is named after.
    name: str
    # Each file, by its path within the folder.
    files: dict[str, Path]


def folder_of(given: object) -> Folder | None:
    """`None` unless `given` is a folder, or a pattern that is no file's own name."""
    if not isinstance(given, str | os.PathLike):
        return None
    path = Path(given)
    if path.is_dir():
        return listed(path, "**/*", path.resolve().name, f"{path}: the folder is empty")
    if path.exists() or not WILDCARD.search(str(path)):
        return None
    first = next(index for index, part in enumerate(path.parts) if WILDCARD.search(part))
    root = Path(*path.parts[:first])
    stem = re.split(r"[*?\[.]", path.name)[0].strip(" -_")
    name = stem if re.search(r"[^\W\d_]", stem) else root.resolve().name
    return listed(root, "/".join(path.parts[first:]), name, f"no file matches {path}")


def listed(root: Path, pattern: str, name: str, problem: str) -> Folder:
    found = {path.relative_to(root).as_posix(): path for path in sorted(root.glob(pattern))}
    # Hidden files, such as `.env` and those of `.git`, must not leave this machine.
    files = {
        within: path
        for within, path in found.items()
        if path.is_file() and "/." not in f"/{within}"
    }
    if not files:
        raise Error("usage", problem)
    return Folder(name or "data", files)
