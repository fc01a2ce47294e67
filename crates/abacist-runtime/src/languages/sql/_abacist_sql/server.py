"""The fork server: opens an empty database once, of which each program gets a copy."""

from __future__ import annotations

import sys

import duckdb
from _abacist import channel
from _abacist.server import fork_for_each_program

from .program import run

SETTINGS = {
    # A process with threads cannot be forked, and a replay must add floats in the same order.
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Else a name in a query could find a variable of the harness.
    "python_enable_replacements": False,
}
SAMPLE = """
WITH sales(kind, day, amount) AS (VALUES ('a', DATE '2020-01-02', 1.5), ('b', NULL, 2))
SELECT kind, max(day), round(sum(amount * 2) / count(*), 2) AS mean
FROM sales, range(3) WHERE amount > 1 GROUP BY kind ORDER BY mean
"""


def main() -> None:
    _, lockdown, pace = sys.argv
    duckdb.default_connection().close()
    connection = duckdb.connect(config=SETTINGS)

    def rehearse() -> None:
        channel.encode("done", run(connection, channel.Request(SAMPLE, policy="strict", seed=1)))

    if pace == "rehearse":
        rehearse()
    ready = channel.encode("ready", {"toolchain": f"duckdb {duckdb.__version__}"})
    fork_for_each_program(lockdown)
    channel.finish(run(connection, channel.await_request(ready, rehearse)))
