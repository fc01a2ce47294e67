"""E2B's code interpreter SDK, in its debug mode, which makes no sandbox of E2B's."""

import asyncio
import base64
import json
import os
import subprocess
from pathlib import Path

import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox
from harness import PATIENCE, TOKEN, Server
from protocols import PLOT, PNG, SLOW, one_server, with_token


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with one_server(tmp_path_factory) as started:
        yield started


@pytest.fixture(autouse=True)
def on_loopback(server, monkeypatch):
    for name in [name for name in os.environ if name.startswith("E2B_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("E2B_DOMAIN", "localhost")
    monkeypatch.setenv("E2B_API_URL", server.url)
    monkeypatch.setenv("E2B_SANDBOX_URL", with_token(server.url))


@pytest.fixture
def sandbox():
    with Sandbox.create(debug=True) as made:
        yield made


@pytest.fixture
def run(sandbox):
    """In a context of the test's own."""
    context = sandbox.create_code_context()
    yield lambda code, **options: sandbox.run_code(code, context=context, **options)
    sandbox.remove_code_context(context)


def test_cells_share_their_variables(sandbox):
    first = sandbox.run_code("import sys\nx = 6\nprint('a\\u2028b')\nprint('c', file=sys.stderr)")
    assert (first.logs.stdout, first.logs.stderr) == (["a\u2028b\n"], ["c\n"])
    assert (first.results, first.error) == ([], None)
    heard = []
    second = sandbox.run_code("print(x)\nx * 7", on_stdout=heard.append)
    assert (second.text, second.execution_count) == ("42", first.execution_count + 1)
    assert [message.line for message in heard] == ["6\n"]
    assert sandbox.run_code("x", language="python").text == "6"


def test_a_value_is_shown_as_a_notebook_shows_it(run):
    texts = {
        "0.1 + 0.2": "0.30000000000000004",
        "2.0": "2.0",
        "float('nan')": "nan",
        "1 < 2": "True",
        "'007'": "007",
        "(1, 'a')": "(1, 'a')",
        "[None]": "[None]",
        "1;": None,
        "None": None,
        "def main(): return 0\nmain()": "0",
        "import asyncio\nawait asyncio.sleep(0, 'awaited')": "awaited",
    }
    assert {code: run(code).text for code in texts} == texts
    assert run("{'a': [1, None]}").results[0].json == {"a": [1, None]}
    assert run("[10**30 + 1]").results[0].json is None
    long = run("list(range(10**6))")
    assert (long.error, long.results[0].json, len(long.text)) == (None, None, (1 << 18) + 1)


def test_to_show_an_iterator_does_not_use_it_up(run):
    assert "list_iterator" in run("items = iter([1, 2])\nitems").text
    assert run("next(items)").text == "1"


def test_no_name_is_abacists(run):
    run("answer, result_2 = 3, 'own'\n1")
    run("2")
    assert run("answer, result_2").text == "(3, 'own')"
    assert run("math.pi").error.name == "NameError"


def test_tables_and_plots_have_their_forms(run):
    [table] = run("import pandas as pd\npd.DataFrame({'a': [1.5, None], 'b': ['x', 'y']})").results
    assert table.data == {"a": [1.5, None], "b": ["x", "y"]}
    assert "<table" in table.html
    [plot] = run(PLOT).results
    assert base64.b64decode(plot.png).startswith(PNG)
    assert not plot.is_main_result
    assert [result.png for result in run("1").results] == [None]


def test_a_failed_cell_has_an_error_and_leaves_no_mark(run):
    run("x = 1")
    failed = run("x = 2\nprint('so far')\n1 / 0")
    assert (failed.error.name, failed.error.value) == ("ZeroDivisionError", "division by zero")
    assert (failed.results, failed.logs.stdout) == ([], ["so far\n"])
    assert (
        run("class InvalidValue(Exception): ...\nraise InvalidValue").error.name == "InvalidValue"
    )
    assert run("x").text == "1"


def test_envs_last_for_one_cell(run, sandbox):
    envs = {"WORD": "it's a=b"}
    code = "from __future__ import annotations\nimport os\nos.environ['WORD']"
    assert run(code, envs=envs).text == envs["WORD"]
    assert run("'WORD' in os.environ").text == "False"
    assert "line 1:" in run("1 / 0", envs=envs).error.traceback
    assert sandbox.run_code("process.env.WORD", language="js", envs=envs).text == envs["WORD"]
    shell = sandbox.run_code('echo "$WORD"', language="bash", envs=envs)
    assert (shell.logs.stdout, shell.results) == ([envs["WORD"] + "\n"], [])


def test_contexts_are_made_listed_restarted_and_removed(sandbox):
    one, other = sandbox.create_code_context(), sandbox.create_code_context(language="javascript")
    listed = {context.id: context.language for context in sandbox.list_code_contexts()}
    assert (listed[one.id], listed[other.id]) == ("python", "javascript")
    assert sandbox.run_code("own = 1", context=one).execution_count == 1
    assert sandbox.run_code("own").error.name == "NameError"
    assert sandbox.run_code("[6 * 7]", context=other).results[0].json == [42]
    sandbox.restart_code_context(one)
    assert sandbox.run_code("own", context=one).error.name == "NameError"
    sandbox.remove_code_context(one)
    assert one.id not in [context.id for context in sandbox.list_code_contexts()]
    with pytest.raises(NotFoundException):
        sandbox.run_code("1", context=one)
    with pytest.raises(NotFoundException):
        sandbox.restart_code_context("e2b-python-not-the-default")


def test_the_default_context_can_be_cleared(sandbox):
    sandbox.run_code("kept = 1")
    sandbox.restart_code_context("default")
    assert sandbox.run_code("kept").error.name == "NameError"


def test_the_clients_timeout_cancels_the_cell(run):
    run("x = 1")
    with pytest.raises(TimeoutException):
        run(f"x = 2\n{SLOW}", timeout=0.5)
    # It would else wait for that cell.
    assert run("x", timeout=50).text == "1"


def test_what_is_not_covered_raises(sandbox):
    with pytest.raises(SandboxException, match="language must be"):
        sandbox.run_code("1", language="r")
    with pytest.raises(SandboxException):
        sandbox.files.write("a.txt", "a")


def test_a_token_sees_only_its_own_contexts(server, sandbox):
    context = sandbox.create_code_context()
    sandbox.run_code("mine = 1")
    url = with_token(server.url, server.new_token("other"))
    other = Sandbox.create(debug=True, sandbox_url=url)
    assert other.run_code("mine").error.name == "NameError"
    assert context.id not in [own.id for own in other.list_code_contexts()]
    with pytest.raises(NotFoundException):
        other.run_code("1", context=context)


def test_the_token_is_needed_unless_the_server_takes_none(server, serve):
    with pytest.raises(SandboxException, match="401"):
        Sandbox.create(debug=True, sandbox_url=server.url).run_code("1")
    headers = {"X-Access-Token": TOKEN}
    assert server.client(None).get("/contexts", headers=headers).status_code == 200
    unguarded = Sandbox.create(debug=True, sandbox_url=serve("--no-auth").url)
    assert unguarded.run_code("6 * 7").text == "42"


def test_the_asynchronous_client_works_too():
    async def compute():
        return await (await AsyncSandbox.create(debug=True)).run_code("6 * 7")

    assert asyncio.run(compute()).text == "42"


def test_the_javascript_sdk_works_with_a_token(server: Server) -> None:
    command = ["node", str(Path(__file__).with_name("e2b.mjs"))]
    given = json.dumps({"url": server.url, "token": server.new_token("node")})
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert "401" in results.pop("refusal")
    assert results == {
        "text": "42",
        "heard": ["é\n"],
        "listed": [True, False],
        "json": ["a"],
        "error": "ZeroDivisionError",
    }


def test_a_context_outlasts_its_server(serve):
    first = serve()
    assert "stderr" not in first.http.post("/execute", json={"code": "kept = 41"}).text
    first.process.terminate()
    first.process.wait()
    assert '"text":"42"' in serve().http.post("/execute", json={"code": "kept + 1"}).text
