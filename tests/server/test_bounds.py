"""What can grow or wait has a bound: connections, a model's reply, a schema's check, an upload."""

import gzip
import json
import os
import resource
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import (
    ANSWER,
    QUESTION,
    TOKEN,
    Held,
    Model,
    Server,
    eventually,
    head,
    ok,
    refusal,
    reply_on,
    run,
    upload,
)

Serve = Callable[..., Server]


def is_closed(connection: socket.socket) -> bool:
    """Reads to its end, and raises if that never comes."""
    connection.settimeout(60)
    with suppress(ConnectionResetError):
        while connection.recv(1 << 20):
            pass
    return True


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def assert_it_comes_to_rest(server: Server) -> None:
    """Within 4 s more of CPU time, where the work that was stopped would take far longer."""
    start = last = cpu_seconds(server)
    while last - start < 4:
        time.sleep(0.5)
        before, last = last, cpu_seconds(server)
        if last - before < 0.03:
            return
    pytest.fail("the server is still working")


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HT", head("/v1/exec", 100) + b"{"])
def test_idle_connections_cannot_use_up_the_descriptors(
    serve: Serve, model: Model, sent: bytes
) -> None:
    server, held = serve(config="[server]\nmax_connections = 50"), Held(ANSWER)
    run(server.http, "1")
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (256, 256))
    model.says(held)
    stream = server.begin("/v1/ask", QUESTION | {"stream": True})
    held.has()
    with ExitStack() as stack:
        idle = [stack.enter_context(server.connect()) for _ in range(400)]
        for connection in idle:
            with suppress(ConnectionError):
                connection.sendall(sent)
        assert (
            reply_on(server.begin("/v1/exec", {"source": "6 * 7"})).json()["result"]["value"] == 42
        )
        assert is_closed(idle[0])
        held.release()
        assert "event: answer" in reply_on(stream).text
    assert "cannot accept" not in server.log.read_text()


def test_a_server_whose_connections_all_work_refuses_another(serve: Serve, model: Model) -> None:
    server, held = serve(config="[server]\nmax_connections = 2"), Held(ANSWER)
    model.says(held, held)
    working = [server.begin("/v1/ask", QUESTION) for _ in range(2)]
    held.has(2)
    refused = server.http.get("/v1/server")
    assert (refusal(refused), refused.headers["retry-after"]) == ((429, "busy"), "1")
    held.release()
    assert [reply_on(connection).json()["result"]["value"] for connection in working] == [42, 42]


