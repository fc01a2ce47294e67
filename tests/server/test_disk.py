"""Full disks, killed commands, and how much is kept and for how long."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import pytest
from cluster import Cluster
from harness import (
    BINARY,
    CACHE,
    PATIENCE,
    ROOT,
    Model,
    Server,
    Site,
    attempt,
    environment,
    eventually,
    guest,
    ok,
    output,
    refusal,
    run,
    submit,
    upload,
)
from small_disk import MEBIBYTE, SmallDisk

Serve = Callable[..., Server]
Ran = subprocess.CompletedProcess[str]
RELEASED = ROOT / "crates/abacist/tests/released/0.1.0"
PRUNE_ALL = ("runs", "prune", "--older-than", "0s")
PATIENT = {"ABACIST_TIMEOUT": "60s"}


def writes_a_file(mebibytes: int) -> str:
    return f"import os\nopen('made.bin', 'wb').write(os.urandom({mebibytes} << 20))"


def sets_a_variable(mebibytes: int, name: str = "big") -> str:
    return f"import os\n{name} = os.urandom({mebibytes} << 20)"


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def litter_in(*folders: Path) -> list[Path]:
    return [path for folder in folders for path in folder.rglob(".*tmp*")]


def holding(text: str, *folders: Path) -> list[Path]:
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if text.encode() in path.read_bytes()]


def in_proc(pid: int | str, name: str) -> str:
    """Empty if the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def name_of(pid: int) -> str:
    return in_proc(pid, "comm")


def descendants(pid: int) -> list[int]:
    found = []
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, in_proc(pid, f"task/{task}/children").split()):
                found += [child, *descendants(child)]
    return found


