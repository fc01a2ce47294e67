"""How much of a server one token can take: bodies, uploads, the pool and sessions."""

import io
import json
import os
import select
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import (
    ANSWER,
    CACHE,
    FOREVER,
    PATIENCE,
    QUESTION,
    TOKEN,
    Held,
    attempt,
    eventually,
    guest,
    head,
    ok,
    refusal,
    reply_on,
    run,
    upload,
)

BUSY = (429, "busy")


def test_bodies_and_uploads_have_limits(serve):
    server = serve(config="[server]\nmax_body = '1K'\nmax_upload = '2K'\nmax_stored = '3K'")
    http, too_large = server.http, (413, "too_large")
    body = json.dumps({"source": "1" * 1024}).encode()
    for content in [body, iter([body])]:
        assert refusal(http.post("/v1/exec", content=content)) == too_large
    for content in [b"x" * 2049, iter([b"x" * 2049])]:
        assert refusal(http.post("/v1/files?name=a.txt", content=content)) == too_large
    assert refusal(http.post("/v1/files", files={"file": ("a.txt", b"x" * 2049)})) == too_large
    kept = upload(http, "a.txt", b"x" * 2048)
    assert refusal(http.post("/v1/files?name=b.txt", content=b"x" * 2048)) == too_large
    assert [path.name for path in (server.home / "files").iterdir()] == [kept]
    assert upload(guest(server), "a.txt", b"x" * 2048)


def test_a_refusal_reaches_a_client_that_is_still_sending(server):
    for token, expected in [("wrong", (401, "unauthorized")), (TOKEN, (413, "too_large"))]:
        connection = server.connect()
        connection.sendall(head("/v1/exec", 20 << 20, token) + b" " * (20 << 20))
        assert refusal(reply_on(connection)) == expected


def test_a_form_may_be_large_only_in_its_file(server):
    large = b"x" * (5 << 20)
    assert ok(server.http.post("/v1/files", files={"file": ("a", large)}), 201)["bytes"] == len(
        large
    )
    padded = {"note": (None, large), "file": ("a", b"a")}
    assert refusal(server.http.post("/v1/files", files=padded)) == (400, "usage")


def test_a_token_has_only_so_many_bodies_under_way(serve):
    server = serve(config="server.max_body = '1K'")
    stalled = [server.connect() for _ in range(17)]
    for connection in stalled:
        connection.sendall(head("/v1/exec", 1024) + b" " * 1023)
    refused, _, _ = select.select(stalled, [], [], PATIENCE)
    assert refusal(reply_on(refused[0])) == BUSY
    assert run(guest(server), "1")["status"] == "ok"
    for connection in stalled:
        connection.close()
    assert eventually(lambda: attempt(server.http, stdin="x" * 100).status_code == 200)


def test_a_token_holds_only_so_many_sessions_and_databases_at_once(serve, model, shop):
    model.otherwise = held = Held(ANSWER)
    server = serve("--db", f"shop={shop}", config="server.max_stateful = 1")
    waiting = server.begin("/v1/ask", QUESTION | {"session": "first"})
    held.has(1)
    for fields in [{"session": "second"}, {"db": "shop"}, {"agent": True}]:
        assert refusal(server.http.post("/v1/ask", json=QUESTION | fields)) == BUSY
    assert run(server.http, "1")["status"] == run(guest(server), "1", session="a")["status"] == "ok"
    held.release()
    assert ok(reply_on(waiting))["status"] == "answered"
    assert run(server.http, "1", session="second")["status"] == "ok"


def test_a_token_that_fills_the_pool_keeps_no_other_out(serve):
    server = serve(config="concurrency = 2\nmax_queue = 4\ntimeout = '120s'")
    greedy, modest = server.new_token("greedy"), server.new_token("modest")
    crowd = []
    for count in range(1, 7):
        crowd.append(server.begin("/v1/exec", {"source": FOREVER}, greedy))
        eventually(
            lambda n=count: server.metric("pool_running") + server.metric("queue_depth") == n
        )
    assert refusal(attempt(server.client(greedy))) == BUSY
    waiting = server.begin("/v1/exec", {"source": "6 * 7"}, modest)
    eventually(lambda: server.metric("queue_depth") == 5)
    crowd[0].close()
    # It has overtaken four, none of which would have ended.
    assert ok(reply_on(waiting))["result"]["value"] == 42
    assert server.metric("runs_total") == 3
    for connection in crowd:
        connection.close()


def unpacked_by(server):
    """The files in the data cache that it has open."""
    paths = set()
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            paths.add(descriptor.readlink())
    data = Path(CACHE).resolve() / "data"
    # It also holds each temporary folder open, to lock it.
    return {
        path
        for path in paths
        if path.is_relative_to(data) and path.parent != data and not path.is_dir()
    }


def test_uploads_are_read_in_turns_and_only_while_their_client_waits(server):
    rows, packed = 20_000_000, io.BytesIO()
    pq.write_table(pa.table({"a": pa.repeat(pa.scalar(1, pa.int8()), rows)}), packed)
    greedy, modest = server.new_token("greedy"), guest(server, "modest")
    body = {"files": [upload(server.client(greedy), "ones.parquet", packed.getvalue())]}
    crowd = [server.begin("/v1/inspect", body, greedy) for _ in range(6)]
    eventually(lambda: server.metric("requests_working") == 6 and len(unpacked_by(server)) >= 4)
    assert ok(modest.post("/v1/inspect", json={"files": [upload(modest)]}))["files"]
    unpacked = [path.open() for path in unpacked_by(server)]
    assert len(unpacked) == 4
    for connection in crowd:
        connection.close()
    eventually(lambda: not unpacked_by(server))
    for file in unpacked:
        with file:
            assert os.fstat(file.fileno()).st_size < rows * len("1\n")


def cpu_seconds_of(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) / os.sysconf("SC_CLK_TCK")


def test_a_slow_pattern_holds_up_no_other_request(serve):
    server = serve(env={"TOKIO_WORKER_THREADS": "1"})
    run(server.http, "1")
    before = cpu_seconds_of(server)
    slow = {"source": "'a' * 200_000", "schema": {"pattern": "(?=a*b)."}}
    with server.begin("/v1/exec", slow) as checking:
        eventually(lambda: cpu_seconds_of(server) > before + 0.5)
        assert run(server.http, "6 * 7")["result"]["value"] == 42
        assert not select.select([checking], [], [], 0)[0]


def test_an_idle_session_is_evicted_and_then_restored(serve):
    server = serve(config="server.session_idle = '200ms'")
    run(server.http, "x = 41", session="idle")
    eventually(lambda: server.metric("sessions_live") == 0)
    assert run(server.http, "x + 1", session="idle")["result"]["value"] == 42


def test_the_token_with_the_most_sessions_gives_way(serve):
    server = serve(config="server.max_sessions = 3")
    modest, greedy = guest(server, "modest"), guest(server, "greedy")
    # No restored session would have this, since it cannot be saved.
    run(modest, "numbers = (n for n in [42])", session="mine")
    for number in range(5):
        run(greedy, f"x = {number}", session=f"s{number}")
        ok(greedy.get(f"/v1/sessions/s{number}"))
    assert server.metric("sessions_live") == 3
    assert run(modest, "next(numbers)", session="mine")["result"]["value"] == 42
    assert run(greedy, "x", session="s0")["result"]["value"] == 0
