"""One reader's shell, in a scratch copy, with stand-ins on loopback for all that a page names."""

import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from harness import BINARY, PATIENCE, ROOT, Model, Replier, environment, fenced

HERE = Path(__file__).parent


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str


class StandIn(Replier, BaseHTTPRequestHandler):
    """The model, in Anthropic's dialect too; a weather service; a webhook; and an S3 bucket."""

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def do_POST(self):
        if self.path == "/v1/messages":
            model, request = self.server, json.loads(self.body())
            text = model.script.popleft() if model.script else model.otherwise(request)
            reply = {"content": [{"text": text}], "stop_reason": "end_turn"}
            self.send(200, "application/json", json.dumps(reply))
        elif self.path.startswith("/hooks/"):
            self.do_PUT()
        else:
            super().do_POST()

    def do_GET(self):
        degrees = {"Oslo": 14, "Bergen": 11}[re.match(r"/weather/(\w+)", self.path)[1]]
        self.send(200, "application/json", json.dumps({"degrees": degrees}))

    def do_PUT(self):
        (self.server.received / Path(self.path).name).write_bytes(self.body())
        self.send(200, "text/plain", "")


def reply_from(programs, request):
    """By the question that stands last, since a prompt can hold earlier ones."""
    asked = str(request["messages"][-1]["content"])
    question = max(programs, key=asked.rfind)
    if question not in asked:
        return 418
    reply = programs[question]
    if reply.startswith("examples/"):
        return fenced((ROOT / reply).read_text(), reply.rpartition(".")[2])
    return reply if "```" in reply else fenced(reply)


def free_ports(count):
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


class Stage:
    def __init__(self, folder, model, programs):
        self.folder, self.model = folder, model
        server, shop, postgres = free_ports(3)
        stand_in = f"127.0.0.1:{model.server_port}"
        self.swaps = {
            "cargo run --release --": "abacist",
            "127.0.0.1:8080": f"127.0.0.1:{server}",
            "127.0.0.1:8000": stand_in,
            "127.0.0.1:9000": stand_in,
            "8765": str(shop),
            "https://api.example.com": f"http://{stand_in}",
            "https://chat.example.com": f"http://{stand_in}",
            "https://llm.example.com": f"http://{stand_in}",
            "db.example.com": f"localhost:{postgres}",
            "db.internal": f"localhost:{postgres}",
        }
        for name in ("bin", "home", "received"):
            (folder / name).mkdir()
        (folder / "bin/abacist").symlink_to(BINARY)
        for name in ("docs", "examples"):
            shutil.copytree(ROOT / name, folder / "work" / name, ignore=lambda *_: ["out"])
        for file in (folder / "work/examples/outside").glob("*.*"):
            file.write_text(self.swapped(file.read_text()))

        def reply(request):
            found = reply_from(programs, request)
            return self.swapped(found) if isinstance(found, str) else found

        model.RequestHandlerClass, model.otherwise = StandIn, reply
        model.received = folder / "received"
        env = environment(folder / "home", model)
        path = [folder / "bin", HERE / "fixtures", Path(sys.executable).parent, env["PATH"]]
        env |= {
            "PATH": ":".join(map(str, path)),
            "ABACIST_SERVER_LISTEN": f"127.0.0.1:{server}",
            "ANTHROPIC_BASE_URL": f"http://{stand_in}",
            "OLLAMA_HOST": stand_in,
            "E2B_API_URL": f"http://{stand_in}",
            "E2B_DOMAIN": "localhost",
            "NO_PROXY": "127.0.0.1,localhost",
            "no_proxy": "127.0.0.1,localhost",
            "PGPORT": str(postgres),
            "ROOT": str(ROOT),
            "STAGE": str(folder),
            "BLOCK": str(folder / "block"),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.shell = subprocess.Popen(
            ["bash"], env=env, cwd=folder / "work", start_new_session=True, **pipes
        )
        self.shell.stdin.write(f"source '{HERE}/prelude.sh'\n")

    def swapped(self, text):
        names = "|".join(map(re.escape, self.swaps))
        return re.sub(rf"(?<!\w)({names})(?!\w)", lambda old: self.swaps[old[0]], text)

    def hold(self, block):
        """Puts its text in `$BLOCK`."""
        (self.folder / "block").write_text(self.swapped(block))

    def run(self, command, stdin=""):
        command = self.swapped(command)
        hosts = set(re.findall(r"://(?:[^/\s]*@)?([\w.-]+)", command)) - {"127.0.0.1", "localhost"}
        assert not hosts, f"{hosts} needs a stand-in on loopback, in `swaps`"
        script, given, out, err = (self.folder / name for name in ("script", "in", "out", "err"))
        for file in (out, err):
            # A server in the background still writes to the old one.
            file.unlink(missing_ok=True)
        script.write_text(command)
        given.write_text(stdin)
        self.shell.stdin.write(f"source '{script}' <'{given}' >'{out}' 2>'{err}'; echo $?\n")
        assert select.select([self.shell.stdout], [], [], PATIENCE)[0], f"{command} never ended"
        return Ran(int(self.shell.stdout.readline()), out.read_text(), err.read_text())


@contextmanager
def staged(folder, programs):
    with Model() as model:
        stage = Stage(folder, model, programs)
        try:
            yield stage
        finally:
            # The shell's own group, which holds all that the page left running.
            with suppress(ProcessLookupError):
                os.killpg(stage.shell.pid, signal.SIGTERM)
            stage.shell.communicate()
