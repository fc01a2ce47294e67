"""Writes the sets behind the accuracy figures, for `abacist eval`.

    python benchmarks/eval_sets.py DATA FOLDER postgres://USER@localhost:PORT

FOLDER gets `report/` and `tune/`. Rows are taken at even steps through each file. A source with no
tune file is tuned on rows that are not reported. The server needs a database for each of Defog's
dumps, named after it.
"""

import csv
import itertools
import json
import re
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# How many rows each set has in the report, and in the tuning.
SIZES = {
    "spider": (80, 24),
    "defog": (40, 8),
    "wtq": (50, 12),
    "tatqa": (50, 10),
    "convfinqa": (20, 2),
    "dates": (40, 4),
}


def read_lines(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def at_even_steps(rows: list[Row], count: int) -> list[Row]:
    return [rows[index * len(rows) // count] for index in range(count)]


def spider(path: Path) -> list[Row]:
    return [{**row, "db": str(path.parent / row["db"])} for row in read_lines(path)]


def gold_queries(listed: str) -> list[str]:
    """Defog puts `;` between alternatives, and `{a,b}` for any choice of those columns."""
    queries = []
    for query in filter(str.strip, listed.split(";")):
        braces = re.search(r"\{(.+?)\}", query)
        if not braces:
            queries.append(query)
            continue
        columns = braces[1].split(",")
        for size in range(1, len(columns) + 1):
            for chosen in map(",".join, itertools.combinations(columns, size)):
                queries.append(query.replace(braces[0], chosen, 1).replace("{}", chosen))
    return queries


def defog(path: Path, server: str) -> list[Row]:
    with path.open(newline="") as file:
        return [
            {
                "input": f"{row['question']} {row['instructions']}".strip(),
                "db": f"{server}/{row['db_name']}",
                "gold": gold_queries(row["query"]),
                "ordered": row["query_category"] == "order_by",
            }
            for row in csv.DictReader(file)
        ]


def wtq(path: Path) -> list[Row]:
    return [
        {**row, "files": [str(path.parent / name) for name in row["files"]]}
        for row in read_lines(path)
    ]


def convfinqa(path: Path) -> list[Row]:
    return [
        {
            "turns": row["questions"],
            "context": f"{row['text']}\n\n{row['table']}",
            "target": row["target"],
            "scale": "ratio",
        }
        for row in read_lines(path)
    ]


def main(data: Path, folder: Path, server: str) -> None:
    # Each set's rows, and those of its tune file if it has one.
    sources: dict[str, tuple[list[Row], list[Row] | None]] = {
        "spider": (
            spider(data / "sql/spider/report.jsonl"),
            spider(data / "sql/spider/tune.jsonl"),
        ),
        "defog": (defog(data / "sql/defog/questions.csv", server), None),
        "wtq": (wtq(data / "tables/wtq.jsonl"), None),
        "tatqa": (
            read_lines(data / "questions/tatqa-report.jsonl"),
            read_lines(data / "questions/tatqa-tune.jsonl"),
        ),
        "convfinqa": (convfinqa(data / "questions/convfinqa.jsonl"), None),
        "dates": (read_lines(data / "questions/bbh-date-understanding.jsonl"), None),
    }
    for name, (rows, tune_file) in sources.items():
        report = at_even_steps(rows, SIZES[name][0])
        others = tune_file or [row for row in rows if row not in report]
        for part, chosen in ("report", report), ("tune", at_even_steps(others, SIZES[name][1])):
            (folder / part).mkdir(parents=True, exist_ok=True)
            lines = "".join(json.dumps(row) + "\n" for row in chosen)
            (folder / part / f"{name}.jsonl").write_text(lines)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3])
