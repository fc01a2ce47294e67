"""MCP's own client, on standard input and output and over streamable HTTP."""

import base64
import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, closing
from pathlib import Path

import anyio
import httpx2
import jsonschema
import pytest
from harness import BINARY, PATIENCE, TOKEN, environment, eventually, fenced
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from protocols import PLOT, PNG, SLOW, one_server

pytestmark = pytest.mark.anyio

CONFIG = '{"mcpServers":{"abacist":{"command":"abacist","args":["mcp"]}}}'
TOOLS = {"run_code", "ask", "inspect_data", "run_recipe"}
SALES = "region,amount\nnorth,10\nsouth,32\n"


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with one_server(tmp_path_factory) as started:
        yield started


SHOP = """
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("shop")

class Order(BaseModel):
    id: int
    total: float

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_orders(status: str, limit: int | None = None) -> list[Order]:
    "The orders that have a status"
    return [Order(id=n, total=n / 2) for n in range(limit or 5000)]

@server.tool()
def close_shop() -> str:
    raise SystemExit

server.run()
"""


def on_stdio(env, *flags, **options):
    entry = json.loads(CONFIG)["mcpServers"]["abacist"]
    path = {"PATH": f"{Path(BINARY).parent}{os.pathsep}{env['PATH']}"}
    command = StdioServerParameters(
        command=entry["command"], args=[*entry["args"], *map(str, flags)], env=env | path
    )
    return Client(command, read_timeout_seconds=PATIENCE, **options)