def own_cache(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    Path(CACHE, "toolchains").mkdir(parents=True, exist_ok=True)
    (folder / "toolchains").symlink_to(Path(CACHE, "toolchains"))
    return folder


class User:
    """The command line, with a home, a data cache and a temporary folder of its own."""

    def __init__(self, folder: Path, model: Model) -> None:
        self.home, self.cache, self.tmp = folder / "home", folder / "cache", folder / "tmp"
        self.tmp.mkdir()
        own = {"ABACIST_CACHE": str(own_cache(self.cache)), "TMPDIR": str(self.tmp)}
        self.env = environment(self.home, model) | own | PATIENT
        self.wrapper: list[str] = []

    def run(self, *args: str | Path, stdin: str = "") -> Ran:
        command = [*self.wrapper, BINARY, *args]
        return subprocess.run(
            command, env=self.env, input=stdin, capture_output=True, text=True, timeout=PATIENCE
        )

    def does(self, *args: str | Path, stdin: str = "") -> str:
        ran = self.run(*args, stdin=stdin)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.strip()

    def turn(self, source: str, *flags: str | Path) -> str:
        return self.does("exec", "--session", "s", *flags, stdin=source)

    def statuses(self) -> list[str]:
        return [one["status"] for one in json.loads(self.does("runs", "list", "--json"))["runs"]]


@pytest.fixture
def user(tmp_path: Path, model: Model) -> User:
    return User(tmp_path, model)


@pytest.fixture
def disk(user: User) -> Iterator[SmallDisk]:
    """The user's home."""
    with SmallDisk(user.home, 32) as small:
        user.wrapper = small.wrapper
        yield small


def assert_full(ran: Ran, name: str, folder: Path) -> None:
    assert (ran.returncode, ran.stdout) == (4, ""), ran.stderr
    assert f"the {name} folder {folder} is full" in ran.stderr


@pytest.mark.parametrize("what", ["file", "value", "input"])
def test_a_disk_that_fills_fails_the_run_and_leaves_a_sound_chain(
    user: User, disk: SmallDisk, tmp_path: Path, what: str
) -> None:
    user.does("exec", stdin="1")
    disk.fill(leaving=MEBIBYTE)
    program = tmp_path / "program.py"
    program.write_text({"file": writes_a_file(4), "value": "'x' * 900_000", "input": "1"}[what])
    stdin = "x" * 4 * MEBIBYTE if what == "input" else ""
    ran = user.run("exec", program, "--stdin", "-", stdin=stdin)
    assert_full(ran, "home", user.home)
    disk.make_room()
    assert user.statuses() == ["failed", "ok"]
    user.does("runs", "verify")
    assert "is full" in user.does("runs", "show", "last", "--out", tmp_path / "out")
    export = user.does("runs", "export")
    user.env["ABACIST_HOME"] = str(tmp_path / "other")
    user.does("runs", "import", stdin=export)
    assert litter_in(disk.view, user.cache, user.tmp) == []


@pytest.mark.parametrize("store", ["new", "new with no reserve", "released"])
def test_pruning_frees_a_disk_with_no_byte_left(user: User, disk: SmallDisk, store: str) -> None:
    if store == "released":
        shutil.copy(RELEASED / "store.sqlite", disk.view)
    for _ in range(3):
        user.does("exec", stdin=writes_a_file(3))
    user.turn("kept = 42")
    if store != "new":
        (disk.view / "store.reserve").unlink()
    disk.fill()
    assert_full(user.run("exec", stdin="1"), "home", user.home)
    disk.fill()
    assert json.loads(user.does(*PRUNE_ALL, "--json"))["pruned"] >= 4
    assert disk.free() > 6 * MEBIBYTE
    assert user.turn("kept") == "42"
    user.does("runs", "verify")
    assert litter_in(disk.view, user.cache) == list(user.cache.glob("abacist-*")) == []


def test_deleting_a_session_frees_a_disk_with_no_byte_left(user: User, disk: SmallDisk) -> None:
    user.turn(sets_a_variable(3))
    # With no reserve, and no log's index to use again, the store cannot be opened.
    for name in ["store.reserve", "store.sqlite-shm"]:
        (disk.view / name).unlink(missing_ok=True)
    disk.fill()
    assert_full(user.run("sessions", "list"), "home", user.home)
    user.does("sessions", "delete", "s")
    assert disk.free() > 2 * MEBIBYTE
    assert json.loads(user.does("sessions", "list", "--json"))["sessions"] == []


def test_a_store_that_was_half_written_back_is_restored(user: User) -> None:
    user.does("exec", stdin="1")
    store, copy = user.home / "store.sqlite", user.cache / "abacist-1"
    with closing(sqlite3.connect(store)) as opened:
        opened.execute("VACUUM INTO ?", [str(copy)])
    store.write_bytes(os.urandom(8192))
    (user.home / "store.restore").symlink_to(copy)
    assert user.statuses() == ["ok"]
    assert not copy.exists() and not (user.home / "store.restore").is_symlink()


def test_health_says_when_the_store_cannot_be_written(
    user: User, disk: SmallDisk, serve: Serve
) -> None:
    server = serve(wrapper=disk.wrapper, env=PATIENT)
    for recover in [disk.make_room, lambda: user.does(*PRUNE_ALL)]:
        run(server.http, writes_a_file(5))
        disk.fill()
        health = server.client(None).get("/healthz")
        assert refusal(health) == (503, "storage")
        assert "home folder is full" in health.text and str(user.home) not in health.text
        for refused in [
            attempt(server.http),
            server.http.post("/v1/files?name=a.txt", content=b"x" * MEBIBYTE),
        ]:
            assert refusal(refused) == (500, "storage") and "is full" in refused.text
        recover()
        assert ok(server.http.get("/healthz")) == {"status": "ok"}
        assert run(server.http, "6 * 7")["result"]["value"] == 42
    user.does("runs", "verify")
    assert litter_in(disk.view) == []


def test_a_turn_that_does_not_fit_on_the_disk_leaves_no_mark(user: User, disk: SmallDisk) -> None:
    user.turn("count = 1")
    before = bytes_in(disk.view / "sessions")
    disk.fill(leaving=2 * MEBIBYTE)
    ran = user.run("exec", "--session", "s", stdin=f"count += 1\n{sets_a_variable(4)}")
    assert_full(ran, "home", user.home)
    assert bytes_in(disk.view / "sessions") == before
    assert user.statuses() == ["failed", "ok"]
    assert user.turn("count") == "1"


def test_a_turn_that_is_killed_while_it_is_saved_leaves_no_mark(user: User, tmp_path: Path) -> None:
    user.turn("count = 1")
    program = tmp_path / "slow.py"
    pickling = "lambda _: __import__('subprocess').run(['sleep', '50'])"
    program.write_text(f"count += 1\nslow = type('Slow', (), {{'__reduce__': {pickling}}})()")
    with subprocess.Popen([BINARY, "exec", program, "--session", "s"], env=user.env) as saving:
        eventually(lambda: "sleep\n" in map(name_of, descendants(saving.pid)))
        saving.kill()
    assert user.statuses() == ["unfinished", "ok"]
    assert len(json.loads(user.does("sessions", "show", "s", "--json"))["turns"]) == 1
    assert user.turn("count") == "1"


def test_an_import_that_does_not_fit_can_be_made_again(user: User, disk: SmallDisk) -> None:
    user.does("exec", stdin=writes_a_file(4))
    export = user.does("runs", "export")
    for file in disk.view.glob("store.*"):
        file.unlink()
    disk.fill(leaving=3 * MEBIBYTE)
    assert_full(user.run("runs", "import", stdin=export), "home", user.home)
    assert disk.free() > MEBIBYTE // 2
    disk.make_room()
    user.does("runs", "import", stdin=export)
    assert user.statuses() == ["ok"]


def test_a_full_cache_is_named(user: User, tmp_path: Path) -> None:
    table = tmp_path / "large.csv"
    table.write_text("n\n" + "".join(f"{n}\n" for n in range(100_000)))
    with SmallDisk(tmp_path / "small", 8) as small:
        user.wrapper, user.env["ABACIST_CACHE"] = small.wrapper, str(small.path)
        small.fill(leaving=64 << 10)
        assert_full(user.run("inspect", table), "cache", small.path)
        assert_full(user.run("inspect", "-", stdin=table.read_text()), "cache", small.path)
        assert litter_in(small.view) == []


@pytest.mark.parametrize("flags", [[], ["--session", "s"]])
def test_a_full_temporary_folder_is_not_the_programs_fault(user: User, flags: list[str]) -> None:
    with SmallDisk(user.tmp, 1) as small:
        user.wrapper = small.wrapper
        ran = user.run("exec", "--isolation", "landlock", *flags, stdin=writes_a_file(2))
        assert_full(ran, "temporary", user.tmp)


def test_the_next_command_removes_what_a_killed_one_left(user: User) -> None:
    pipes = {"stdin": subprocess.PIPE}
    with subprocess.Popen([BINARY, "inspect", "-"], env=user.env, **pipes) as reading:
        eventually(lambda: litter_in(user.cache))
        user.does("runs", "list")
        assert litter_in(user.cache) != []
        reading.kill()
    for folder in [user.tmp, user.home / "sessions", user.home / "tokens/guest/files"]:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".abacist-tmp-left").write_text("half")
    user.does("runs", "list")
    assert litter_in(user.home, user.cache, user.tmp) == []


