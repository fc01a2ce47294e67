"""Times the peers that have only a Python interface.

Standard input is a JSON object: the peer, its programs, and the pause before each. Standard output
is a JSON list, with the milliseconds and the value of each program.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Run = Callable[[str], object]


@contextmanager
def monty() -> Iterator[Run]:
    """A new session for each program, from a warm pool."""
    from pydantic_monty import Monty, MontyError

    def run(source: str) -> object:
        try:
            with pool.checkout() as session:
                return session.feed_run(f"{source}\nanswer")
        except MontyError:
            return None

    with Monty() as pool:
        yield run


@contextmanager
def jupyter() -> Iterator[Run]:
    """A new kernel for each program, which is how Jupyter gives a fresh state."""
    from jupyter_client.manager import start_new_kernel

    started: list[Any] = []

    def run(source: str) -> object:
        manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
        started.append((manager, client))
        wanted = {"answer": "float(answer)"}
        reply = client.execute(source, user_expressions=wanted, reply=True, timeout=60)
        return reply["content"]["user_expressions"]["answer"]["data"]["text/plain"]

    try:
        yield run
    finally:
        for manager, client in started:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def main() -> None:
    job = json.load(sys.stdin)
    timed = []
    with {"monty": monty, "jupyter": jupyter}[job["peer"]]() as run:
        for source in job["programs"]:
            time.sleep(job["pause_ms"] / 1000)
            start = time.perf_counter()
            value = run(source)
            timed.append([(time.perf_counter() - start) * 1000, str(value)])
    json.dump(timed, sys.stdout)


if __name__ == "__main__":
    main()