@asynccontextmanager
async def over_http(server, token=TOKEN, **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http:
        transport = streamable_http_client(f"{server.url}/mcp", http_client=http)
        async with Client(transport, **options) as client:
            yield client


@pytest.fixture(scope="module", params=["stdio", "http"])
async def client(request, server):
    async with on_stdio(server.env) if request.param == "stdio" else over_http(server) as client:
        yield client


@pytest.fixture
def env(tmp_path, model):
    return environment(tmp_path / "home", model)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/sales.csv").write_text(SALES)
    return tmp_path / "data"


def abacist(env, *args):
    done = subprocess.run([BINARY, *args], env=env, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def call(client, tool="run_code", /, **arguments):
    """The structured result, which must fit the tool's schema and be in its text too."""
    result = await client.call_tool(tool, arguments)
    report = result.structured_content
    assert report == json.loads(result.content[0].text)
    [listed] = [own for own in (await client.list_tools()).tools if own.name == tool]
    if tool != "inspect_data":
        jsonschema.validate(report, listed.output_schema)
    assert result.is_error == (report.get("error") is not None)
    return report


async def value(client, code, **arguments):
    report = await call(client, code=code, **arguments)
    assert report["status"] == "ok", report
    return report["result"] and report["result"]["value"]


async def refusal(client, tool="run_code", /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert (result.is_error, result.structured_content) == (True, None)
    return result.content[0].text


async def test_the_tools_have_plain_schemas(client):
    tools = (await client.list_tools()).tools
    assert {tool.name for tool in tools} == TOOLS
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert "$ref" not in json.dumps([tool.input_schema, tool.output_schema])


async def test_code_runs_with_no_model(client, server):
    asked = len(server.model.requests)
    report = await call(client, code="print('seen')\nint(input()) * 7", stdin="6")
    assert report["result"] == {"type": "integer", "value": 42, "text": "42"}
    assert (report["stdout"], report["truncated"]) == ("seen\n", False)
    assert await value(client, "[6 * 7]", language="javascript") == [42]
    assert await value(client, "x = 1") is None
    assert len(server.model.requests) == asked


async def test_a_failure_is_an_error_with_its_line(client):
    report = await call(client, code="answer = 1\n1 / 0")
    assert (report["status"], report["result"]) == ("failed", None)
    assert (report["error"]["name"], report["error"]["line"]) == ("ZeroDivisionError", 2)
    assert (await call(client, code=SLOW, timeout_ms=100))["error"]["kind"] == "timeout"


async def test_a_wrong_call_says_how_to_mend_it(client):
    assert "timeout_ms" in await refusal(client, code="1", timeout=5)
    assert "code" in await refusal(client)
    assert "language must be" in await refusal(client, code="1", language="go")
    assert "no argument" in await refusal(client, "ask", question="Why?", source="1")
    assert "name some files" in await refusal(client, "inspect_data")
    with pytest.raises(MCPError, match="no tool"):
        await client.call_tool("other", {})


async def test_a_plot_is_an_image(client):
    result = await client.call_tool("run_code", {"code": PLOT})
    _, image = result.content
    assert (image.type, image.mime_type) == ("image", "image/png")
    assert base64.b64decode(image.data).startswith(PNG)
    assert result.structured_content["artifacts"] == ["plot.png"]


async def test_a_session_keeps_its_state_through_a_failure(client):
    name = f"own-{id(client)}"
    await value(client, "x = 6", session=name)
    assert (await call(client, code="x = 0\n1 / x", session=name))["status"] == "failed"
    assert await value(client, "x * 7", session=name) == 42
    assert (await call(client, code="x"))["error"]["name"] == "NameError"


async def test_long_output_keeps_its_ends(client):
    report = await call(client, code="print('first', 'é' * 100_000, 'last')\nlist(range(50_000))")
    assert report["stdout"].startswith("first")
    assert report["stdout"].endswith("last\n")
    assert (report["truncated"], report["result"]["value"]) == (True, None)
    assert report["result"]["text"].endswith("49999]")


async def test_every_result_is_bounded(client):
    files = "for n in range(60): open(f'{n}.png', 'w').write('x')"
    header = "h" * 100_000 + ",b\n1,2"
    wide = "\n".join(",".join(f"{cell}{n}" for n in range(400)) for cell in ("c", "1"))
    for tool, arguments in [
        ("run_code", {"code": "print('\\x01' * 100_000)"}),
        ("run_code", {"code": "import sys\nsys.stderr.write('x' * 100_000)\n1 / 0"}),
        ("run_code", {"code": files}),
        ("inspect_data", {"inline_files": {"a.csv": header}}),
        ("inspect_data", {"inline_files": {"a.csv": wide}}),
    ]:
        result = await client.call_tool(tool, arguments)
        assert result.structured_content["truncated"], arguments
        assert len(result.content[0].text) <= 24_000
        assert len(result.content) <= 5


async def test_inline_files_are_tables(client):
    given = {"inline_files": {"sales.csv": SALES}}
    [table] = (await call(client, "inspect_data", **given))["files"][0]["tables"]
    assert [column["name"] for column in table["columns"]] == ["region", "amount"]
    assert await value(client, "select sum(amount) from sales", language="sql", **given) == 42


async def test_ask_gives_the_value_and_its_program(client, server):
    question = f"What is 6 times 7, for order {id(client)}?"
    server.model.writes("answer = 6 * 7")
    report = await call(client, "ask", question=question)
    assert (report["status"], report["result"]["value"]) == ("answered", 42)
    assert report["program"] == "answer = 6 * 7"
    server.model.says("MISSING FACTS: the price")
    report = await call(client, "ask", question="What does it cost?")
    assert (report["status"], report["result"]) == ("abstained", None)
    assert report["error"]
    server.model.says(400)
    assert "refused" in await refusal(client, "ask", question="And now?")


async def test_a_reply_continues_a_question_that_was_asked_back(client, server):
    server.model.says("MISSING FACTS: the price of a pen")
    report = await call(client, "ask", question=f"What do 6 pens cost, in order {id(client)}?")
    assert "price of a pen" in report["asks"]
    server.model.writes("# Assume: there is no discount\nanswer = 6 * 7")
    report = await call(client, "ask", question="7 each", session=report["session"])
    assert (report["result"]["value"], report["assumptions"]) == (42, ["there is no discount"])
    assert "What do 6 pens cost" in server.model.requests[-1]["messages"][-1]["content"]


async def test_a_cancelled_call_ends_its_run(client, server):
    asked, release = threading.Event(), threading.Event()

    def hold(_):
        asked.set()
        release.wait(PATIENCE)
        return fenced("answer = 6 * 7")

    def is_interrupted():
        return "interrupted" in server.command("runs", "list", "--limit", "1", "--json").stdout

    server.model.says(hold)
    try:
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "ask", {"question": "How long is this?"})
            await anyio.to_thread.run_sync(asked.wait, PATIENCE)
            group.cancel_scope.cancel()
        assert await anyio.to_thread.run_sync(eventually, is_interrupted)
    finally:
        release.set()
    assert await value(client, "6 * 7") == 42


async def test_a_client_that_shakes_hands_first_is_served(server):
    for connecting in (on_stdio(server.env, mode="legacy"), over_http(server, mode="legacy")):
        async with connecting as client:
            assert client.server_info.name == "abacist"
            assert await value(client, "6 * 7") == 42


async def test_files_come_from_the_mount_alone(env, folder, tmp_path):
    outside = tmp_path / "data-private.csv"
    outside.write_text(SALES)
    (folder / "link.csv").symlink_to(outside)
    async with on_stdio(env, "--mount", folder) as client:
        assert await value(client, "open('sales.csv').read()") == SALES
        for path in ("sales.csv", str(folder / "sales.csv")):
            assert await value(client, "sales.amount.sum()", files=[path]) == 42
        for path in ("../data-private.csv", str(outside), "link.csv", ".", "missing.csv"):
            assert "no file in a mounted" in await refusal(client, "inspect_data", files=[path])
        assert "not offered" in await refusal(client, code="1", db=str(outside))
        for code in ("open('link.csv').read()", "open('new', 'w')"):
            assert (await call(client, code=code))["status"] == "failed"


async def test_without_a_mount_no_path_is_read(client, folder):
    assert "no file" in await refusal(client, "inspect_data", files=[str(folder / "sales.csv")])


async def test_writes_wait_for_the_user(env, folder):
    write = "open('total.txt', 'w').write('42')"
    async with on_stdio(env, "--mount", f"{folder}:rw") as client:
        report = await call(client, code=write)
    assert f"abacist runs apply {report['id']}" in " ".join(report["warnings"])
    assert not (folder / "total.txt").exists()
    abacist(env, "runs", "apply", report["id"])
    assert (folder / "total.txt").read_text() == "42"
    async with on_stdio(env, "--mount", f"{folder}:rw", "--apply") as client:
        await value(client, write.replace("42", "43"))
    assert (folder / "total.txt").read_text() == "43"


async def test_a_write_to_a_database_waits_too(env, tmp_path):
    path = tmp_path / "shop.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("create table stock (n integer)")
        async with on_stdio(env, "--db", path, "--allow-write") as client:
            report = await call(client, code="insert into stock values (1)", language="sql")
        assert database.execute("select * from stock").fetchall() == []
        assert "runs apply" in " ".join(report["warnings"])
        abacist(env, "runs", "apply", report["id"])
        assert database.execute("select * from stock").fetchall() == [(1,)]


async def test_a_request_that_writes_is_held(env, model):
    code = f"import urllib.request\nurllib.request.urlopen('{model.url}', b'{{}}')"
    async with on_stdio(env, "--allow-host", f"127.0.0.1:{model.server_port}") as client:
        report = await call(client, code=code)
    assert "runs apply" in " ".join(report["warnings"])
    assert (model.requests, report["result"]) == ([], None)


async def test_a_recipe_runs_on_new_data(env, model, folder):
    model.writes("factor = 2\nanswer = sales.amount.sum() * factor")
    abacist(env, "ask", "What is the total times 2?", "-f", folder / "sales.csv")
    abacist(env, "recipe", "save", "last", "total")
    given = {"name": "total", "inline_files": {"new.csv": "region,amount\neast,5\n"}}
    async with on_stdio(env) as client:
        [tool] = [own for own in (await client.list_tools()).tools if own.name == "run_recipe"]
        assert "- total: What is the total" in tool.description
        assert (await call(client, "run_recipe", **given))["result"]["value"] == 10
        report = await call(client, "run_recipe", set={"factor": 3}, **given)
        assert report["result"]["value"] == 15
        assert "- total" in await refusal(client, "run_recipe", name="other")
    assert len(model.requests) == 1


async def test_a_token_has_the_tools_of_its_scopes_and_its_own_sessions(server):
    async with over_http(server) as client:
        await value(client, "mine = 1", session="same")
    async with over_http(server, server.new_token("runner", "--scope", "exec")) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == TOOLS - {"ask"}
        assert "scope" in await refusal(client, "ask", question="Why?")
        assert (await call(client, code="mine", session="same"))["error"]["name"] == "NameError"
    assert server.client(None).post("/mcp", json={}).status_code == 401


async def test_over_http_files_are_uploads(server):
    upload = server.http.post("/v1/files", files={"file": ("sales.csv", SALES)}).json()
    async with over_http(server) as client:
        assert await value(client, "sales.amount.sum()", files=[upload["id"]]) == 42


def test_standard_output_carries_the_protocol_alone(env):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "tests", "version": "1"}
    noisy = {
        "name": "run_code",
        "arguments": {"code": "import os\nos.system('echo a; echo b >&2')"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": noisy},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BINARY, "mcp"], env=env, **pipes) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            for message in messages:
                print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            replies = [json.loads(process.stdout.readline()) for _ in range(2)]
            rest, _ = process.communicate()
        finally:
            watchdog.cancel()
    assert [reply["id"] for reply in replies] == [1, 2]
    assert replies[1]["result"]["structuredContent"]["stdout"] == "a\n"
    assert (rest, process.returncode) == ("", 0)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_code_mode_finds_typed_functions_and_keeps_their_results_back(serve, transport):
    command = json.dumps([sys.executable, "-c", SHOP])
    server = serve(config=f'[tools.shop]\ncommand = {command}\n[server]\ntools = ["shop"]')
    on_either = (
        on_stdio(server.env, "--tool", "shop") if transport == "stdio" else over_http(server)
    )
    async with on_either as client:
        found = (await client.call_tool("search_tools", {"query": "open orders"})).content[0].text
        types = '(status: str, limit: int | None = None) -> list[{"id": int, "total": float}]'
        assert found == f'def list_orders{types}:\n    """The orders that have a status"""'

        async def value(code, **more):
            ran = await client.call_tool("run_code", {"code": code, **more})
            assert len(ran.model_dump_json()) < 2000
            return (ran.structured_content["result"] or {}).get("value")

        assert await value("sum(order['total'] for order in list_orders('open'))") == 6248750
        assert await value("search_tools('order')") == found
        assert await value("SELECT 1", language="sql") == 1
        # The write is held back, so the shop's server lives on.
        assert await value("close_shop()") is None
        assert await value("list_orders('open', 2).length", language="javascript") == 2
