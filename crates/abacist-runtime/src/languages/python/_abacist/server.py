"""The fork server: loads libraries once, then lets the lock-down library fork for each program."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys

from . import channel, errors, program, seeding
from .loading import LOADING
from .native import procedure
from .patching import PATCHER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

# SymPy loads these on first use, which would otherwise be on each program's clock.
LAZY_PARTS = {"sympy": ["sympy.assumptions.wrapper", "sympy.tensor.array.expressions"]}
BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
FLUSH_C_STREAMS = procedure("fflush")


def main() -> None:
    _, lockdown, pace, *libraries = sys.argv
    versions = {library: version for library in libraries if (version := preload(library))}
    if pace == "rehearse":
        from .rehearsal import rehearse_in_server

        rehearse_in_server(list(versions))
    if libraries and len(os.listdir("/proc/self/task")) > 1:
        # A library has started threads, which rules out forking. Each program imports it instead.
        os.execv(sys.executable, sys.orig_argv[: -len(libraries)])
    toolchain = ", ".join(["python " + sys.version.split()[0], *versions.values()])
    ready = channel.encode("ready", {"toolchain": toolchain})
    fork_for_each_program(lockdown)
    serve_one(ready, list(versions))


def fork_for_each_program(lockdown: str) -> None:
    """Returns only in a sandbox."""
    home = os.environ["HOME"]
    serve, after_fork = procedure("abacist_serve", lockdown), procedure("PyOS_AfterFork_Child")
    open_streams()
    # Collections would otherwise write to every object, and so copy the pages that forks share.
    gc.freeze()
    procedure("PyOS_BeforeFork")()
    serve()
    after_fork()
    if os.path.dirname(os.getcwd()) != os.path.dirname(home):
        move_to(os.getcwd())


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


def move_to(home: str) -> None:
    """With no namespaces, each sandbox's scratch folder has a path of its own."""
    scratch = os.path.dirname(home)
    os.environ.update(HOME=home, TMPDIR=f"{scratch}/tmp", MPLCONFIGDIR=f"{scratch}/tmp")
    errors.FILENAME = f"{scratch}/program.py"
    PATCHER.add("multiprocessing.synchronize", do_without_shared_memory)
    PATCHER.add("multiprocessing.context", fork_by_default)
    PATCHER.add("multiprocessing.heap", lambda heap: heap.Arena._dir_candidates.clear())


def fork_by_default(context: ModuleType) -> None:
    """From Python 3.14, the default needs a socket with a name."""
    context._default_context._default_context = context._concrete_contexts["fork"]


def do_without_shared_memory(synchronize: ModuleType) -> None:
    from .semaphores import keep_semaphores_in_files

    keep_semaphores_in_files(synchronize)


def serve_one(ready: bytes, libraries: list[str]) -> None:
    def rehearse() -> None:
        from .rehearsal import rehearse_in_sandbox

        rehearse_in_sandbox(libraries, flush_open_files)

    own_pid = os.getpid()
    request = channel.await_request(ready, rehearse)
    LOADING.start_reporting()
    seeding.seed_generators(request.seed)
    # Only through one of these can a program get at its own file.
    if "import" in request.source or "__file__" in request.source:
        save(request.source)
    report = program.run(request, finish_as_a_script_does)
    # A process that the program forked ends up here too.
    if os.getpid() == own_pid:
        channel.finish(report)
    os._exit(report["exit_code"])


def save(source: str) -> None:
    """Put the program where `inspect` and multiprocessing's `spawn` look for it."""
    try:
        with io.FileIO(errors.FILENAME, "w") as file:
            file.write(source.encode())
    except OSError:
        # The scratch folder is smaller than the program, which may need neither.
        return


def open_streams() -> None:
    """The streams of every program to come. Unbuffered, what was printed survives a timeout."""
    stream: io.TextIOBase
    # A stream notes whether it can seek, so these must be pipes now, as they will be then.
    for descriptor, end in enumerate(os.pipe()):
        os.dup2(end, descriptor)
        os.close(end)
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
    named = [value for value in vars(sys.modules["__main__"]).values() if type(value) in BUFFERED]
    for stream in (*named, sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            continue
    FLUSH_C_STREAMS(None)
