"""The commands that are interrupted. None of their writes is idempotent, so a repeat shows."""

import hashlib
import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from socketserver import BaseServer
from typing import Any

from cluster import Postgres
from harness import PATIENCE, Model, Site, eventually, fenced
from machine import Machine
from record import State, recorded_state

# What one write changes, as parts that must each change whole: a folder's files, or one database.
Content = dict[str, str]
Run = dict[str, Any]

CHANGE_FILES = """
for file in changed/*/* changed-too; do echo again >> "$file"; done
mkdir -p new/deep/deeper
for n in {1..15}; do printf '%5000s' "$n" >> "new/deep/deeper/$n"; done
mv moved new/moved
rm -r deleted becomes-a-folder
mkdir becomes-a-folder
echo inside | tee becomes-a-folder/file
"""
MAKE_TABLES = """
CREATE TABLE payments (amount integer);
CREATE TABLE accounts AS
WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 15000)
SELECT id, 100 AS balance, 'the account with the number ' || id AS name FROM ids;
"""
CHANGE_TABLES = """
UPDATE accounts SET balance = balance + 1;
INSERT INTO payments SELECT balance FROM accounts;
"""
SUM_TABLES = "SELECT count(*), sum(balance), (SELECT count(*) FROM payments) FROM accounts"


class Scenario:
    # The disks that the command writes to.
    disks: tuple[str, ...]
    # Whether the same command, after one that finished, is meant to do the work anew.
    starts_anew = False
    command: list[str]

    def prepare(self, machine: Machine, model: Model, cleanup: ExitStack) -> None:
        """Makes the home and the target that each round gets a copy of, and sets `command`."""
        raise NotImplementedError

    def begin_round(self, machine: Machine) -> None:
        """Sets up what cannot be copied."""

    def contents(self, machine: Machine) -> dict[str, Content]:
        """What each write's target holds, by the write's name. This must change nothing."""
        raise NotImplementedError

    def final_contents(self, machine: Machine) -> dict[str, Content]:
        """As `contents`, at the end of a round, when to look may change something."""
        return self.contents(machine)

    def recorded(self, runs: list[Run]) -> dict[str, State]:
        """What the command's runs, newest first, say of each write."""
        return {"write": recorded_state(runs[0]) if runs else State.NOT_MADE}


class ApplyToFolder(Scenario):
    disks = ("home", "target")

    def prepare(self, machine: Machine, model: Model, cleanup: ExitStack) -> None:
        make_files(machine.folder("target"))

    def begin_round(self, machine: Machine) -> None:
        # Staged changes name each file's inode, so they would not apply to a copy.
        execute(machine, "change.sh", CHANGE_FILES, "--mount", f"{machine.path('target')}:rw")
        self.command = ["runs", "apply", machine.json("runs", "show", "last")["id"]]

    def contents(self, machine: Machine) -> dict[str, Content]:
        return {"write": read_files(machine.folder("target"))}


class ApplyToSqlite(Scenario):
    disks = ("home", "target", "cache")

    def __init__(self, journal_mode: str) -> None:
        self.journal_mode = journal_mode

    def prepare(self, machine: Machine, model: Model, cleanup: ExitStack) -> None:
        make_sqlite(machine.folder("target"), self.journal_mode)
        self.command = stage_sql(machine, model, f"{machine.path('target')}/bank.db")

    def contents(self, machine: Machine) -> dict[str, Content]:
        return {"write": read_sqlite(machine.folder("target"))}


class ApplyToPostgres(Scenario):
    disks = ("home",)

    def prepare(self, machine: Machine, model: Model, cleanup: ExitStack) -> None:
        self.server = cleanup.enter_context(Postgres())
        self.server.sql(MAKE_TABLES)
        url = f"postgres://admin@127.0.0.1:{self.server.port}/postgres"
        self.command = stage_sql(machine, model, url)

    def begin_round(self, machine: Machine) -> None:
        self.server.sql(f"DROP TABLE accounts, payments; {MAKE_TABLES}")

    def contents(self, machine: Machine) -> dict[str, Content]:
        # The server may still be carrying out a killed client's COMMIT.
        clients = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
        eventually(lambda: self.server.sql(clients) == "1")
        return {"write": {"tables": self.server.sql(SUM_TABLES)}}


