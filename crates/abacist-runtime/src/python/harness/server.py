"""The fork server: loads libraries once, then lets the lock-down library fork for each program."""

from __future__ import annotations

import atexit
import ctypes
import gc
import io
import os
import sys

from . import channel, program, seeding
from .errors import FILENAME

# SymPy loads these on first use, which would otherwise be on each program's clock.
LAZY_PARTS = {"sympy": ["sympy.assumptions.wrapper", "sympy.tensor.array.expressions"]}
FLUSH_C_STREAMS = ctypes.CDLL(None).fflush
WARM_UP = "rate = 12.5\ntotal = sum(rate * n for n in range(3))\nanswer = round(total / 2, 2)"


def main() -> None:
    _, lockdown, *libraries = sys.argv
    toolchain = ["python " + sys.version.split()[0], *filter(None, map(preload, libraries))]
    if libraries and len(os.listdir("/proc/self/task")) > 1:
        # A library has started threads, which rules out forking. Each program imports it instead.
        os.execv(sys.executable, sys.orig_argv[: -len(libraries)])
    serve = ctypes.PyDLL(lockdown).abacist_serve
    # Collections would otherwise write to every object, and so copy the pages that forks share.
    gc.freeze()
    ctypes.pythonapi.PyOS_BeforeFork()
    serve()
    ctypes.pythonapi.PyOS_AfterFork_Child()
    serve_one(", ".join(toolchain))


def preload(library: str) -> str | None:
    """Import a library and name its version. If it is missing, the program finds that out."""
    try:
        version = __import__(library).__version__
    except ImportError:
        return None
    for part in LAZY_PARTS.get(library, []):
        try:
            __import__(part)
        except ImportError:
            continue
    return f"{library} {version}"


def serve_one(toolchain: str) -> None:
    open_streams()
    # Touches the pages that a real program will need, before its clock starts.
    program.run(channel.Request(WARM_UP), flush_open_files)
    channel.send("ready", {"toolchain": toolchain})
    request = channel.Request(**channel.receive()["run"])
    seeding.seed_generators(request.seed)
    own_pid = os.getpid()
    save(request.source)
    report, exit_code = program.run(request, finish_as_a_script_does)
    # A process that the program forked ends up here too.
    if os.getpid() == own_pid:
        channel.send("done", report)
    os._exit(exit_code)


def save(source: str) -> None:
    """Put the program where `inspect` and multiprocessing's `spawn` look for it."""
    try:
        with open(FILENAME, "wb") as file:
            file.write(source.encode())
    except OSError:
        # The scratch folder is smaller than the program, which may need neither.
        return


def open_streams() -> None:
    """Replace the server's streams. Unbuffered, what was printed survives a timeout."""
    stream: io.TextIOBase
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        file = io.FileIO(descriptor, "w" if descriptor else "r", closefd=False)
        if descriptor:
            stream = io.TextIOWrapper(file, "utf-8", "backslashreplace", "\n", write_through=True)
        else:
            stream = io.TextIOWrapper(io.BufferedReader(file), "utf-8", "surrogateescape", "\n")
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def finish_as_a_script_does() -> None:
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    flush_open_files()


def flush_open_files() -> None:
    """The process ends with `_exit`, which is far quicker, and flushes nothing."""
    named = [value for value in vars(sys.modules["__main__"]).values() if is_a_file(value)]
    for stream in (*named, sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            continue
    FLUSH_C_STREAMS(None)


def is_a_file(value: object) -> bool:
    return type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