def test_a_slow_client_is_given_up_and_slow_work_is_not(serve: Serve, model: Model) -> None:
    server, held = serve(config='[server]\nclient_timeout = "2s"'), Held(ANSWER)
    model.says(held)
    working = server.begin("/v1/ask", QUESTION)
    size = 32 << 20
    path = f"/v1/files/{upload(server.http, 'large.bin', bytes(size))}/content"
    with server.connect() as unread, server.connect() as silent, server.connect() as used:
        lines = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
        unread.sendall(f"GET {path} HTTP/1.1\r\n{lines}".encode())
        used.sendall(f"GET /healthz HTTP/1.1\r\n{lines}".encode())
        accepts = (
            b"Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        )
        for route in ["/v1/exec", "/v1/files?name=a.csv", "/mcp"]:
            trickling = server.connect()
            trickling.sendall(head(route, 1000)[:-2] + accepts + b"\r\n")
            for _ in range(10):
                trickling.sendall(b" ")
                time.sleep(0.25)
            assert refusal(reply_on(trickling)) == (408, "usage")
        assert is_closed(silent) and is_closed(used)
        assert sum(map(len, iter(lambda: unread.recv(1 << 20), b""))) < size
    held.release()
    assert reply_on(working).json()["result"]["value"] == 42


@contextmanager
def flooding(status: int, kind: str, start: bytes, chunk: bytes, times: int) -> Iterator[str]:
    """A model's server that sends this much, and then nothing until the test ends."""
    ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            with suppress(ConnectionError):
                self.wfile.write(f"HTTP/1.0 {status} X\r\nContent-Type: {kind}\r\n\r\n".encode())
                for part in [start, *[chunk] * times]:
                    self.wfile.write(part)
                ended.wait(120)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            ended.set()
            server.shutdown()


EVENTS, MEGABYTE = "text/event-stream", b"x" * (1 << 20)
TEXT = b"data: %s\n\n" % json.dumps({"choices": [{"delta": {"content": "Bearer " + "x " * 500}}]}).encode()


@pytest.mark.parametrize(
    ("provider", "flood", "timeout", "words"),
    [
        ("openai", (200, EVENTS, b"data: ", MEGABYTE, 20), "60s", "over the limit of 8M"),
        ("anthropic", (200, EVENTS, b"data: ", MEGABYTE, 7), "1s", "no whole reply in 1s"),
        ("anthropic", (200, EVENTS, b"", b"data: " + MEGABYTE + b"\n", 20), "60s", "limit of 8M"),
        ("ollama", (200, "application/x-ndjson", b'{"a": "', MEGABYTE, 20), "60s", "limit of 8M"),
        ("openai", (200, "application/json", b"[", b"1," * 4096, 800), "1s", "no whole reply"),
        ("openai", (200, EVENTS, b"", b"data: {}\n\n" * 100_000, 50), "1s", "no whole reply"),
        ("openai", (200, EVENTS, b"", TEXT, 5000), "60s", "text is over the limit of 4M"),
        ("openai", (400, "text/plain", b"", MEGABYTE, 20), "60s", "answered 400"),
    ],
    ids=range(8),
)
def test_a_models_reply_is_bounded(
    serve: Serve, provider: str, flood: tuple[int, str, bytes, bytes, int], timeout: str, words: str
) -> None:
    with flooding(*flood) as url:
        env = dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"], url)
        env |= {"ABACIST_MODEL": f"{provider}/flood", "ABACIST_MODEL_TIMEOUT": timeout}
        server = serve(env=env)
        refused = server.http.post("/v1/ask", json=QUESTION)
        assert refusal(refused) == (502, "model")
        assert words in refused.json()["message"]
        assert_it_comes_to_rest(server)


SLOW = r"^(a|aa)+\1$"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"items": {"not": {"pattern": SLOW}}}, "['a' * 40 + f'b{n}' for n in range(200)]"),
        ({"patternProperties": {SLOW: False}}, "{'a' * 26 + f'b{n}': 1 for n in range(5000)}"),
        ({"pattern": r"(a)(?=(?:\w|-)*[b-z])\1"}, "'a' * 1_000_000"),
    ],
)
def test_a_schemas_check_stops_at_its_time_limit(
    server: Server, schema: dict[str, object], value: str
) -> None:
    checking = server.begin("/v1/exec", {"source": value, "schema": schema})
    assert run(server.http, "'aaaa'", schema={"pattern": SLOW})["result"]["value"] == "aaaa"
    assert "the time limit is 5s" in reply_on(checking).json()["error"]["message"]
    assert_it_comes_to_rest(server)


def test_an_uploads_parsing_stops_at_its_time_limit(serve: Serve) -> None:
    server = serve(config='[server]\nparse_timeout = "200ms"')
    rows = "".join(f"{n},2026-01-02,{os.urandom(4).hex()}\n" for n in range(5000)).encode()
    file = upload(server.http, "large.csv.gz", b"".join([gzip.compress(rows)] * 1500))
    refused = server.http.post("/v1/inspect", json={"files": [file]})
    assert refusal(refused) == (400, "usage")
    assert "large.csv.gz: it took longer than the limit of 200ms" in refused.json()["message"]
    assert_it_comes_to_rest(server)
    small = {"files": [upload(server.http)]}
    assert eventually(lambda: server.http.post("/v1/inspect", json=small).status_code == 200)
    assert ok(server.http.post("/v1/inspect", json=small))["files"][0]["origin"] == "sales.csv"
