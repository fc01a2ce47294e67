"""A scripted model on loopback, and an environment in which frameworks reach nothing else."""

import json
import os
import re
import tempfile
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Replier(BaseHTTPRequestHandler):
    """A reply is a text, a tool's name with its arguments, or a function of the messages."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        MODEL.requests.append(request)
        reply = MODEL.script.popleft()
        reply = reply(request["messages"]) if callable(reply) else reply
        message, reason = {"role": "assistant", "content": reply}, "stop"
        if isinstance(reply, tuple):
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            call = {"id": f"c{len(MODEL.requests)}", "type": "function", "function": function}
            message, reason = message | {"content": None, "tool_calls": [call]}, "tool_calls"
        completion = {"id": "1", "object": "chat.completion", "created": 1, "model": "scripted"}
        completion["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
        completion["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(completion).encode())

    def log_message(self, *_):
        pass


MODEL = ThreadingHTTPServer(("127.0.0.1", 0), Replier)
MODEL.script, MODEL.requests = deque(), []
threading.Thread(target=MODEL.serve_forever, daemon=True).start()
HOME = tempfile.TemporaryDirectory()
ADDRESS = f"http://127.0.0.1:{MODEL.server_port}"

# The frameworks read these as they are imported.
for name in [name for name in os.environ if name.startswith("ABACIST_") or "proxy" in name.lower()]:
    if name != "ABACIST_CACHE":
        del os.environ[name]
os.environ.update(
    ABACIST_HOME=HOME.name,
    XDG_DATA_HOME=HOME.name,
    XDG_CACHE_HOME=HOME.name,
    DSPY_CACHEDIR=f"{HOME.name}/dspy",
    INSPECT_LOG_DIR=f"{HOME.name}/logs",
    INSPECT_DISPLAY="none",
    INSPECT_EVAL_MODEL="openai-api/scripted/model",
    SCRIPTED_BASE_URL=f"{ADDRESS}/v1",
    SCRIPTED_API_KEY="none",
    OPENAI_BASE_URL=f"{ADDRESS}/v1",
    OPENAI_API_BASE=f"{ADDRESS}/v1",
    OPENAI_API_KEY="none",
    # The model takes no CONNECT, so a request to any other host fails there.
    HTTPS_PROXY=ADDRESS,
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OTEL_SDK_DISABLED="true",
    DO_NOT_TRACK="1",
)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def model():
    MODEL.script.clear()
    MODEL.requests.clear()
    yield MODEL
    assert not MODEL.script, "a reply was not asked for"


@pytest.fixture
def example(monkeypatch):
    """Runs the example under a heading of docs/frameworks.md, and gives its `answer`."""
    monkeypatch.chdir(ROOT)

    def run(heading):
        text = (ROOT / "docs/frameworks.md").read_text()
        source = re.search(rf"## {heading}\n\n```python\n(.*?)```", text, re.DOTALL)[1]
        assert len(source.splitlines()) <= 10
        scope = {}
        exec(source, scope)
        return scope["answer"]

    return run
