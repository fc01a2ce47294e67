"""Scores `abacist ask` with Bash on the NL2SH tasks.

    python benchmarks/nl2sh.py DATA TASKS --abacist BINARY --results FILE --split tune -- -m MODEL

The tasks are about the files of nl2sh-files.sh, which are a read-only mount. That script and every
gold command run in the sandbox. A task counts if its two gold commands succeed, agree, and print
something other than 0, which many wrong commands print too. The first run lists those in the file
TASKS. Later runs read it, so that the splits stay the same when the sandbox gains a command.

An answer is right if it has the same lines as a gold command's output, with nothing more or less.
A list gives a line for each item. Blank lines, the width of spaces, and a path's leading `./` or
mount point are ignored. Order counts, unless a gold command walks folders and neither one sorts.
An abstention is wrong.

The report split is 30 of the tasks that count, at even steps, and the tune split is the others.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from eval_sets import Row, at_even_steps, read_lines
from scoring import Abacist, outcome, parse, score, value_of

REPORT_ROWS = 30
# Where a program finds its first mount.
MOUNT_POINT = "/scratch/work"
TASK_ROOTS = re.compile(r"(?<![\w./])/(?=(testbed|workspace)\b)")
PATH_PREFIX = re.compile(rf"(?<![\w./])({MOUNT_POINT}/|\./)+")
WALKS_FOLDERS = re.compile(r"\b(find|du|grep -\w*[rR]\w*)\b")


def relocated(text: str) -> str:
    return TASK_ROOTS.sub(f"{MOUNT_POINT}/", text)


def lines(record: Row, task: Row) -> list[str]:
    """A record's value, in the form in which it is compared."""
    value = value_of(record)
    if value is None:
        return []
    result = record["result"]
    text = "\n".join(map(str, value)) if result["type"] == "list" else result["text"]
    found = [" ".join(line.split()) for line in PATH_PREFIX.sub("", text).splitlines()]
    gold = "\n".join(task["gold"])
    if WALKS_FOLDERS.search(gold) and not re.search(r"\bsort\b", gold):
        found.sort()
    return [line for line in found if line]


def gold_lines(abacist: Abacist, files: Path, task: Row, which: int) -> list[str]:
    """What a gold command prints, or nothing if any part of it fails."""
    record = abacist.run(
        "exec", "-l", "bash", "--mount", ".", folder=files, stdin=task["gold"][which]
    )
    return lines(record, task) if record["status"] == "ok" and not record["stderr"] else []


def make_files(abacist: Abacist, files: Path) -> None:
    files.mkdir()
    script = Path(__file__).with_name("nl2sh-files.sh").read_text()
    record = abacist.run(
        "exec", "-l", "bash", "--mount", ".:rw", "--apply", folder=files, stdin=script
    )
    if record["status"] != "ok":
        sys.exit(f"nl2sh-files.sh failed: {record['error']}")


def countable(abacist: Abacist, files: Path, source: Path) -> list[Row]:
    tasks = [
        {"line": line, "input": relocated(row["input"]), "gold": list(map(relocated, row["gold"]))}
        for line, row in enumerate(read_lines(source), 1)
    ]
    firsts = [gold_lines(abacist, files, task, 0) for task in tasks]
    # Commands that show the clock must not agree by chance.
    time.sleep(60)
    return [
        task
        for task, first in zip(tasks, firsts, strict=True)
        if first not in ([], ["0"]) and first == gold_lines(abacist, files, task, 1)
    ]


def attempt(abacist: Abacist, files: Path, task: Row) -> Row:
    record = abacist.ask(task["input"], "-l", "bash", "--mount", ".", folder=files)
    # Outputs may hold the files' dates, so none is kept from one run to the next.
    gold = gold_lines(abacist, files, task, 0)
    right = bool(gold) and lines(record, task) == gold
    return {**outcome(task["input"], record, right), "gold": gold}


def split(tasks: list[Row], name: str) -> list[Row]:
    if len(tasks) < REPORT_ROWS:
        sys.exit(f"the report needs {REPORT_ROWS} tasks")
    report = at_even_steps(tasks, REPORT_ROWS)
    return report if name == "report" else [task for task in tasks if task not in report]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has questions/nl2sh.jsonl")
    parser.add_argument("tasks", type=Path, help="the list of tasks that count, made if missing")
    parser.add_argument("--split", choices=["report", "tune"], required=True)
    parser.add_argument("--rows", type=int, help="take this many of the split, at even steps")
    options, abacist = parse(parser)

    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder) / "files"
        make_files(abacist, files)
        if not options.tasks.exists():
            options.tasks.parent.mkdir(parents=True, exist_ok=True)
            found = countable(abacist, files, options.data / "questions/nl2sh.jsonl")
            options.tasks.write_text("".join(json.dumps(task) + "\n" for task in found))
        tasks = read_lines(options.tasks)
        print(f"{len(tasks)} tasks count", file=sys.stderr)
        chosen = split(tasks, options.split)
        if options.rows is not None:
            chosen = at_even_steps(chosen, min(options.rows, len(chosen)))
        score(
            {f"line {task['line']}": partial(attempt, abacist, files, task) for task in chosen},
            options.results,
        )


if __name__ == "__main__":
    main()
