"""A real `abacist serve` on loopback, and a scripted model for it."""

import json
import os
import select
import socket
import subprocess
import threading
import time
from collections import deque
from http.client import HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from prometheus_client.openmetrics.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[2]
# Absolute, since a server starts in another folder.
BINARY = os.path.abspath(os.environ.get("ABACIST_BINARY", ROOT / "target/debug/abacist"))
CACHE = os.environ.get("ABACIST_CACHE", str(ROOT / "target/tmp/cache"))
MODEL = "openai/scripted"
TOKEN = "the-token-of-the-tests"
# It only keeps a failure from hanging the suite. A first run installs a toolchain.
PATIENCE = 300


def fenced(source, language="python"):
    return f"```{language}\n{source}\n```"


QUESTION = {"question": "What is 6 times 7?"}
ANSWER = fenced("answer = 6 * 7")
FOREVER = "import time\ntime.sleep(120)"


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return found


class Model(ThreadingHTTPServer):
    """OpenAI's protocol. Each call bills 500 tokens in and 100 out.

    A reply is a text, an HTTP status to refuse with, or a function of the request that gives one.
    """

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Replier)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = deque()
        self.otherwise = 418
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def says(self, *replies):
        self.script.extend(replies)

    def writes(self, *programs):
        self.says(*map(fenced, programs))


class Replier(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.script.popleft() if self.server.script else self.server.otherwise
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, int):
            return self.send(reply, "application/json", '{"error": {"message": "refused"}}')
        half = len(reply) // 2
        events = [
            {"choices": [{"delta": {"content": reply[:half]}}]},
            {"choices": [{"delta": {"content": reply[half:]}, "finish_reason": "stop"}]},
            {"choices": [], "usage": {"prompt_tokens": 500, "completion_tokens": 100}},
        ]
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return self.send(200, "text/event-stream", body + "data: [DONE]\n\n")

    def send(self, status, kind, body):
        try:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())
        except ConnectionError:
            pass  # abacist has cancelled the call.

    def log_message(self, *_):
        pass


def environment(home, model):
    """Every client and provider is pointed at loopback, or has no key."""
    foreign = ("ABACIST_", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "OTEL_", "E2B_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if name == "ABACIST_CONDA_MIRROR" or not name.startswith(foreign)
    }
    return kept | {
        "ABACIST_HOME": str(home),
        "ABACIST_CACHE": CACHE,
        "ABACIST_MODEL": MODEL,
        "ABACIST_TOKEN": TOKEN,
        "ABACIST_PARALLEL": "1",
        "OPENAI_BASE_URL": model.url,
    }


class Server:
    """`config` is the text of config.toml, and `env` adds to the server's variables.

    `wrapper` is a command that runs the server.
    """

    def __init__(self, home, model, *flags, config=None, env=None, wrapper=()):
        home.mkdir(exist_ok=True)
        if config is not None:
            (home / "config.toml").write_text(config)
        self.home, self.env = home, environment(home, model) | (env or {})
        self.log = home.with_name(f"server-{time.monotonic_ns()}.log")
        with self.log.open("w") as log:
            command = [*wrapper, BINARY, "serve", "--json", "--listen", "127.0.0.1:0", *flags]
            self.process = subprocess.Popen(
                command, env=self.env, cwd=home, stdout=subprocess.PIPE, stderr=log
            )
        if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
            self.process.kill()
        self.greeting = json.loads(self.process.stdout.readline() or "{}")
        assert "url" in self.greeting, self.log.read_text()
        self.url, self.clients = self.greeting["url"], []
        self.http = self.client(self.greeting["token"] or self.env["ABACIST_TOKEN"])

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)
        self.clients.append(client)
        return client

    def command(self, *args, stdin=""):
        """The command line, on the same home folder."""
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run([BINARY, *args], env=self.env, cwd=self.home, input=stdin, **options)

    def new_token(self, name, *flags):
        made = self.command("token", "create", name, *flags)
        assert made.returncode == 0, made.stderr
        return made.stdout.strip()

    def metric(self, name, **labels):
        """The sum of its samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"abacist_{name}" and labels.items() <= sample.labels.items()
        )

    def connect(self):
        return socket.create_connection(("127.0.0.1", httpx.URL(self.url).port), PATIENCE)

    def begin(self, path, body, token=TOKEN):
        """Sends a request, and returns its connection: to hang up, or for `reply_on`."""
        content, connection = json.dumps(body).encode(), self.connect()
        connection.sendall(head(path, len(content), token) + content)
        return connection

    def close(self):
        for client in self.clients:
            client.close()
        end(self.process)


def end(process):
    process.kill()
    process.wait()
    process.stdout.close()


def head(path, length, token=TOKEN):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def reply_on(connection):
    with connection, HTTPResponse(connection) as reply:
        reply.begin()
        return httpx.Response(reply.status, headers=reply.getheaders(), content=reply.read())


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response):
    """Its status and its kind, once it is seen to have the one shape."""
    body = response.json()
    assert body.keys() == {"status", "result", "error", "message", "id"}, body
    assert (body["status"], body["result"]) == ("failed", None)
    assert body["message"] == body["error"]["message"] != ""
    return response.status_code, body["error"]["kind"]


def run(http, source, **fields):
    return ok(http.post("/v1/exec", json={"source": source, **fields}))


def ask(http, question="What is 6 times 7?", **fields):
    return ok(http.post("/v1/ask", json={"question": question, **fields}))


def upload(http, name="sales.csv", content=b"region,price\nnorth,10\nsouth,32\n"):
    return ok(http.post("/v1/files", params={"name": name}, content=content), 201)["id"]


def guest(server, name="guest", *flags):
    return server.client(server.new_token(name, *flags))


def attempt(http, **fields):
    return http.post("/v1/exec", json={"source": "1", **fields})


def submit(http, **body):
    return ok(http.post("/v1/jobs", json=body), 202)["id"]


def output(http, id):
    eventually(lambda: ok(http.get(f"/v1/jobs/{id}"))["status"] == "done")
    return ok(http.get(f"/v1/jobs/{id}"))["output"]


class Held:
    """A reply, of a model or a site, that waits until it is let go."""

    def __init__(self, reply):
        self.reply, self.callers, self.is_free = reply, [], threading.Event()

    def __call__(self, request):
        self.callers.append(request)
        self.is_free.wait(PATIENCE)
        return self.reply

    def has(self, callers=1):
        return eventually(lambda: len(self.callers) >= callers)

    def release(self):
        self.is_free.set()


class Site(ThreadingHTTPServer):
    """Keeps each request as its method, path and body. A path in `held` waits."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Visited)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url, self.requests, self.held = f"http://{self.host}", [], {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        for held in self.held.values():
            held.release()
        self.shutdown()
        self.server_close()

    def program(self, method, path):
        return f"import requests\nrequests.{method}('{self.url}{path}').status_code"

    def count(self, method, path):
        return [request[:2] for request in self.requests].count((method, path))


class Visited(Replier):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, body))
        self.send(200, "text/plain", self.server.held.get(self.path, lambda _: "")(body))

    def do_GET(self):
        self.do_POST()
