"""Piston's client from npm: `npm install --prefix tests/server --no-package-lock`."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE
from protocols import SLOW, one_server, with_token


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with one_server(tmp_path_factory) as started:
        yield started


def call(url, *calls):
    command = ["node", Path(__file__).with_name("piston.mjs")]
    given = json.dumps({"server": url, "calls": calls})
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def execute(server, *calls):
    return call(with_token(server.url), *(["execute", *given] for given in calls))


def endings(results):
    return [tuple(result["run"][key] for key in ("code", "signal", "status")) for result in results]


def test_runtimes_have_pistons_names(server):
    [runtimes] = call(with_token(server.url), ["runtimes"])
    aliases = {runtime["language"]: runtime["aliases"] for runtime in runtimes}
    assert {"python", "javascript", "bash", "c++"} <= aliases.keys()
    assert "cpp" in aliases["c++"]
    assert all(runtime["version"].count(".") == 2 for runtime in runtimes)


def test_programs_get_their_arguments_and_input(server):
    given = {"args": ["a b", "c"], "stdin": "6"}
    cpp = """#include <cstdio>
int main(int, char **v) { int n; scanf("%d", &n); printf("%s %d\\n", v[1], n * 7); }"""
    node = 'console.log(process.argv[2], require("fs").readFileSync(0, "utf8") * 7)'
    results = execute(
        server,
        ["python", "import sys\nprint(sys.argv[1], int(input()) * 7)", given],
        ["js", node, given],
        # `read` passes over a last line that has no end, and Piston adds one.
        ["bash", 'while read -r n; do echo "$1" $((n * 7)); done', given],
        ["c++", cpp, given],
    )
    assert [result["language"] for result in results] == ["python", "javascript", "bash", "c++"]
    assert [result["run"]["output"] for result in results] == ["a b 42\n"] * 4
    assert endings(results) == [(0, None, None)] * 4
    assert [result.get("compile", {}).get("code") for result in results] == [None, None, None, 0]


def test_the_other_files_lie_beside_the_first(server):
    main = "import helper\nprint(helper.X, open('a', 'rb').read(), open('b').read())"
    files = [
        {"name": "a", "content": "/wA=", "encoding": "base64"},
        {"name": "main.py", "content": main},
        {"name": "helper.py", "content": "X = 1"},
        {"name": "b", "content": "6869", "encoding": "hex"},
    ]
    [result] = execute(server, ["python", {"files": files}])
    assert result["run"]["stdout"] == "1 b'\\xff\\x00' hi\n"


def test_each_ending_has_its_code_or_signal(server):
    results = execute(
        server,
        ["python", "print('out')\n1 / 0"],
        ["python", SLOW, {"runTimeout": 1000}],
        ["python", "raise SystemExit(139)"],
        ["python", "import os\nos.kill(os.getpid(), 10)"],
        ["python", "print('x' * 2_000_000)"],
        ["bash", "exit 137"],
        ["c++", "int main() { *(volatile int *)0 = 1; }"],
    )
    assert endings(results) == [
        (1, None, "RE"),
        (None, "SIGKILL", "TO"),
        (139, None, "RE"),
        (None, "SIGUSR1", "SG"),
        (None, "SIGKILL", "OL"),
        (137, None, "RE"),
        (None, "SIGSEGV", "SG"),
    ]
    failed, late = results[0]["run"], results[1]["run"]
    assert failed["output"] == "out\n" + failed["stderr"]
    assert failed["stderr"].endswith("ZeroDivisionError: division by zero\n")
    assert late["stdout"] == "begun\n"


def test_a_compile_error_is_in_both_stages(server):
    [result] = execute(server, ["c++", "int main() { return unknown; }"])
    assert result["compile"] == result["run"]
    assert result["compile"]["code"] == 1
    assert "unknown" in result["compile"]["stderr"]


def test_memory_is_in_bytes(server):
    [result] = execute(server, ["python", "b'x' * (200 << 20)", {"runMemoryLimit": 64 << 20}])
    assert result["run"]["code"] != 0
    assert "memory limit of 64M" in result["run"]["stderr"]


def test_cpu_time_is_a_limit_of_its_own(server):
    def post(code, **limits):
        body = {"language": "python", "version": "*", "files": [{"content": code}], **limits}
        return server.http.post("/api/v2/execute", json=body).json()

    busy = post("for _ in range(10**9): pass", run_cpu_time=200, run_timeout=60_000)
    assert endings([busy, post("", run_cpu_time=10_000)]) == [
        (None, "SIGKILL", "TO"),
        (0, None, None),
    ]
    assert "CPU" in busy["run"]["message"]


def test_a_refusal_has_a_message_and_no_run(server):
    results = execute(
        server,
        ["cobol", "1"],
        ["python", "print 1", {"version": "2.7.18"}],
        ["python", "1", {"runTimeout": 600_000}],
        ["python", {"files": []}],
        ["python", {"files": [{"content": "1"}, {"name": "../a", "content": ""}]}],
    )
    said = ["runtime is unknown", "runtime is unknown", "run_timeout", "UTF-8", "no path"]
    for result, words in zip(results, said, strict=True):
        assert words in result["message"]
        assert "run" not in result


def test_the_token_is_needed_unless_the_server_takes_none(server, serve):
    [refusal] = call(server.url, ["runtimes"])
    assert "token" in refusal["message"]
    [result] = call(serve("--no-auth").url, ["execute", "python", "print(6 * 7)"])
    assert result["run"]["stdout"] == "42\n"
