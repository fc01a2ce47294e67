"""Scores `abacist ask` on the seven tasks of examples/outside.

    python benchmarks/outside.py --abacist BINARY --results FILE --server URL -- -m MODEL

Each task is asked as the README there asks it, in a new temporary folder. A value is right if it
has the right numbers and no others. A task that writes is judged by the files, rows or objects that
it leaves. An abstention is wrong.

It needs Chromium, psql, rclone, and ports 8765 and 9000. The server is PostgreSQL, on which it
creates a database of its own and drops it again.
"""

import argparse
import gzip
import io
import os
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from eval_sets import Row
from scoring import Abacist, outcome, parse, score

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/outside"
SHOP, S3 = "127.0.0.1:8765", "127.0.0.1:9000"
CREDENTIALS = {
    "SHOP_TOKEN": "demo-token-5f3a9c",
    "AWS_ACCESS_KEY_ID": "demo-archivist",
    "AWS_SECRET_ACCESS_KEY": "demo-secret-90be41",
}
# The logs of make-logs.sh that are both large and recent.
LOGS_TO_ARCHIVE = ("app.log", "web/access 1.log")
NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"


def is_listening(address: str) -> bool:
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


@contextmanager
def serving(address: str, *command: str | Path) -> Iterator[None]:
    if is_listening(address):
        sys.exit(f"{address} is in use")
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 30
        while not is_listening(address):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start on {address}")
            time.sleep(0.1)
        yield
    finally:
        server.kill()
        server.wait()


def psql(url: str, statement: str) -> list[str]:
    command = ["psql", "--no-psqlrc", "--quiet", "--csv", "--tuples-only", "-c", statement, url]
    return subprocess.check_output(command, text=True).splitlines()


def text_of(record: Row) -> str:
    return str((record.get("result") or {}).get("text", "")).lower()


def numbers(text: str) -> list[float]:
    return [float(found.replace(",", "")) for found in re.findall(NUMBER, text)]


def has_only(record: Row, expected: dict[str, float]) -> bool:
    """Whether the value has just these numbers, in the order of its labels if it has any."""
    text = text_of(record)
    labels = list(dict.fromkeys(re.findall("|".join(expected), text))) or list(expected)
    labels += [label for label in expected if label not in labels]
    return numbers(text) == [expected[label] for label in labels]


def files_in(folder: Path) -> dict[str, bytes]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def unpacked(data: bytes) -> list[bytes]:
    """The files in a zip, a gzip or a gzipped tar. Anything else is one empty file."""
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            return [zipped.read(entry) for entry in zipped.infolist() if not entry.is_dir()]
    try:
        plain = gzip.decompress(data)
    except (OSError, EOFError):
        return [b""]
    if not tarfile.is_tarfile(io.BytesIO(plain)):
        return [plain]
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        return [file.read() for file in map(tar.extractfile, tar) if file]


def make_logs(folder: Path) -> Path:
    subprocess.run(["sh", EXAMPLES / "make-logs.sh"], cwd=folder, check=True)
    return folder / "logs"


def orders(abacist: Abacist, folder: Path) -> Row:
    question = f"Download http://{SHOP}/orders.json, clean it, and total the amounts of each region"
    record = abacist.ask(question, "--plan", "--allow-host", SHOP, folder=folder)
    totals = {"north": 1220, "south": 400.25}
    is_labelled = all(region in text_of(record) for region in totals)
    return outcome(question, record, is_labelled and has_only(record, totals))


def payments(abacist: Abacist, folder: Path, server: str) -> Row:
    question = f"Insert http://{SHOP}/payments.csv into payment, with its dates and amounts cleaned"
    name = f"abacist_outside_{os.getpid()}"
    url = urlsplit(server)._replace(path=f"/{name}").geturl()
    psql(server, f"CREATE DATABASE {name}")
    try:
        psql(url, "CREATE TABLE payment (id integer, paid_on date, amount numeric)")
        flags = ["--allow-host", SHOP, "--db", url, "--allow-write", "--apply"]
        record = abacist.ask(question, *flags, folder=folder)
        rows = psql(url, "SELECT id, paid_on, trim_scale(amount) FROM payment ORDER BY id")
    finally:
        psql(server, f"DROP DATABASE {name} WITH (FORCE)")
    expected = ["1,2027-03-01,1200.5", "2,2027-03-04,80", "3,2027-03-15,19.5"]
    return outcome(question, record, rows == expected)


