"""Counts the tokens that a model reads and writes for one task, with code mode and without.

    python benchmarks/code_mode.py DATA/programs/codex-gsm8k.jsonl TOKENIZER_JSON

The task: how many programs in that file gave no value? The file is reached through MCP's reference
filesystem server. No model runs: the calls are model-written, and are the fewest that each way
needs. Without code mode, a model would still have to count the rows itself. It needs `abacist` and
`npx` on PATH, and Python's mcp and tokenizers 0.22.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from tokenizers import Tokenizer

SERVER = ["npx", "--yes", "@modelcontextprotocol/server-filesystem@2026.8.31"]
PROGRAM = """import json
lines = read_text_file(path={path!r})["content"].splitlines()
answer = sum(json.loads(line)["executed"] is None for line in lines)"""


async def transcript(command: list[str], calls: list[tuple[str, dict[str, Any]]]) -> list[str]:
    """The tools' definitions, and then each call with the text of its result."""
    server = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        texts = [json.dumps([[tool.name, tool.description, tool.input_schema] for tool in tools])]
        for name, arguments in calls:
            result = await client.call_tool(name, arguments)
            if result.is_error:
                sys.exit(result.content[0].text)
            texts.append(json.dumps([name, arguments]) + result.content[0].text)
    return texts


async def main(path: Path, tokenizer: Any) -> None:
    server = [*SERVER, str(path.parent)]
    direct = await transcript(server, [("read_text_file", {"path": str(path)})])
    with tempfile.TemporaryDirectory() as home:
        os.environ["ABACIST_HOME"] = home
        passed = json.dumps([name for name in os.environ if name.startswith("NODE_")])
        config = f"[tools.files]\ncommand = {json.dumps(server)}\nenv = {passed}"
        Path(home, "config.toml").write_text(config)
        calls = [
            ("search_tools", {"query": "read a text file"}),
            ("run_code", {"code": PROGRAM.format(path=str(path))}),
        ]
        in_code = await transcript(["abacist", "mcp", "--tool", "files"], calls)
    for name, texts in [("direct", direct), ("code mode", in_code)]:
        definitions, *rest = (len(tokenizer.encode(text).ids) for text in texts)
        print(f"{name}: {definitions} of definitions, and {sum(rest)} of calls and results")
    print(in_code[-1])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(Path(sys.argv[1]).resolve(), Tokenizer.from_file(sys.argv[2])))
