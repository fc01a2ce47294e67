import sys
from collections import defaultdict
from pathlib import Path

import pytest

# For its harness.
sys.path.append(str(Path(__file__).parents[1] / "server"))

COLUMNS = ("rounds", "interrupted", "partial", "half made", "failed")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Counts the rounds of each scenario, fault and disk.

    A round is `interrupted` if the fault stopped the command. It is `partial` if that left an
    unfinished run, a stray file or a target that is `half made`.
    """
    cases = defaultdict(list)
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            if tally := dict(report.user_properties).get("fault round"):
                cases[tally["case"]].append(tally | {"rounds": True, "failed": report.failed})
    if not cases:
        return
    rows = [*sorted(cases.items()), ("all", [tally for case in cases.values() for tally in case])]
    terminalreporter.section("fault rounds")
    terminalreporter.line(" " * 24 + "".join(f"{name:>13}" for name in COLUMNS) + "  failed seeds")
    for case, tallies in rows:
        counts = "".join(f"{sum(t.get(name, 0) for t in tallies):13}" for name in COLUMNS)
        seeds = sorted(tally["seed"] for tally in tallies if tally["failed"] and case != "all")
        terminalreporter.line(f"{case:24}{counts}  {' '.join(map(str, seeds))}".rstrip())
