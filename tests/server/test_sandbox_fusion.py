"""SandboxFusion's own client, and the plain requests of trainers."""

import base64

import pytest
from protocols import SLOW, one_server, with_token
from sandbox_fusion import (
    RunCodeRequest,
    SummaryMapping,
    run_code,
    run_concurrent,
    summary_run_code_result,
)

SUMMARIES = SummaryMapping(CompileFailed="compile", RunFailed="run", RunTimeout="timeout")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with one_server(tmp_path_factory) as started:
        yield started


def run(server, code, language="python", files=None, endpoint=None, **fields):
    encoded = {name: base64.b64encode(content).decode() for name, content in (files or {}).items()}
    request = RunCodeRequest(code=code, language=language, files=encoded, **fields)
    return run_code(request, endpoint or with_token(server.url), max_attempts=1)


def seen(response):
    ran = response.run_result
    assert response.status == ("Success" if ran.return_code == 0 else "Failed")
    return ran.return_code, ran.stdout, ran.stderr


def test_a_script_reads_its_input_and_reports_in_seconds(server):
    response = run(server, "import time\ntime.sleep(0.05)\nprint(int(input()) * 7)", stdin="6")
    assert seen(response) == (0, "42\n", "")
    assert (response.run_result.status, response.compile_result) == ("Finished", None)
    # In milliseconds, it would be past the timeout.
    assert 0.05 <= response.run_result.execution_time <= 10


THREAD = "import threading\nthreading.Timer(0.02, print, ['late']).start()"
POOL = """import multiprocessing
def twice(n): return 2 * n
if __name__ == '__main__':
    with multiprocessing.Pool(2) as pool: print(pool.map(twice, [1, 2]))"""


@pytest.mark.parametrize(
    ("language", "code", "expected"),
    [
        ("python", "", (0, "", "")),
        ("python", "6 * 7", (0, "", "")),
        ("python", "answer = object()\ndef solution(): 1 / 0", (0, "", "")),
        ("python", "import sys\nprint(1)\nsys.exit(3)", (3, "1\n", "")),
        ("python", "import sys\nsys.exit('no input')", (1, "", "no input\n")),
        ("python", "raise SystemExit(256)", (0, "", "")),
        ("python", "import os\nos._exit(4)", (4, "", "")),
        ("python", "import atexit\natexit.register(print, 'last')", (0, "last\n", "")),
        ("python", "import sys\nprint('note', file=sys.stderr)", (0, "", "note\n")),
        ("python", THREAD, (0, "late\n", "")),
        ("python", POOL, (0, "[2, 4]\n", "")),
        ("nodejs", "const answer = NaN; console.log(6 * 7)", (0, "42\n", "")),
        ("nodejs", "process.exitCode = 3", (3, "", "")),
        ("bash", "false; echo on; echo why >&2; exit 3", (3, "on\n", "why\n")),
        ("sql", "select 6 * 7", (0, "42\n", "")),
    ],
)
def test_a_script_ends_as_under_its_interpreter(server, language, code, expected):
    assert seen(run(server, code, language)) == expected


@pytest.mark.parametrize(
    "code",
    [
        'console.log(require("./six.js") * 7)',
        'import six from "./six.js"; console.log(six * 7)',
        'const answer = new Error("no value"); console.log(42); new Promise(() => {})',
    ],
)
def test_javascript_finds_its_other_files_and_has_no_value(server, code):
    response = run(server, code, "nodejs", {"six.js": b"module.exports = 6"})
    assert (response.status, response.run_result.stdout) == ("Success", "42\n")


def test_python_prints_its_own_traceback(server):
    code = "try:\n    1 / 0\nexcept Exception as error:\n    raise KeyError('k') from error"
    status, _, stderr = seen(run(server, code))
    assert (status, stderr.count("Traceback (most recent call last):")) == (1, 2)
    assert 'program.py", line 2, in <module>\n    1 / 0\n' in stderr
    assert stderr.endswith("KeyError: 'k'\n")
    assert "_abacist" not in stderr


