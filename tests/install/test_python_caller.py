"""A program's variables, tools and streamed output, asyncio, and forks of a session."""

import asyncio
import datetime as dt
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import PATIENCE, TOKEN, Server, eventually

VALUES = [
    None,
    True,
    -(2**200),
    0.1 + 0.2,
    float("inf"),
    "caf\u00e9 \U0001f600\n",
    b"\0\xff",
    (1, [2, {3}]),
    {"$integer": "1"},
    {1: "a", (2, 3): None},
    Decimal("1.10"),
    dt.date(2027, 1, 2),
    dt.datetime(2027, 1, 2, 3, 4, 5, 6, dt.timezone(dt.timedelta(hours=2))),
    dt.timedelta(days=-1, microseconds=1),
]
FRAME = pd.DataFrame(
    {
        "Unit price": [1.5, None],
        "n": pd.array([2**60, None], dtype="Int64"),
        "name": ["a", None],
        "kind": pd.Categorical(["x", "y"]),
        "at": pd.to_datetime(["2027-01-02 03:04", None]).tz_localize("Europe/Oslo"),
    },
    index=pd.Index(["p", "q"], name="key"),
)
SPINS = "import ctypes, time\nctypes.CDLL(None).prctl(15, {0!r}.encode())\nprint()\ntime.sleep(60)"


def processes_named(name):
    found = []
    for path in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            found += [path] * (path.read_text().strip() == name)
    return found


@pytest.fixture
def name():
    """One that a program gives its process, by which the test finds it."""
    return f"t{os.urandom(6).hex()}"


def test_values_reach_a_tool_and_come_back_as_they_were(abacist):
    got = []
    tools = {"echo": lambda value: value, "keep": lambda *, value: got.append(value)}
    values = [*VALUES, FRAME, FRAME["n"], FRAME.iloc[:0], np.arange(6).reshape(2, 3)]
    abacist.exec("[keep(value=echo(one)) for one in all]", variables={"all": values}, tools=tools)
    assert list(map(repr, got[: len(VALUES)])) == list(map(repr, VALUES))
    frame, series, empty, array = got[len(VALUES) :]
    pd.testing.assert_frame_equal(frame, FRAME)
    pd.testing.assert_series_equal(series, FRAME["n"])
    assert (list(empty), len(empty)) == (list(FRAME), 0)
    assert array.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_large_frame_and_other_languages_get_variables(abacist):
    large = pd.DataFrame({"n": range(100_001)})
    assert abacist.exec("rows.n.max()", variables={"rows": large}).value == 100_000
    small = {"rows": large.head(4)}
    assert abacist.exec("SELECT sum(n) FROM rows", language="sql", variables=small).value == 6
    source = "try { fail() } catch (error) { answer = [error.name, double(big), rows[3].n] }"
    tools = {"double": lambda n: 2 * n, "fail": lambda: {}["x"]}
    given = {"variables": small | {"big": 2**70}, "tools": tools}
    assert abacist.exec(source, language="javascript", **given).value == ["KeyError", 2**71, 3]


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"variables": {"x": object()}}, "'x': an object of type object cannot be sent"),
        ({"variables": {"a b": 1}}, "a name has letters"),
        ({"variables": {"x": 1}, "language": "bash"}, "only python and javascript"),
        ({"tools": {"x": 1}}, "no function"),
        ({"tools": {"print": print}}, "is taken"),
    ],
)
def test_what_cannot_be_given_is_refused(abacist, arguments, why):
    with pytest.raises(abacist.Error, match=why) as caught:
        abacist.exec("1", **arguments)
    assert caught.value.kind == "usage"


def test_a_tools_exception_is_the_programs_and_then_the_cause(abacist):
    source = "try:\n    parse('{')\nexcept ValueError as error:\n    answer = type(error).__name__"
    assert abacist.exec(source, tools={"parse": json.loads}).value == "JSONDecodeError"
    with pytest.raises(abacist.NoAnswer, match="line 2: KeyError: 'B2'") as caught:
        abacist.exec("\nfind('B2')", tools={"find": {}.__getitem__})
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("returned", [object(), "\ud800", "x" * (9 << 20)], ids=type)
def test_a_result_that_cannot_be_sent_is_an_error_in_the_program(abacist, returned):
    with pytest.raises(abacist.NoAnswer, match=r"TypeError: what get\(\) returned"):
        abacist.exec("get()", tools={"get": lambda: returned})


def test_a_tool_that_hangs_is_given_up_in_any_thread(abacist):
    release = threading.Event()

    async def hangs_async():
        await asyncio.sleep(PATIENCE)

    def run(tool):
        with pytest.raises(abacist.NoAnswer, match=r"TimeoutError: hang\(\) gave no reply"):
            abacist.exec("hang()", tools={"hang": tool}, function_timeout_ms=200)

    run(hangs_async)
    run(lambda: release.wait(PATIENCE))
    with ThreadPoolExecutor() as pool:
        pool.submit(run, lambda: release.wait(PATIENCE)).result()
    release.set()


def test_a_tool_can_use_the_main_threads_objects_and_call_abacist(abacist):
    assert threading.current_thread() is threading.main_thread()
    with closing(sqlite3.connect(":memory:")) as database:
        tools = {"sql": lambda text: database.execute(text).fetchone()[0]}
        tools["inner"] = lambda: abacist.exec("two()", tools={"two": lambda: 2}).value
        assert abacist.exec("sql('SELECT 21') * inner()", tools=tools).value == 42


