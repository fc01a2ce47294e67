"""Describes an exception in the program's own terms, with none of the harness's frames."""

from __future__ import annotations

import errno

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType

# Beside the working directory, so that it is not among the program's own files. Where the scratch
# folder is elsewhere, the server changes this.
FILENAME = "/scratch/program.py"
# The code objects of the program that is running, by their ids.
OWN_CODE: dict[int, CodeType] = {}


class RejectedError(Exception):
    """The harness itself found fault with the program or its value."""

    def __init__(self, kind: str, name: str, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.name = name
        self.line = line


def from_a_query(said: str, line: int | None = None) -> RejectedError:
    """The host gives a name and a message."""
    name, _, message = said.partition(": ")
    kind = {"Timeout": "timeout", "RowLimit": "output", "MemoryLimit": "memory"}.get(
        name, "runtime"
    )
    is_named = bool(message) and name.isidentifier()
    return RejectedError(kind, *((name, message) if is_named else ("DatabaseError", said)), line)


def describe(error: BaseException) -> dict[str, object]:
    kind, name, message = kind_of(error), type(error).__name__, message_of(error)
    frames = program_frames(error.__traceback__)
    if isinstance(error, RejectedError):
        kind, name = error.kind, error.name
        frames = [(error.line, "")] if error.line else frames
    elif isinstance(error, SyntaxError) and not frames:
        kind, message = "syntax", error.msg
        frames = [(error.lineno, "")] if error.lineno else []
    return {"kind": kind, "name": name, "message": message, "frames": frames}


def source_lines(source: str) -> list[str]:
    """The lines as the parser counts them. `splitlines` would also split at a form feed."""
    return source.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def note_compiled(code: CodeType) -> None:
    """Take note of this program's code, and of the functions and classes in it."""
    OWN_CODE[id(code)] = code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            note_compiled(constant)


def is_own(code: CodeType) -> bool:
    """A function of an earlier turn has the same file name, and the lines of another program."""
    return id(code) in OWN_CODE


def program_frames(entry: TracebackType | None) -> list[tuple[int, str]]:
    frames: list[tuple[int, str]] = []
    while entry:
        code = entry.tb_frame.f_code
        frame = (entry.tb_lineno or 0, "" if code.co_name == "<module>" else code.co_name)
        if code.co_filename == FILENAME and is_own(code) and frames[-1:] != [frame]:
            frames.append(frame)
        entry = entry.tb_next
    return frames


def message_of(error: BaseException) -> str:
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return f"the program exited with status {error.code}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        return not_installed(error.name)
    try:
        return str(error)
    except Exception:
        return ""


def not_installed(module: str) -> str:
    return f"the module `{module}` is not installed"


def kind_of(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "memory"
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EFBIG):
            return "disk"
        if error.errno == errno.ENOMEM:
            return "memory"
        if error.errno == errno.EAGAIN and is_at_process_limit():
            return "processes"
    if isinstance(error, RuntimeError) and error.args == ("can't start new thread",):
        return "processes"
    return "runtime"


def is_at_process_limit() -> bool:
    """Tell a refused fork from a socket that would block, which raises the same error."""
    import os

    try:
        if os.fork() == 0:
            os._exit(0)
    except OSError:
        return True
    return False