@pytest.mark.parametrize(
    ("language", "code", "said"),
    [
        ("python", "print(math.pi)", "NameError: name 'math' is not defined"),
        ("python", "def f(:", "SyntaxError: invalid syntax"),
        ("python", "\0", "SyntaxError: the program holds a null byte"),
        ("python", "import os\nos.kill(os.getpid(), 11)", "SIGSEGV"),
        ("python", "print('x' * 2_000_000)", "output limit"),
        ("python", "class InvalidValue(Exception): ...\nraise InvalidValue", "InvalidValue"),
        ("nodejs", "throw Object.assign(new Error('x'), {name: 'InvalidValue'})", "InvalidValue"),
        ("bash", "if then", "syntax error"),
    ],
)
def test_a_failure_is_never_a_success(server, language, code, said):
    response = run(server, code, language)
    assert summary_run_code_result(response, SUMMARIES) == "run"
    assert said in seen(response)[2]
    assert len(response.run_result.stdout) <= 1 << 20


def test_a_timeout_keeps_what_was_printed(server):
    response = run(server, SLOW, run_timeout=1)
    assert summary_run_code_result(response, SUMMARIES) == "timeout"
    assert seen(response) == (None, "begun\n", "")


def test_the_compiler_has_a_result_of_its_own(server):
    code = '#include <cstdio>\nint main() { int n; scanf("%d", &n); printf("%d", n * 7); }'
    response = run(server, code, "cpp", stdin="6")
    assert (response.compile_result.return_code, seen(response)) == (0, (0, "42", ""))
    response = run(server, "int main() { return unknown; }", "cpp")
    assert summary_run_code_result(response, SUMMARIES) == "compile"
    assert (response.status, response.run_result) == ("Failed", None)
    assert "unknown" in response.compile_result.stderr


def test_files_go_in_and_come_back(server):
    code = """import helper, pathlib
beside = pathlib.Path(__file__).resolve().parent
open('out.bin', 'wb').write((beside / 'in/a.bin').read_bytes() * helper.TIMES)"""
    files = {"helper.py": b"TIMES = 2", "in/a.bin": b"\xff\0"}
    response = run(server, code, files=files, fetch_files=["out.bin", "in/a.bin", "missing"])
    assert seen(response) == (0, "", "")
    fetched = {name: base64.b64decode(content) for name, content in response.files.items()}
    assert fetched == {"out.bin": b"\xff\0\xff\0", "in/a.bin": b"\xff\0"}


@pytest.mark.parametrize(("name", "ending"), [("a", "1 / 0"), (".a", "")])
def test_a_changed_file_never_comes_back_as_it_was(server, name, ending):
    code = f"open({name!r}, 'w').write('new')\n{ending}"
    assert run(server, code, files={name: b"old"}, fetch_files=[name]).files == {}


def test_requests_run_side_by_side_and_share_nothing(server):
    code = "import os\nprint({}, os.listdir())\nopen('mark', 'w')"
    responses = run_concurrent(run, args=[[server, code.format(n)] for n in range(8)])
    assert [seen(response)[1] for response in responses] == [f"{n} []\n" for n in range(8)]


def test_a_trainer_can_lower_the_limits_and_not_raise_them(server):
    def post(code, **fields):
        return server.http.post("/run_code", json={"code": code, "language": "python", **fields})

    hungry = post("a = b'x' * (200 << 20)", memory_limit_MB=64).json()
    assert hungry["status"] == "Failed"
    assert "memory limit of 64M" in hungry["run_result"]["stderr"]
    patient = post("print(1)", memory_limit_MB=-1, run_timeout=600, stdin=None).json()
    assert patient["status"] == "Success"
    assert "60000" in patient["message"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"language": "go"}, "language must be"),
        ({"run_timeout": 0}, "run_timeout must be above 0"),
        ({"files": {"../a": b""}}, "no path in the working directory"),
        ({"files": {"/a": b""}}, "no path in the working directory"),
        ({"files": {"a": b"", "a/b": b""}}, "a file and a folder"),
    ],
)
def test_a_wrong_request_raises(server, fields, said):
    with pytest.raises(Exception, match=f"code 400.*{said}"):
        run(server, "print(1)", **fields)


def test_the_token_is_needed_unless_the_server_takes_none(server, serve):
    for endpoint in (server.url, with_token(server.url, "wrong")):
        with pytest.raises(Exception, match="code 401"):
            run(server, "print(1)", endpoint=endpoint)
    assert seen(run(server, "print(1)", endpoint=serve("--no-auth").url)) == (0, "1\n", "")


def test_a_strict_server_holds_scripts_to_its_policy(serve):
    strict = serve("--policy", "strict")
    assert seen(run(strict, "import math\nprint(math.isqrt(49))")) == (0, "7\n", "")
    status, _, stderr = seen(run(strict, "import subprocess"))
    assert status != 0
    assert "subprocess" in stderr
    assert "_abacist" not in stderr
