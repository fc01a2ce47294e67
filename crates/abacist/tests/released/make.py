"""Has a released binary write one of each stored format, for `tests/all/released.rs` to open.

    python3 make.py BINARY FOLDER

FOLDER must not exist. What is committed is never made again: a later release adds a folder.
It needs PostgreSQL's server, and works in /tmp/abacist-fixture, whose path the records hold.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

WORK = Path("/tmp/abacist-fixture")
HOME = WORK / "home"
# A flow is known by its whole path, and this one leads to the same file wherever a test runs.
HERE = "/proc/self/cwd"

FILES = {
    "sales.csv": "region,sku,amount,day\nNorth,1.10,10.50,2026-11-03\nSouth,2.25,4.25,2026-11-20\n",
    "config.toml": """version = 1
model = "openai/fixture"
timeout = "60s"
parallel = 1

[tools.order]
url = "http://127.0.0.1:PORT/order"
method = "POST"
parameters = ["item: string"]
""",
    "templates/brief.toml": """format = 1
name = "brief"
version = 3
extends = "python"
task = "Be brief."
""",
    "schema.json": '{"type": "integer", "minimum": 0.5, "examples": [1, null, true]}',
    "set.jsonl": '{"input": "Six times seven?", "target": 42}\n{"input": "Two?", "target": 2}\n',
    # Its second step writes, and its last fails until `parts` is set.
    "stopped.toml": '''format = 1
parameters = { parts = 0 }

[[step]]
name = "best"
language = "sql"
database = false
type = "text"
program = "SELECT region FROM sales ORDER BY amount DESC LIMIT 1"

[[step]]
name = "placed"
question = "Order for the \\"best\\" region's shop"
policy = "open"
program = """
# cafe\\u0301 \\u00a0 caf\\u00e9 \\u58f2\\u4e0a \\\\ \\t.
order(best)
"""

[[step]]
name = "share"
needs = ["best", "placed"]
program = "placed // {{parts}}"
''',
    # The model writes its second step, whose write is held.
    "waiting.toml": """[[step]]
name = "large"
program = "open('note.txt', 'w').write('rush'); sales[sales.amount > 5]"

[[step]]
name = "placed"
language = "python"
question = "Order for the large sale"

[[step]]
name = "twice"
program = "placed * 2"
""",
}

replies: list[str] = []


class Server(BaseHTTPRequestHandler):
    """The model, which gives `replies` in order, and the shop."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        body, kind = "42", "application/json"
        if self.path != "/order":
            choice = {"delta": {"content": replies.pop(0)}, "finish_reason": "stop"}
            body, kind = f"data: {json.dumps({'choices': [choice]})}\n\n", "text/event-stream"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def abacist(*args: str, says: tuple[str, ...] = (), stdin: str = "", exits: int = 0) -> str:
    replies.extend(says)
    ran = subprocess.run([BINARY, *args], input=stdin, capture_output=True, text=True, cwd=HOME)
    assert ran.returncode == exits and not replies, (args, ran.stderr)
    return ran.stdout


def python(*sources: str) -> tuple[str, ...]:
    return tuple(f"```python\n{source}\n```" for source in sources)


def newest_run() -> str:
    return str(json.loads(abacist("runs", "list", "--json"))["runs"][0]["id"])


def use_everything() -> dict[str, str]:
    """Returns the token, and the ids of the runs that wait to be applied."""
    names, sales = {}, ("-f", "sales.csv")
    taxed = python("rate = 0.2\nanswer = sales[sales.sku > 2].amount.sum() * rate")
    abacist("ask", "What is 20% tax on the skus over 2?", *sales, says=taxed)
    abacist("recipe", "save", "last", "tax")
    abacist("runs", "rate", "last", "right")
    wanted = ("--type", "integer", "--schema", "schema.json", "--template", "brief")
    abacist("ask", "How many sales?", *sales, *wanted, says=python("len(sales)"))

    first = "rate = 3\nsales.loc[0, 'amount'] = 20\nopen('kept.txt', 'w').write('kept')\nrate"
    abacist("exec", "--session", "budget", *sales, stdin=first)
    abacist("ask", "Twice the rate?", "--session", "budget", says=python("rate * 2"))

    ordering = python("order(sales.region[0]) + 1")
    abacist("ask", "Order one", *sales, "--tool", "order", says=ordering)
    names["held"] = newest_run()
    abacist("ask", "Order one", *sales, "--tool", "order", "--session", "shop", says=ordering)
    names["held in a session"] = newest_run()
    (HOME / "notes").mkdir()
    abacist("exec", "-l", "bash", "--mount", "notes:rw", stdin="echo hello >new.txt")
    names["staged"] = newest_run()

    abacist("flow", "run", f"{HERE}/stopped.toml", *sales, "--tool", "order", exits=1)
    waiting = ("flow", "run", f"{HERE}/waiting.toml", *sales, "--tool", "order")
    with_the_note = python("order(large.region[0] + open('note.txt').read())")
    abacist(*waiting, "--policy", "open", says=with_the_note, exits=1)
    plan = "1. placed (python): Order it.\n2. half (python): Halve placed."
    steps = (plan, *python("order(sales.region[1])", "placed / 0"))
    planning = ("ask", "--plan", "Order, and halve", *sales, "--tool", "order", "--apply")
    abacist(*planning, "--attempts", "1", says=steps, exits=1)

    abacist("eval", "set.jsonl", "--results", "results.jsonl", says=python("6 * 7", "1 + 2"))
    (HOME / "scorer.toml").write_text(abacist("eval", "fit", "results.jsonl"))
    names["token"] = abacist("token", "create", "reports", "--scope", "runs").strip()
    abacist("runs", "export", "export.jsonl")
    return names


def dump_in_postgresql() -> str:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    folder = WORK / "postgres"
    folder.mkdir()
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)

    def run(name: str, *args: str) -> str:
        command = [str(programs / name), *args]
        return subprocess.check_output(command, cwd=folder, user=user, text=True)

    run("initdb", "data", "--username=admin", "--auth=trust", "--encoding=UTF8", "--no-locale")
    run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h '' -k {folder}")
    try:
        url = f"postgres://admin@localhost/postgres?host={folder}"
        abacist("runs", "import", "--store", url, stdin=(HOME / "export.jsonl").read_text())
        return run("pg_dump", "--no-owner", "-h", str(folder), "-U", "admin", "postgres")
    finally:
        run("pg_ctl", "stop", "-D", "data")


def main(out: Path) -> None:
    server = HTTPServer(("127.0.0.1", 0), Server)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, text in FILES.items():
        (HOME / name).parent.mkdir(parents=True, exist_ok=True)
        (HOME / name).write_text(text.replace("PORT", str(server.server_port)))
    os.environ.update(
        ABACIST_HOME=str(HOME),
        OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1",
        OPENAI_API_KEY="none",
    )
    (HOME / "names.json").write_text(json.dumps(use_everything(), indent=2) + "\n")
    (HOME / "postgres.sql").write_text(dump_in_postgresql())
    (HOME / "config.toml").write_text(FILES["config.toml"])
    with closing(sqlite3.connect(HOME / "store.sqlite")) as store:
        store.execute("VACUUM")
    shutil.copytree(HOME, out, ignore=shutil.ignore_patterns("*lock", "flows"))


if __name__ == "__main__":
    BINARY = Path(sys.argv[1]).resolve()
    WORK.mkdir()
    try:
        main(Path(sys.argv[2]))
    finally:
        shutil.rmtree(WORK)