def test_pruning_removes_the_file_of_a_run_that_was_killed_before_its_first_step(
    user: User,
) -> None:
    user.does("runs", "list")
    with closing(sqlite3.connect(user.home / "store.sqlite")) as store, store:
        store.execute("INSERT INTO uses VALUES ('killed', 'hash')")
        store.execute("INSERT INTO blobs VALUES ('hash', 'an orphan')")
    assert holding("an orphan", user.home)
    user.does(*PRUNE_ALL)
    assert holding("an orphan", user.home) == []


def test_an_import_refuses_a_file_with_no_line_break_before_it_has_read_it(user: User) -> None:
    header = user.does("runs", "export").splitlines()[0]
    for start, why, most_read in [
        ("", "this is no export", 1),
        (f"{header}\n", "this is no export", 1),
        (f"{header}\n{{", "the limit for a line is 256M", 257),
    ]:
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = subprocess.Popen([BINARY, "runs", "import"], env=user.env, bufsize=0, **pipes)
        with command, pytest.raises(BrokenPipeError):
            assert command.stdin and command.stderr
            try:
                command.stdin.write(start.encode())
                for _ in range(most_read + 1):
                    command.stdin.write(b"a" * MEBIBYTE)
            finally:
                command.stdin.close()
                said = command.stderr.read().decode()
        assert command.returncode == 2 and why in said


