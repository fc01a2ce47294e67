"""The private server, among threads, forks and kills."""

import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from harness import PATIENCE, Server, ok, output, submit


def servers_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return {int(child) for own in lists for child in own.read_text().split()}


def has_ended(pidfd, seconds=PATIENCE):
    return bool(select.select([pidfd], [], [], seconds)[0])


@contextmanager
def caller(site_packages, script):
    """A Python whose script has printed `ready`, and a pidfd of its first child, the server."""
    env = os.environ | {"PYTHONPATH": str(site_packages)}
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", script]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=env, text=True, start_new_session=True, **pipes) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        server = os.pidfd_open(int(children[0]))
        try:
            yield process, server
        finally:
            process.kill()
            os.close(server)


def test_threads_share_a_server_that_outlives_them(abacist):
    before = servers_of(os.getpid())
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(lambda n: abacist.exec(f"{n} * 2").value, range(32)))
    assert values == list(range(0, 64, 2))
    assert abacist.exec("1").value == 1
    assert len(servers_of(os.getpid()) - before) == 1


def test_a_server_that_died_is_replaced_and_one_unused_is_stopped(abacist):
    before = servers_of(os.getpid())
    client = abacist.serve()
    (first,) = servers_of(os.getpid()) - before
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert client.exec("1").value == 1
    del client
    assert servers_of(os.getpid()) == before


@pytest.mark.usefixtures("abacist")
def test_the_server_ends_before_its_caller(site_packages):
    script = "import abacist; abacist.exec('1'); print('ready', flush=True); input()"
    with caller(site_packages, script) as (process, server):
        assert process.communicate("\n", PATIENCE) == ("", "")
        assert has_ended(server, 0)


@pytest.mark.usefixtures("abacist")
def test_the_server_dies_with_a_killed_caller_whose_fork_lives_on(site_packages):
    script = """
import abacist, os, sys
abacist.exec("1")
if os.fork() == 0:
    print("ready", flush=True)
    sys.stdin.readline()
    print(abacist.exec("6 * 7").value)
else:
    os.wait()
"""
    with caller(site_packages, script) as (process, server):
        process.kill()
        assert has_ended(server)
        assert process.communicate("\n", PATIENCE) == ("42\n", "")


@pytest.mark.usefixtures("abacist")
def test_neither_a_fork_that_ends_nor_ctrl_c_stops_the_server(site_packages):
    script = """
import abacist, os, signal, sys
# A shell's background job starts with it ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
abacist.exec("1")
if os.fork() == 0:
    sys.exit()
os.wait()
try:
    print("ready", flush=True)
    abacist.exec("import time; time.sleep(60)")
except KeyboardInterrupt:
    print(abacist.exec("6 * 7").value, flush=True)
input()
"""
    with caller(site_packages, script) as (process, server):
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "42\n"
        assert not has_ended(server, 0)


def test_a_private_server_leaves_the_stores_jobs_alone(abacist, model, tmp_path, monkeypatch):
    home = tmp_path / "home"
    with closing(Server(home, model, env={"ABACIST_SERVER_JOB_CONCURRENCY": "0"})) as idle:
        id = submit(idle.http, exec={"source": "6 * 7"})
        monkeypatch.setenv("ABACIST_HOME", str(home))
        with abacist.serve() as client:
            assert client.exec("1").value == 1
        assert ok(idle.http.get(f"/v1/jobs/{id}"))["status"] == "queued"
        with closing(Server(home, model)):
            assert output(idle.http, id)["result"]["value"] == 42
