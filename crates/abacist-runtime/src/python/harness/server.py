"""The fork server: loads libraries once, then lets the lock-down library fork for each program."""

from __future__ import annotations

import atexit
import ctypes
import gc
import io
import os
import sys

from . import channel, program, seeding

# SymPy loads these on first use, which would otherwise be on each program's clock.
LAZY_PARTS = {"sympy": ["sympy.assumptions.wrapper", "sympy.tensor.array.expressions"]}
WARM_UP = "rate = 12.5\ntotal = sum(rate * n for n in range(3))\nanswer = round(total / 2, 2)"


def main() -> None:
    _, lockdown, *libraries = sys.argv
    toolchain = ["python " + sys.version.split()[0], *filter(None, map(preload, libraries))]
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
    program.run(channel.Request(WARM_UP))
    channel.send("ready", {"toolchain": toolchain})
    request = channel.Request(**channel.receive()["run"])
    seeding.seed_generators(request.seed)
    own_pid = os.getpid()
    report, exit_code = program.run(request)
    finish_as_a_script_does()
    # A process that the program forked ends up here too.
    if os.getpid() == own_pid:
        channel.send("done", report)
    os._exit(exit_code)


def open_streams() -> None:
    """Replace the server's streams. Unbuffered, what was printed survives a timeout."""
    stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, "r", closefd=False)), "utf-8-sig")
    stdin.reconfigure(errors="surrogateescape")
    stdout, stderr = (
        io.TextIOWrapper(
            io.FileIO(descriptor, "w", closefd=False),
            "utf-8",
            "backslashreplace",
            write_through=True,
        )
        for descriptor in (1, 2)
    )
    for name, stream in (("stdin", stdin), ("stdout", stdout), ("stderr", stderr)):
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def finish_as_a_script_does() -> None:
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            continue