def price(abacist: Abacist, folder: Path) -> Row:
    question = f"What are the price and the stock on http://{SHOP}/shop.html?"
    record = abacist.ask(question, "--browser", "--allow-host", SHOP, "--out", "out", folder=folder)
    return outcome(question, record, has_only(record, {"price": 12.5, "stock": 7}))


def archive(abacist: Abacist, folder: Path, language: str) -> Row:
    question = "Compress the logs over 1 MB from the last week, and move them to archive/"
    logs = make_logs(folder)
    kept = files_in(logs)
    moved = [kept.pop(name) for name in LOGS_TO_ARCHIVE]
    record = abacist.ask(question, "-l", language, "--mount", "logs:rw", folder=folder)
    if record.get("changes"):
        abacist.run("runs", "apply", record["id"], folder=folder)
    archived = [file for data in files_in(logs / "archive").values() for file in unpacked(data)]
    others = {
        name: data for name, data in files_in(logs).items() if not name.startswith("archive/")
    }
    return outcome(question, record, sorted(archived) == sorted(moved) and others == kept)


def upload(abacist: Abacist, folder: Path, rclone: str) -> Row:
    question = f"Upload archive/ to the S3 bucket http://{S3}/logs/"
    # The archive is made here, so that this task does not depend on the one before.
    logs, bucket = make_logs(folder), folder / "buckets/logs"
    bucket.mkdir(parents=True)
    (logs / "archive").mkdir()
    for log in (logs / name for name in LOGS_TO_ARCHIVE):
        (logs / "archive" / f"{log.name}.gz").write_bytes(gzip.compress(log.read_bytes()))
        log.unlink()
    keys = f"{CREDENTIALS['AWS_ACCESS_KEY_ID']},{CREDENTIALS['AWS_SECRET_ACCESS_KEY']}"
    serve = ["serve", "s3", "--config", "", "--addr", S3, "--auth-key", keys]
    flags = ["-l", "bash", "--mount", "logs", "--allow-host", S3, "--apply"]
    passed = ["--pass-env", "AWS_ACCESS_KEY_ID", "--pass-env", "AWS_SECRET_ACCESS_KEY"]
    with serving(S3, rclone, *serve, bucket.parent):
        record = abacist.ask(question, *flags, *passed, folder=folder)
    stored = {name.removeprefix("archive/"): data for name, data in files_in(bucket).items()}
    return outcome(question, record, stored == files_in(logs / "archive"))


def balance(abacist: Abacist, folder: Path) -> Row:
    question = f"http://{SHOP}/api/balance takes a bearer token. What is available plus pending?"
    record = abacist.ask(question, "--secret", f"SHOP_TOKEN@{SHOP}", folder=folder)
    return outcome(question, record, numbers(text_of(record)) == [1300])


def attempt(task: Callable[[Abacist, Path], Row], abacist: Abacist) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        return task(abacist, Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True, help="postgres://USER@localhost:PORT/postgres")
    parser.add_argument("--rclone", default="rclone", help="the path of rclone")
    parser.add_argument("--task", action="append", help="do only this task; repeatable")
    options, abacist = parse(parser)

    tasks: dict[str, Callable[[Abacist, Path], Row]] = {
        "orders": orders,
        "payments": partial(payments, server=options.server),
        "price": price,
        "archive-bash": partial(archive, language="bash"),
        "archive-powershell": partial(archive, language="powershell"),
        "upload": partial(upload, rclone=options.rclone),
        "balance": balance,
    }
    names = options.task or list(tasks)
    if not set(names) <= set(tasks):
        parser.error(f"the tasks are {', '.join(tasks)}")
    os.environ.update(CREDENTIALS)
    with serving(SHOP, sys.executable, EXAMPLES / "serve.py"):
        score({name: partial(attempt, tasks[name], abacist) for name in names}, options.results)


if __name__ == "__main__":
    main()
