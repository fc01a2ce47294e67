"""Other people's MCP servers, as a program's tools."""

import json
import sys
from pathlib import Path

import pytest
from harness import Server

WITH_THE_SDK = """
from mcp import types
from mcp.server.mcpserver import MCPServer

server = MCPServer("library")

@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def echo(reply: dict) -> types.CallToolResult:
    return types.CallToolResult.model_validate(reply)

server.run()
"""
# No SDK speaks only one revision. This server answers the first request that it is given the name
# of, and exits at the other, or refuses it.
OF_ONE_REVISION = """
import json, sys

greeting, at_the_other = sys.argv[1:]
tool = {"name": "count", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "one", "version": "1"}}
results = {
    greeting: about | {"protocolVersion": "2025-06-18"} if greeting == "initialize"
    else about | {"supportedVersions": ["2026-07-28"], "ttlMs": 0, "cacheScope": "private"},
    "tools/list": {"tools": [tool]},
    "tools/call": {"content": [{"type": "text", "text": "42"}]},
}
for request in map(json.loads, sys.stdin):
    is_modern = "2026-07-28" in request.get("params", {}).get("_meta", {}).values()
    if "id" not in request:
        continue
    if request["method"] in results and is_modern == (greeting == "server/discover"):
        reply = {"result": results[request["method"]] | {"resultType": "complete"}}
    elif at_the_other == "exit":
        break
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""
STATUS = {"type": "text", "text": "Here it is"}
BLOCKS = [
    {"type": "resource", "resource": {"uri": "data:a", "mimeType": "text/csv", "text": "a\n1\n"}},
    {"type": "resource", "resource": {"uri": "data:b", "blob": "AAE="}},
    {"type": "image", "data": "AAI=", "mimeType": "image/png"},
    {"type": "audio", "data": "AAM=", "mimeType": "audio/wav"},
    {"type": "resource_link", "uri": "data:c", "name": "c", "size": 3},
]


def value_with(server: Server, folder: Path, tool: list[str], source: str) -> object:
    command = json.dumps([sys.executable, "-c", *tool])
    (folder / "home/config.toml").write_text(f"[tools.own]\ncommand = {command}")
    done = server.command("exec", "--json", "--tool", "own", stdin=source)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["result"]["value"]


def test_a_reply_reaches_the_program_whole(server: Server, tmp_path: Path) -> None:
    cases = [
        ({"content": [STATUS, *BLOCKS]}, ["Here it is", *BLOCKS]),
        ({"content": BLOCKS[2:3]}, BLOCKS[2]),
        ({"content": [STATUS], "structuredContent": {"n": 1}}, {"n": 1}),
        (
            {"content": [STATUS, BLOCKS[0]], "structuredContent": {"n": 1}},
            {"content": ["Here it is", BLOCKS[0]], "structuredContent": {"n": 1}},
        ),
    ]
    source = f"{{'all': [echo(reply=reply) for reply in {[reply for reply, _ in cases]}]}}"
    expected = {"all": [value for _, value in cases]}
    assert value_with(server, tmp_path, [WITH_THE_SDK], source) == expected


@pytest.mark.parametrize(
    "flags", [["server/discover", "refuse"], ["initialize", "refuse"], ["initialize", "exit"]]
)
def test_a_server_may_speak_only_one_revision(
    server: Server, tmp_path: Path, flags: list[str]
) -> None:
    assert value_with(server, tmp_path, [OF_ONE_REVISION, *flags], "count()") == 42