def test_ten_turns_can_be_undone_and_older_versions_go(serve: Serve) -> None:
    server = serve(env=PATIENT)
    http = server.http
    runs = [run(http, f"n = {n}\n{sets_a_variable(1)}", session="s")["id"] for n in range(14)]
    ok(http.get("/v1/sessions/s"))
    assert bytes_in(server.home / "sessions") // MEBIBYTE == 11
    assert "no longer has" in http.post(f"/v1/runs/{runs[1]}/replay").text
    for _ in range(10):
        ok(http.post("/v1/sessions/s/undo"))
    refused = http.post("/v1/sessions/s/undo")
    assert refusal(refused) == (400, "usage") and "undo 10 turns" in refused.text
    assert run(http, "n, len(big)", session="s")["result"]["value"] == [3, MEBIBYTE]


def test_a_write_that_waits_keeps_the_state_that_it_needs(serve: Serve, site: Site) -> None:
    server = serve("--allow-host", site.host, env=PATIENT)
    run(server.http, "order = 'first'", session="s")
    source = f"import requests\nrequests.post('{site.url}/orders', data=order).status_code"
    held = run(server.http, source, session="s", allow_host=[site.host])
    assert held["staged"]
    for n in range(12):
        run(server.http, f"order = 'later {n}'", session="s")
    applied = server.command("runs", "apply", held["id"])
    assert site.requests == [("POST", "/orders", b"first")], applied.stderr


def test_sessions_count_toward_the_quota(serve: Serve) -> None:
    server = serve(config="server.max_stored = '5M'", env=PATIENT)
    http, folder = guest(server), server.home / "tokens/guest"
    run(http, "count = 1", session="s")
    refused = attempt(http, source=f"count += 1\n{sets_a_variable(20)}", session="s")
    assert refusal(refused) == (400, "usage") and "max_stored" in refused.text
    assert bytes_in(folder) < MEBIBYTE
    # Old versions give way to a new one.
    for _ in range(4):
        run(http, sets_a_variable(2), session="s")
        assert bytes_in(folder) < 5 * MEBIBYTE
    assert run(http, "count", session="s")["result"]["value"] == 1
    too_much = http.post("/v1/files?name=a.txt", content=b"x" * 4 * MEBIBYTE)
    assert refusal(too_much) == (413, "too_large")
    assert http.delete("/v1/sessions/s").status_code == 204
    upload(http, "a.txt", b"x" * 4 * MEBIBYTE)
    assert refusal(attempt(http, source=sets_a_variable(2), session="s")) == (400, "usage")


def test_a_cluster_bounds_its_sessions_through_any_front(cluster: Cluster) -> None:
    cluster.worker()
    one, other = [cluster.front(config="server.max_stored = '5M'", env=PATIENT).http for _ in "ab"]
    for n, http in enumerate([one, other] * 2):
        run(http, f"n = {n}\n{sets_a_variable(2)}", session="s")
    refused = attempt(one, source=sets_a_variable(4), session="t")
    assert refusal(refused) == (400, "usage") and "max_stored" in refused.text
    ok(one.post("/v1/sessions/s/undo"))
    assert refusal(other.post("/v1/sessions/s/undo")) == (400, "usage")
    assert run(other, "n, len(big)", session="s")["result"]["value"] == [2, 2 * MEBIBYTE]


def memory_below(pid: int) -> int:
    """What all the descendants of a process hold, with shared pages counted once."""
    rollups = "".join(in_proc(child, "smaps_rollup") for child in descendants(pid))
    return sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.MULTILINE))) * 1024


