"""Metrics, traces, logs, retention, draining, and a server that is full."""

import json
import socket
from tempfile import TemporaryDirectory

from harness import (
    ANSWER,
    MODEL,
    PATIENCE,
    QUESTION,
    TOKEN,
    Held,
    ask,
    eventually,
    fenced,
    head,
    ok,
    refusal,
    reply_on,
    run,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def stop(server):
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0


def begin_to_drain(server):
    server.process.terminate()
    eventually(lambda: '"draining"' in server.log.read_text())


def test_metrics_count_phases_outcomes_errors_tokens_and_cost(serve, model):
    config = f"concurrency = 3\n[models.'{MODEL}']\ninput_price = 1\noutput_price = 10"
    server = serve(config=config)
    model.writes("answer = 6 / 0", "answer = 6 * 7")
    ask(server.http)
    run(server.http, "1 +")
    server.http.get("/v1/no-such-route")
    metric = server.metric
    assert metric("runs_total", command="ask", status="answered") == 1
    assert metric("runs_total", command="exec", status="failed") == 1
    for phase in ["generation", "execution", "overhead"]:
        assert metric("run_seconds_count", command="ask", phase=phase) == 1
    assert metric("errors_total", kind="runtime") == metric("errors_total", kind="syntax") == 1
    assert metric("model_tokens_total", model=MODEL, direction="input") == 1000
    assert metric("model_tokens_total", model=MODEL, direction="output") == 200
    assert round(metric("model_cost_usd_total", model=MODEL), 9) == 0.003
    assert metric("http_requests_total", route="/v1/ask", status="200") == 1
    assert metric("http_requests_total", route="unknown", status="404") == 1
    assert metric("pool_capacity") == 3
    assert eventually(lambda: metric("pool_warm"))


def test_spans_follow_the_genai_conventions_under_the_callers_trace(serve, model, site):
    server = serve(env={"OTEL_EXPORTER_OTLP_ENDPOINT": site.url})
    trace, parent = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
    model.writes("answer = telltale", "answer = 6 * 7")
    headers = {"traceparent": f"00-{trace}-{parent}-01"}
    answer = ok(server.http.post("/v1/ask", json={"question": "Telltale 6 * 7?"}, headers=headers))
    stop(server)
    assert {request[:2] for request in site.requests} == {("POST", "/v1/traces")}
    spans = [
        span
        for _, _, body in site.requests
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    *inner, agent, request = spans

    def attributes(span):
        values = {pair.key: pair.value for pair in span.attributes}
        return {key: getattr(value, value.WhichOneof("value")) for key, value in values.items()}

    assert [span.name for span in inner] == ["chat scripted", "execute_tool run_python"] * 2
    assert (agent.name, request.name) == ("invoke_agent abacist", "POST /v1/ask")
    assert {span.trace_id.hex() for span in spans} == {trace}
    assert (request.parent_span_id.hex(), agent.parent_span_id) == (parent, request.span_id)
    assert {span.parent_span_id for span in inner} == {agent.span_id}
    assert attributes(inner[0]).items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.request.model", "scripted"),
        ("gen_ai.usage.input_tokens", 500),
        ("gen_ai.usage.output_tokens", 100),
    }
    assert attributes(inner[1])["error.type"] == "runtime"
    assert attributes(agent)["abacist.run.id"] == answer["id"]
    assert not any(b"elltale" in body for _, _, body in site.requests)


def test_logs_are_json_and_hold_no_question_program_value_or_secret(serve, model):
    server = serve()
    secret = server.new_token("guest")
    http = server.client(secret)
    model.says(fenced("answer = 'telltale'.upper()"), 401)
    id = ask(http, "What is telltale in capitals?")["id"]
    http.post("/v1/ask", json={"question": "Telltale?"})
    http.post("/v1/exec", json={"source": "1", "telltale": 1})
    http.get("/v1/runs/telltale?q=telltale")
    server.client("telltale").get("/telltale")
    run(server.http, "raise ValueError('telltale')")
    stop(server)
    text = server.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert all(line.keys() >= {"timestamp", "level", "message"} for line in lines)
    requests = [line for line in lines if line["message"] == "request"]
    assert [line["status"] for line in requests] == [200, 502, 400, 404, 404, 200]
    assert (requests[0]["route"], requests[0]["token"]) == ("/v1/ask", "guest")
    assert id in [line["run"] for line in lines if line["message"] == "run"]
    # The last is the provider's own word, which could quote the prompt.
    for private in ["telltale", secret, TOKEN, "refused"]:
        assert private not in text.lower()


def test_retention_prunes_old_runs_and_the_trail_still_verifies(serve):
    server = serve()
    old = run(server.http, "1")["id"]
    stop(server)
    server = serve(config="server.retention = '1ms'")
    eventually(lambda: '"pruned"' in server.log.read_text())
    assert refusal(server.http.get(f"/v1/runs/{old}")) == (404, "not_found")
    new = run(server.http, "2")["id"]
    assert server.command("runs", "verify").returncode == 0
    exported = map(json.loads, server.command("runs", "export").stdout.splitlines())
    assert [line["id"] for line in exported if line["record"] == "run"] == [new]


def test_a_drain_finishes_the_work_under_way_and_takes_no_more(serve, model):
    model.otherwise = held = Held(ANSWER)
    server = serve(config="[server]\ndrain = '200s'\njob_concurrency = 1")
    idle, arriving = server.connect(), server.connect()
    body = json.dumps({"source": "x = 42", "session": "late"}).encode()
    arriving.sendall(head("/v1/exec", len(body)) + body[:5])
    plain, streamed = (server.begin("/v1/ask", QUESTION | {"stream": on}) for on in [False, True])
    jobs = [ok(server.http.post("/v1/jobs", json={"ask": QUESTION}), 202)["id"] for _ in range(2)]
    held.has(3)
    begin_to_drain(server)
    with idle, socket.socket() as late:
        assert idle.recv(1) == b""
        assert late.connect_ex(arriving.getpeername()) != 0
    held.release()
    assert ok(reply_on(plain))["status"] == "answered"
    assert "event: answer" in reply_on(streamed).text
    arriving.sendall(body[5:])
    assert ok(reply_on(arriving))["status"] == "ok"
    assert (server.process.wait(PATIENCE), len(model.requests)) == (0, 3)
    http = serve().http
    assert run(http, "x", session="late")["result"]["value"] == 42
    eventually(lambda: ok(http.get(f"/v1/jobs/{jobs[1]}"))["output"])
    assert [ok(http.get(f"/v1/jobs/{id}"))["output"]["status"] for id in jobs] == ["answered"] * 2
    assert len(model.requests) == 4


def test_work_that_outlasts_a_drain_is_interrupted_and_its_job_is_kept(serve, model):
    for drain, signals in [("50ms", 1), ("200s", 2)]:
        model.otherwise = held = Held(ANSWER)
        server = serve(config=f"server.drain = '{drain}'")
        waiting = server.begin("/v1/ask", QUESTION)
        job = ok(server.http.post("/v1/jobs", json={"ask": QUESTION}), 202)["id"]
        held.has(2)
        for _ in range(signals):
            begin_to_drain(server)
        cut = reply_on(waiting)
        assert (refusal(cut), server.process.wait(PATIENCE)) == ((503, "interrupted"), 0)
        held.release()
        server = serve()
        assert ok(server.http.get(f"/v1/runs/{cut.json()['id']}"))["status"] == "interrupted"
        output = eventually(lambda own=server, id=job: ok(own.http.get(f"/v1/jobs/{id}"))["output"])
        assert output["status"] == "answered"
        stop(server)


def test_a_full_server_says_when_to_come_back(serve, model):
    model.otherwise = held = Held(ANSWER)
    server = serve(config="concurrency = 1\nmax_queue = 0\ntimeout = 120\nserver.max_requests = 2")
    with server.begin("/v1/exec", {"source": "import time\ntime.sleep(120)"}):
        eventually(lambda: server.metric("pool_running") == 1)
        refused = [server.http.post("/v1/exec", json={"source": "1"})]
        with server.begin("/v1/ask", QUESTION):
            held.has(1)
            refused.append(server.http.post("/v1/ask", json=QUESTION))
            assert ok(server.http.get("/healthz")) == {"status": "ok"}
    assert [refusal(reply) for reply in refused] == [(429, "busy")] * 2
    assert [reply.headers["retry-after"] for reply in refused] == ["1"] * 2
    assert eventually(lambda: server.http.post("/v1/exec", json={"source": "1"}).is_success)


def test_one_token_cannot_fill_the_server(serve, model):
    model.otherwise = held = Held(ANSWER)
    server = serve(config="server.max_requests = 8")
    waiting = [server.begin("/v1/ask", QUESTION) for _ in range(7)]
    held.has(7)
    assert refusal(server.http.post("/v1/exec", json={"source": "1"})) == (429, "busy")
    assert run(server.client(server.new_token("other")), "6 * 7")["result"]["value"] == 42
    held.release()
    assert {ok(reply_on(connection))["status"] for connection in waiting} == {"answered"}


def test_a_program_runs_while_many_questions_wait_on_the_model(serve, model):
    model.otherwise = held = Held(ANSWER)
    server = serve(config="concurrency = 2\nmax_queue = 100")
    waiting = [server.begin("/v1/ask", QUESTION) for _ in range(100)]
    held.has(100)
    assert run(server.http, "6 * 7")["result"]["value"] == 42
    assert (server.metric("requests_working"), server.metric("queue_depth")) == (100, 0)
    held.release()
    assert {ok(reply_on(connection))["status"] for connection in waiting} == {"answered"}


def test_systemd_is_told_when_it_is_ready_and_when_it_stops(serve):
    # A socket's path must be shorter than pytest's are.
    with (
        TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        manager.bind(f"{folder}/notify")
        manager.settimeout(PATIENCE)
        server = serve(env={"NOTIFY_SOCKET": f"{folder}/notify"})
        assert manager.recv(100).split() == [b"READY=1"]
        assert run(server.http, "1")["status"] == "ok"
        stop(server)
        assert manager.recv(100).split() == [b"STOPPING=1"]
