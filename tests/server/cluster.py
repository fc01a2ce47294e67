"""A real PostgreSQL server and a real NATS server on loopback, with fronts and workers."""

import itertools
import json
import os
import select
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from harness import BINARY, CACHE, PATIENCE, Server, end, eventually

NOBODY = 65534


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True


class Postgres:
    """Its commands refuse to run as root, and Debian keeps them off PATH."""

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        self.user, self.numbers = NOBODY if os.geteuid() == 0 else None, itertools.count()
        self.own(self.folder)
        self.run("initdb", "data", "--no-sync", "-U", "admin", "-A", "trust", "-E", "UTF8")
        self.configure(f"port = {self.port}", f"unix_socket_directories = '{self.folder}'")
        self.configure("listen_addresses = '127.0.0.1'")
        self.control("start")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.control("stop", "--mode", "immediate")
        shutil.rmtree(self.folder)

    def own(self, path):
        if self.user:
            os.chown(path, self.user, self.user)

    def configure(self, *lines):
        with (self.folder / "data/postgresql.conf").open("a") as config:
            print(*lines, sep="\n", file=config)

    def run(self, name, *args):
        command = [max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name), *args]
        options = {"cwd": self.folder, "user": self.user, "timeout": PATIENCE, "text": True}
        return subprocess.check_output(command, **options).strip()

    def control(self, *args):
        self.run("pg_ctl", *args, "--pgdata", "data", "--log", "log")

    def sql(self, statement, database="postgres"):
        place = ["-h", self.folder, "-p", str(self.port), "-U", "admin"]
        return self.run("psql", *place, "-XAtc", statement, database)

    def new_database(self):
        name = f"store{next(self.numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return f"postgres://admin@127.0.0.1:{self.port}/{name}"


class Nats:
    def __init__(self, folder, *flags):
        self.folder, self.flags, self.port = folder, flags, free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        # Debian has it in /usr/sbin.
        program = shutil.which("nats-server") or "/usr/sbin/nats-server"
        place = ["--addr", "127.0.0.1", "--port", str(self.port), "--log", self.folder / "nats.log"]
        files = ["--jetstream", "--store_dir", self.folder / "nats"]
        self.process = subprocess.Popen([program, *place, *files, *self.flags])
        eventually(lambda: self.process.poll() is not None or listens(self.port))
        assert self.process.poll() is None, (self.folder / "nats.log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Worker:
    """Its environment has no key, and no address of a model."""

    def __init__(self, folder, *flags):
        kept = {name: os.environ[name] for name in os.environ.keys() & {"PATH", "HOME"}}
        env = kept | {"ABACIST_HOME": str(folder / "home"), "ABACIST_CACHE": str(folder / "cache")}
        self.folder, self.log = folder, folder / "log"
        with self.log.open("w") as log:
            command = [BINARY, "worker", "--json", *flags]
            self.process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=log)
        if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
            self.process.kill()
        greeting = json.loads(self.process.stdout.readline() or "{}")
        assert "worker" in greeting, (greeting, self.log.read_text())
        self.id = greeting["worker"]["id"]

    def is_running(self, word):
        """Whether one of its programs has taken `word` as the name of its process."""
        for name in Path("/proc").glob("[0-9]*/comm"):
            with suppress(OSError):
                if name.read_text().strip() == word and self.process.pid in ancestors(name.parent):
                    return True
        return False

    def close(self):
        end(self.process)


def ancestors(process):
    while parent := int((process / "stat").read_text().rpartition(")")[2].split()[1]):
        yield parent
        process = Path(f"/proc/{parent}")


def named(word):
    """A line of Python, for `Worker.is_running`."""
    return f"import ctypes; ctypes.CDLL(None).prctl(15, b'{word}')\n"


class Cluster:
    """Each process has its own folders, as on its own machine. Only toolchains are shared."""

    def __init__(self, folder, model, store, *nats_flags):
        self.folder, self.model, self.store = folder, model, store
        self.nats, self.started = Nats(folder, *nats_flags), []
        self.queue = self.nats.url

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.close()
        self.nats.kill()

    def machine(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "cache").mkdir()
        (Path(CACHE) / "toolchains").mkdir(parents=True, exist_ok=True)
        (folder / "cache/toolchains").symlink_to(Path(CACHE) / "toolchains")
        return folder

    def front(self, *flags, config=None, env=None):
        folder = self.machine()
        own = {"ABACIST_STORE": self.store, "ABACIST_QUEUE": self.queue}
        own |= {"ABACIST_CACHE": str(folder / "cache")} | (env or {})
        self.started.append(Server(folder / "home", self.model, *flags, config=config, env=own))
        return self.started[-1]

    def worker(self, *flags):
        links = ["--store", self.store, "--queue", self.queue]
        self.started.append(Worker(self.machine(), *links, *flags))
        return self.started[-1]