def test_idle_sessions_sleep_to_keep_the_memory_budget(serve: Serve) -> None:
    server = serve(config="memory_budget = '400M'\nmemory = '256M'\ndisk = '16M'", env=PATIENT)
    for n in range(8):
        run(server.http, f"n = {n}\nbig = b'x' * (60 << 20)", session=f"s{n}")
    ok(server.http.get("/v1/sessions/s7"))
    # A sandbox takes a moment to end.
    time.sleep(1)
    assert 60 * MEBIBYTE < memory_below(server.process.pid) < 400 * MEBIBYTE
    for n in range(8):
        woken = run(server.http, "n, len(big)", session=f"s{n}")
        assert (woken["result"]["value"], woken["warnings"]) == ([n, 60 << 20], [])


def test_a_deleted_upload_goes_from_the_cache_with_its_last_holder(
    serve: Serve, tmp_path: Path
) -> None:
    cache = own_cache(tmp_path / "cache")
    server = serve(env={"ABACIST_CACHE": str(cache)} | PATIENT)
    own, other, content = server.http, guest(server), b"name,n\nzanzibar,1\n"
    for _ in range(2):
        ids = [upload(http, "t.csv", content) for http in [own, other]]
        for http, id in zip([own, other], ids, strict=True):
            assert run(http, "len(t)", files=[id])["result"]["value"] == 1
        run(own, "1", files=ids[:1], session="s")
        for http, path in [(own, f"files/{ids[0]}"), (other, f"files/{ids[1]}")]:
            assert http.delete(f"/v1/{path}").status_code == 204
            assert holding("zanzibar", cache / "data")
        assert run(own, "len(t)", session="s")["result"]["value"] == 1
        assert own.delete("/v1/sessions/s").status_code == 204
        assert holding("zanzibar", cache / "data", server.home) == []


def test_a_deleted_database_goes_from_the_cache(serve: Serve, tmp_path: Path, shop: Path) -> None:
    cache = own_cache(tmp_path / "cache")
    http = serve(env={"ABACIST_CACHE": str(cache)} | PATIENT).http
    id = upload(http, "shop.db", shop.read_bytes())
    ok(http.post("/v1/inspect", json={"db": id}))
    assert holding("orders", cache / "data")
    assert http.delete(f"/v1/files/{id}").status_code == 204
    assert holding("orders", cache / "data") == []


def test_pruned_runs_and_deleted_sessions_leave_none_of_their_data(
    user: User, tmp_path: Path
) -> None:
    for name in ["ofarun", "ofasession"]:
        (tmp_path / f"{name}.csv").write_text(f"name,n\nrow {name},1\n")
    copies = "df.to_csv('copy.csv')"
    user.does("exec", "-f", tmp_path / "ofarun.csv", stdin=copies)
    user.turn(copies, "-f", tmp_path / "ofasession.csv")
    user.turn("1")
    folders = user.home, user.cache / "data"
    user.does("runs", "prune", "--older-than", "1h")
    assert holding("row ofarun", user.cache / "data")
    user.does(*PRUNE_ALL)
    assert holding("row ofarun", *folders) == []
    assert holding("row ofasession", user.cache / "data")
    user.does("sessions", "delete", "s")
    assert holding("row ofasession", *folders) == []


def test_a_pending_job_is_masked_in_an_export_and_imports_as_failed(
    serve: Serve, tmp_path: Path
) -> None:
    secrets = ["sk-ant-api03-" + "k3y" * 12, "EMP-123456", "the password of the shop"]
    config = "redact_patterns = ['EMP-\\d{6}']\n[server]\njob_concurrency = 0\npass_env = ['SHOP']"
    server = serve(config=config, env={"SHOP": secrets[2]})
    masked = [submit(server.http, exec={"source": "1", "stdin": secret}) for secret in secrets]
    plain = submit(server.http, exec={"source": "6 * 7"}, idempotency_key=secrets[1])
    export = server.command("runs", "export").stdout
    assert [secret for secret in secrets if secret in export] == []
    other = serve(env={"ABACIST_HOME": str(tmp_path / "other")} | PATIENT)
    assert other.command("runs", "import", stdin=export).returncode == 0
    for id in masked:
        failed = output(other.http, id)
        assert failed["status"] == "failed" and "masked" in failed["error"]["message"]
    assert output(other.http, plain)["result"]["value"] == 42
