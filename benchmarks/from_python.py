"""Times the sandbox where frameworks call it, beside pydantic-monty and bubblewrap, in one run.

    python benchmarks/from_python.py DATA/programs/codex-gsm8k.jsonl [PART...]

It needs the wheel's package and `abacist` on PATH, pydantic-monty, pandas, `bwrap`, and
ABACIST_CACHE with Python installed. Every program is distinct, has its value checked, and is
stored. The sides of a ratio take turns, and a pause before each program lets a pool refill.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import abacist
from pydantic_monty import Monty

PARTS = ["fresh", "fork", "cold", "sustained"]
PAUSE = 0.015
CALLS = 200
ROWS = 1_000_000
Case = tuple[str, float]
Runner = Callable[[str], Any]


def arithmetic(path: str) -> list[Case]:
    """The recorded programs that need no import and no loop, with their values."""
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    plain = [row for row in rows if not any(word in row["program"] for word in ("import", "while"))]
    return [(row["program"], row["executed"]) for row in plain if type(row["executed"]) is float]


def milliseconds(work: Callable[[], Any], expected: float | None = None) -> float:
    time.sleep(PAUSE)
    started = time.perf_counter()
    value = work()
    elapsed = (time.perf_counter() - started) * 1000
    if expected is not None and not math.isclose(float(value), expected, rel_tol=1e-6):
        sys.exit(f"a program gave {value}, and not {expected}")
    return elapsed


def medians(runners: dict[str, Runner], cases: list[Case]) -> dict[str, float]:
    def timed(run: Runner, source: str, value: float) -> float:
        return milliseconds(lambda: run(source), value)

    rounds = [{name: timed(run, *case) for name, run in runners.items()} for case in cases]
    return {name: statistics.median(one[name] for one in rounds) for name in runners}


def show(name: str, own: float, peer_name: str, peer: float) -> None:
    print(f"{name}: {own:.3f}, against {peer:.3f} for {peer_name}: {own / peer:.3f}x", flush=True)


def in_bubblewrap(source: str) -> str:
    """The interpreter that abacist runs, with nothing else of the host but its C library."""
    toolchains = Path(os.environ["ABACIST_CACHE"]).glob("toolchains/python-*/bin")
    prefix = min(toolchains, key=os.path.getmtime).parent
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
    for path in ("/usr/lib", "/lib", "/lib64"):
        command += ["--ro-bind-try", path, path]
    command += ["--ro-bind", str(prefix), "/opt/python", "--proc", "/proc", "--dev", "/dev"]
    command += ["/opt/python/bin/python3", "-s", "-c", f"{source}\nprint(ans)"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def fresh_exec(source: str) -> Any:
    return abacist.exec(f"{source}\nanswer = ans").value


def fresh(cases: list[Case]) -> None:
    def in_monty(source: str) -> Any:
        with pool.checkout() as checked_out:
            return checked_out.feed_run(f"{source}\nans")

    def turn(source: str) -> Any:
        return sessions[-1].exec(f"{source}\nanswer = ans").value

    with Monty() as pool:
        # An agent's session has a few dozen variables, and not those of hundreds of programs.
        rounds, sessions = [], []
        for start in range(0, 300, 10):
            sessions.append(abacist.session())
            sessions[-1].exec("1")
            runners: dict[str, Runner] = {"Monty": in_monty, "exec": fresh_exec, "turn": turn}
            rounds.append(medians(runners, cases[start : start + 10]))
            sessions.pop().delete()
    times = {name: statistics.median(one[name] for one in rounds) for name in runners}
    show("a fresh exec, ms", times["exec"], "Monty", times["Monty"])
    show("a session's turn, ms", times["turn"], "Monty", times["Monty"])

    source = f"""import time
times = []
for n in range({CALLS}):
    started = time.perf_counter()
    assert double(n) == 2 * n
    times.append(time.perf_counter() - started)
answer = sorted(times)[{CALLS // 2}] * 1000"""
    calls = [abacist.exec(source, tools={"double": lambda n: 2 * n}).value for _ in range(9)]
    show("a call of a function, ms", statistics.median(calls), "Monty", times["Monty"])


def fork(_: list[Case]) -> None:
    """Each side ends once a first program has summed a column."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        lines = (f"{n},store {n % 50},{n % 7},{n % 1000 / 4}\n" for n in range(ROWS))
        path.write_text("id,store,units,price\n" + "".join(lines))
        source, total = "int(rows.units.sum())", sum(n % 7 for n in range(ROWS))
        root = abacist.session()
        root.exec(source, files=path)
        loads, forks, made = [], [], []

        def load() -> Any:
            made.append(abacist.session())
            return made[-1].exec(source, files=path).value

        def branch() -> Any:
            made.append(root.fork())
            return made[-1].exec(source).value

        for _round in range(7):
            loads.append(milliseconds(load, total))
            made.pop().delete()
            forks.append(milliseconds(branch, total))
        alone = [milliseconds(lambda: made.append(root.fork())) for _round in range(7)]
        crowded = [milliseconds(branch, total) for _round in range(40)][-7:]
        for name, times in [("a fork", alone), ("with a turn", forks), ("beside 50 more", crowded)]:
            show(
                f"loading again, ms ({name})",
                statistics.median(loads),
                name,
                statistics.median(times),
            )
        for session in [root, *made]:
            session.delete()


def cold(cases: list[Case]) -> None:
    def from_the_shell(source: str) -> str:
        program = f"{source}\nanswer = ans"
        return subprocess.check_output(["abacist", "exec"], input=program, text=True)

    times = medians({"exec": from_the_shell, "bubblewrap": in_bubblewrap}, cases[300:400])
    show("a cold exec, ms", times["exec"], "bubblewrap", times["bubblewrap"])


def sustained(cases: list[Case]) -> None:
    def rate(run: Runner, some: list[Case]) -> float:
        started = time.perf_counter()
        with ThreadPoolExecutor(4) as pool:
            values = list(pool.map(run, [source for source, _ in some]))
        elapsed = time.perf_counter() - started
        pairs = zip(values, some, strict=True)
        if not all(math.isclose(float(got), value, rel_tol=1e-6) for got, (_, value) in pairs):
            sys.exit("a program gave a wrong value")
        return len(some) / elapsed

    thirds = [cases[start::3] for start in range(3)]
    rates = [(rate(fresh_exec, some), rate(in_bubblewrap, some)) for some in thirds]
    own, peer = (statistics.median(side) for side in zip(*rates, strict=True))
    show("programs a second, 4 callers", own, "bubblewrap", peer)


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
        sys.exit(__doc__)
    cases = arithmetic(sys.argv[1])
    with tempfile.TemporaryDirectory(dir=os.environ["ABACIST_CACHE"]) as home:
        os.environ["ABACIST_HOME"] = home
        abacist.exec("1")
        for part in sys.argv[2:] or PARTS:
            globals()[part](cases)
        abacist.exec.__self__.close()  # type: ignore[attr-defined]


if __name__ == "__main__":
    main()