def test_output_comes_while_the_program_runs(abacist):
    seen = []
    source = """import sys, time
print('first')
while not has_seen():
    time.sleep(0.01)
print('oh', file=sys.stderr)
print('last', end='')"""
    result = abacist.exec(source, tools={"has_seen": lambda: bool(seen)}, on_output=seen.append)
    assert (result.stdout, result.stderr) == ("first\nlast", "oh\n")
    streams = [(text.stream, text) for text in seen]
    assert streams == [("stdout", "first\n"), ("stderr", "oh\n"), ("stdout", "last")]


def test_ctrl_c_kills_the_program(abacist, name):
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt(_):
        assert processes_named(name)
        signal.raise_signal(signal.SIGINT)

    with abacist.serve("--timeout", "10m") as client:
        with pytest.raises(KeyboardInterrupt):
            client.exec(SPINS.format(name).replace("60", "500"), on_output=interrupt)
        eventually(lambda: not processes_named(name))


def test_a_cancelled_task_kills_its_program_and_its_tool(abacist, name):
    async def main(client):
        called, cancelled = asyncio.Event(), asyncio.Event()

        async def wait():
            called.set()
            try:
                await asyncio.sleep(PATIENCE)
            finally:
                cancelled.set()

        source = SPINS.format(name).replace("time.sleep(60)", "wait()")
        task = asyncio.create_task(client.exec(source, tools=[wait]))
        await called.wait()
        task.cancel()
        await asyncio.wait_for(cancelled.wait(), 30)
        task = asyncio.create_task(client.exec(SPINS.format(f"{name}b").replace("60", "500")))
        await asyncio.to_thread(eventually, lambda: processes_named(f"{name}b"))
        task.cancel()
        await asyncio.to_thread(eventually, lambda: not processes_named(f"{name}b"))
        many = [client.exec("n * n", variables={"n": n}) for n in range(40)]
        return [result.value for result in await asyncio.gather(*many)]

    with abacist.serve("--timeout", "10m") as client:
        assert asyncio.run(main(abacist.aio.Client(client))) == [n * n for n in range(40)]
        assert not processes_named(name)


def test_a_client_that_dies_in_a_call_leaves_no_process(site_packages, model, tmp_path, name):
    source = SPINS.format(name).replace("time.sleep(60)", "die()")
    script = f"import abacist, os\nabacist.exec({source!r}, tools={{'die': lambda: os._exit(9)}})"
    server = Server(tmp_path / "home", model, env={"ABACIST_TOOL_TIMEOUT": "10m"})
    try:
        env = {"ABACIST_URL": server.url, "ABACIST_TOKEN": TOKEN, "PYTHONPATH": str(site_packages)}
        assert subprocess.run([sys.executable, "-c", script], env=env).returncode == 9
        eventually(lambda: not processes_named(name))
        eventually(lambda: "interrupted" in server.http.get("/v1/runs/last").text)
    finally:
        server.close()


START = """numbers = (n for n in range(9))
items = [1]
open('kept.txt', 'w').write('start')
open('/tmp/note', 'w').write('abc')
reader = open('/tmp/note', 'rb', buffering=0)"""
CHANGE = """items.append({0})
open('kept.txt', 'w').write('by {0}')
open('/tmp/of-{0}', 'w').close()
open('../loose-{0}', 'w').close()
[next(numbers), reader.read(1).decode()]"""
LOOK = """import glob
[items, open('kept.txt').read(), glob.glob('/tmp/of-*') + glob.glob('../loose-*')]"""


def test_branches_never_see_each_others_changes(abacist):
    root = abacist.session()
    root.exec(START)
    first = root.fork()
    sessions = [root, first, first.fork("named")]
    for number, session in enumerate(sessions):
        assert session.exec(CHANGE.format(number)).value == [0, "a"]
    root.delete()
    for number, session in list(enumerate(sessions))[1:]:
        own = [[1, number], f"by {number}", [f"/tmp/of-{number}", f"../loose-{number}"]]
        assert session.exec(LOOK).value == own
    with pytest.raises(abacist.Error, match="already"):
        first.fork("named")
    assert abacist.session().fork().exec("1").value == 1


def test_a_fork_outlives_its_server_and_cannot_undo_its_past(abacist):
    with abacist.serve() as client:
        root = client.session()
        root.exec("small = 1", files={"frame": FRAME[["n"]]})
        root.exec("large = list(range(1000))\n7")
        fork = root.fork()
        root.delete()
    fork = abacist.session(fork.name)
    assert fork.exec("[small, len(large), len(frame), result_2]").value == [1, 1000, 2, 7]
    fork.undo()
    with pytest.raises(abacist.Error, match="before the session was forked"):
        fork.undo()


def test_a_long_turn_does_not_hold_up_another_branch(abacist):
    root = abacist.session()
    root.exec("n = 21")
    fork = root.fork()
    tools = {"ask_the_fork": lambda: fork.exec("n * 2").value}
    assert root.exec("n = 0\nask_the_fork()", tools=tools).value == 42


def test_forks_past_the_limit_are_refused_and_leave_no_process(abacist, name):
    root = abacist.session()
    root.exec(SPINS.format(name).replace("time.sleep(60)", "n = 1"))
    forks = [root.fork() for _ in range(64)]
    with pytest.raises(abacist.Error, match="up to 64 live forks"):
        root.fork("refused")
    assert len(processes_named(name)) == 65
    assert forks[40].exec("n + 1").value == 2
    with pytest.raises(abacist.NoAnswer, match="NameError"):
        abacist.session("refused").exec("n")
    for fork in forks:
        fork.delete()
    eventually(lambda: len(processes_named(name)) == 1)
    assert root.fork().exec("n").value == 1
