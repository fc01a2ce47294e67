"""What nl2sh.py and outside.py share: calling abacist, and a results file that can be resumed."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_sets import Row, read_lines

# Wrong usage, no model, no sandbox or an interruption: these say nothing about an answer.
FATAL_EXIT_CODES = (2, 3, 4, 130)


@dataclass
class Abacist:
    binary: Path
    ask_flags: list[str]

    def run(self, *arguments: str, folder: Path, stdin: str = "") -> Row:
        """Runs a command in `folder`, and returns its record."""
        done = subprocess.run(
            [self.binary.resolve(), *arguments, "--json"],
            cwd=folder,
            input=stdin,
            capture_output=True,
            text=True,
        )
        record: Row = json.loads(done.stdout or "{}")
        over_budget = (record.get("error") or {}).get("kind") == "budget"
        if not record or (done.returncode in FATAL_EXIT_CODES and not over_budget):
            sys.exit(f"abacist {arguments[0]} failed: {record.get('error') or done.stderr}")
        return record

    def ask(self, question: str, *flags: str, folder: Path) -> Row:
        """Asks with no reuse of earlier programs, and adds the `seconds` to the record."""
        started = time.monotonic()
        record = self.run(
            "ask", "-", "--fresh", *flags, *self.ask_flags, folder=folder, stdin=question
        )
        return {**record, "seconds": round(time.monotonic() - started, 1)}


def parse(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, Abacist]:
    """Reads the command line. What follows `--` is for `abacist ask`."""
    parser.add_argument("--abacist", type=Path, required=True, help="the path of the binary")
    parser.add_argument("--results", type=Path, required=True, help="a JSON Lines file to add to")
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:end])
    return options, Abacist(options.abacist, words[end + 1 :])


def value_of(record: Row) -> Any:
    return (record.get("result") or {}).get("value")


def outcome(question: str, record: Row, right: bool) -> Row:
    """A line of the results file. A failure or an abstention is wrong, whatever it left behind."""
    return {
        "question": question,
        "program": (record.get("program") or {}).get("source"),
        "value": value_of(record),
        "right": right and record["status"] in ("answered", "ok"),
        "confident": bool(record.get("confident")),
        "seconds": record["seconds"],
        "error": record.get("error"),
        "run": record.get("id"),
    }


def score(tasks: Mapping[str, Callable[[], Row]], results: Path) -> None:
    """Does the tasks that `results` lacks, and prints the totals of all of `tasks`."""
    results.parent.mkdir(parents=True, exist_ok=True)
    results.touch()
    done = {row["task"]: row for row in read_lines(results)}
    for name, task in tasks.items():
        if name not in done:
            done[name] = row = {"task": name, **task()}
            with results.open("a") as file:
                file.write(json.dumps(row) + "\n")
            verdict = "right" if row["right"] else "wrong"
            print(f"{name}: {verdict}, {row['seconds']} s", file=sys.stderr)
    rows = [done[name] for name in tasks]
    right = [row for row in rows if row["right"]]
    print(
        f"{len(right)} of {len(rows)} right; {sum(row['confident'] for row in rows)} confident, "
        f"of which {sum(row['confident'] for row in right)} right"
    )