class SessionTurn(Scenario):
    disks = ("home",)
    starts_anew = True
    FIRST = "count = 0\ntext = 'a' * 100_000\nopen('log', 'w').write('first')"
    SECOND = "count += 1\ntext += 'b' * 100_000\nopen('log', 'a').write(' second')\ncount"
    LOOK = "[count, len(text), open('log').read()]"

    def prepare(self, machine: Machine, model: Model, cleanup: ExitStack) -> None:
        execute(machine, "first.py", self.FIRST, "--session", "work")
        program = write_program(machine, "second.py", self.SECOND)
        self.command = ["exec", program, "--session", "work"]

    def contents(self, machine: Machine) -> dict[str, Content]:
        return {"turn": {"session": str(machine.json("sessions", "show", "work"))}}

    def final_contents(self, machine: Machine) -> dict[str, Content]:
        contents = self.contents(machine)
        contents["turn"]["next turn"] = execute(machine, "look.py", self.LOOK, "--session", "work")
        return contents

    def recorded(self, runs: list[Run]) -> dict[str, State]:
        return {"turn": State.MADE if runs and runs[0]["status"] == "ok" else State.NOT_MADE}


class SerialSite(Site):
    """Answers in order, so once it has answered one request it has counted all earlier ones."""

    def process_request(self, request: Any, client_address: Any) -> None:
        # The delay leaves room for a kill between a request and its reply.
        time.sleep(0.01)
        BaseServer.process_request(self, request, client_address)

    def count_posts(self) -> int:
        with closing(HTTPConnection(self.host, timeout=PATIENCE)) as connection:
            connection.request("GET", "/")
            connection.getresponse().read()
        return self.count("POST", "/orders")


class Flow(Scenario):
    """A step for each of `writes`, after one that only gives a value."""

    starts_anew = True

    def __init__(self, writes: tuple[str, ...], disks: tuple[str, ...]) -> None:
        self.writes, self.disks = writes, disks

    def prepare(self, machine: Machine, model: Model, cleanup: ExitStack) -> None:
        self.site = cleanup.enter_context(SerialSite())
        # This makes the store, or half of the faults would land in its making.
        machine.output("runs", "list")
        make_sqlite(machine.folder("target"), "DELETE")
        make_files(machine.folder("target") / "folder")
        target = machine.path("target")
        steps = {
            "value": ("echo 42", []),
            "database": (CHANGE_TABLES, ["--db", f"{target}/bank.db", "--allow-write"]),
            "folder": (CHANGE_FILES, ["--mount", f"{target}/folder:rw"]),
            "request": (f"curl -sSf -d 1 {self.site.url}/orders", ["--allow-host", self.site.host]),
        }
        flow, flags = "", ["--apply"]
        for name in ("value", *self.writes):
            program, grants = steps[name]
            flags += grants
            flow += f"[[step]]\nname = '{name}'\nprogram = {json.dumps(program)}\n"
            is_sql = name == "database"
            flow += "language = 'sql'\n" if is_sql else "language = 'bash'\ndatabase = false\n"
        self.command = ["flow", "run", write_program(machine, "flow.toml", flow), *flags]

    def begin_round(self, machine: Machine) -> None:
        self.site.requests.clear()

    def contents(self, machine: Machine) -> dict[str, Content]:
        contents = {
            "database": read_sqlite(machine.folder("target")),
            "folder": read_files(machine.folder("target") / "folder"),
            "request": {"received": str(self.site.count_posts())},
        }
        return {write: contents[write] for write in self.writes}

    def recorded(self, runs: list[Run]) -> dict[str, State]:
        states = dict.fromkeys(self.writes, State.NOT_MADE)
        by_id = {run["id"]: run for run in runs}
        for step in runs[-1]["steps"] if runs else []:
            if step["step"] == "delegated" and step["name"] in states and step["run"] in by_id:
                states[step["name"]] = recorded_state(by_id[step["run"]])
        return states


class Import(Scenario):
    disks = ("home",)

    def prepare(self, machine: Machine, model: Model, cleanup: ExitStack) -> None:
        for number in range(4):
            execute(machine, "make.sh", f"seq {number} 40000 > numbers; echo {number}")
        execute(machine, "turn.sh", "echo 1", "--session", "work")
        export = str(machine.root / "export.jsonl")
        machine.output("runs", "export", export)
        shutil.rmtree(machine.folder("home"))
        machine.folder("home").mkdir()
        self.command = ["runs", "import", export]

    def contents(self, machine: Machine) -> dict[str, Content]:
        _header, _, records = machine.output("runs", "export").partition("\n")
        return {"import": {"store": digest(records.encode())}}

    def recorded(self, runs: list[Run]) -> dict[str, State]:
        return {"import": State.MADE if runs else State.NOT_MADE}


def write_program(machine: Machine, name: str, source: str) -> str:
    (machine.root / name).write_text(source)
    return str(machine.root / name)


def execute(machine: Machine, name: str, source: str, *flags: str) -> str:
    return machine.output("exec", write_program(machine, name, source), *flags)


def stage_sql(machine: Machine, model: Model, database: str) -> list[str]:
    """Only a model's changes to a database are staged."""
    model.says(fenced(CHANGE_TABLES, "sql"))
    question = "Add 1 to each balance, and enter each as a payment"
    run = machine.json("ask", question, "-l", "sql", "--db", database, "--allow-write")
    return ["runs", "apply", run["id"]]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def make_files(folder: Path) -> None:
    names = ["changed-too", "becomes-a-folder"]
    for parent in ("changed/a", "changed/b", "moved/inner", "deleted/inner", "kept"):
        (folder / parent).mkdir(parents=True)
        names += [f"{parent}/{number}" for number in range(15)]
    for name in names:
        (folder / name).write_text(f"{name}\n" * 400)
    (folder / "changed-too").chmod(0o755)


def read_files(folder: Path) -> Content:
    return {
        str(path.relative_to(folder)): f"{path.stat().st_mode:o} "
        + (digest(path.read_bytes()) if path.is_file() else "folder")
        for path in folder.rglob("*")
    }


def make_sqlite(folder: Path, journal_mode: str) -> None:
    # SQLite resolves the link in /proc by itself, and would not arrive in the namespace.
    with tempfile.TemporaryDirectory() as scratch:
        with closing(sqlite3.connect(f"{scratch}/bank.db")) as database:
            database.executescript(f"PRAGMA journal_mode = {journal_mode}; {MAKE_TABLES}")
        shutil.copy(f"{scratch}/bank.db", folder)


def read_sqlite(folder: Path) -> Content:
    """Reads a copy: to open the file itself would do the recovery that abacist has to do."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in folder.glob("bank.db*"):
            shutil.copy(file, scratch)
        queries = ("PRAGMA integrity_check", "PRAGMA journal_mode", SUM_TABLES)
        with closing(sqlite3.connect(f"{scratch}/bank.db")) as database:
            return {"tables": str([database.execute(query).fetchall() for query in queries])}


SCENARIOS = {
    "folder": ApplyToFolder(),
    "sqlite": ApplyToSqlite("DELETE"),
    "sqlite_wal": ApplyToSqlite("WAL"),
    "postgres": ApplyToPostgres(),
    "session": SessionTurn(),
    # A request is the last step, since a flow may stop for good at one that got no reply.
    "flow": Flow(("folder", "database"), disks=("home", "target", "cache")),
    "flow_post": Flow(("database", "request"), disks=("home", "target")),
    "import": Import(),
}
