"""Each route of abacist's own API."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import FOREVER, MODEL, Held, ask, eventually, fenced, ok, refusal, run, upload

FLOW = """
[parameters]
rate = 2

[[step]]
name = "base"
program = "21"

[[step]]
name = "total"
program = "base * {{rate}}"
"""


def events(response):
    assert response.headers["content-type"] == "text/event-stream"
    blocks = [block.splitlines() for block in response.text.split("\n\n")]
    named = [lines for lines in blocks if lines and lines[0].startswith("event: ")]
    return [(name[len("event: ") :], json.loads(data[len("data: ") :])) for name, data in named]


def last_status(server):
    return [run["status"] for run in ok(server.http.get("/v1/runs"))["runs"]][:1]


def test_exec_gives_a_value_and_a_programs_failure_is_a_200(server):
    done = run(server.http, "import sys\nprint(input(), sys.argv[1])\n42", stdin="a", args=["b"])
    assert (done["status"], done["stdout"], done["error"]) == ("ok", "a b\n", None)
    assert done["result"] == {"type": "integer", "value": 42, "text": "42"}
    failed = run(server.http, "1\n1 / 0")
    assert (failed["status"], failed["error"]["kind"]) == ("failed", "runtime")
    assert failed["error"]["line"] == 2
    assert run(server.http, FOREVER, timeout_ms=50)["error"]["kind"] == "timeout"


def test_a_value_is_typed_checked_and_rendered(server):
    assert run(server.http, "{'a': 1}", format="yaml")["rendered"].strip() == "a: 1"
    sentence = run(server.http, "{'a': 1}", answer_template="It is {{ value.a }}.")
    assert sentence["rendered"].strip() == "It is 1."
    assert run(server.http, "2.0", type="integer")["result"]["type"] == "integer"
    misfit = run(server.http, "{'a': 1}", schema={"type": "object", "required": ["b"]})
    assert misfit["error"]["name"] == "InvalidValue"


def test_ask_repairs_and_answers(server, model):
    model.writes("answer = 6 / 0", "answer = 6 * 7")
    answer = ask(server.http)
    assert (answer["status"], answer["result"]["value"]) == ("answered", 42)
    assert (answer["model"], answer["usage"]["model_calls"]) == (MODEL, 2)
    assert answer["program"]["source"].strip() == "answer = 6 * 7"


def test_a_stream_has_each_step_and_ends_with_the_answer(server, model):
    model.writes("answer = 6 * 7")
    sent = events(server.http.post("/v1/ask", json={"question": "6 times 7?", "stream": True}))
    (first, started), (last, answer) = sent[0], sent[-1]
    assert (first, last, answer["id"]) == ("run", "answer", started["id"])
    assert answer["result"]["value"] == 42
    assert "".join(data["text"] for name, data in sent if name == "text") == fenced(
        "answer = 6 * 7"
    )
    record = ok(server.http.get(f"/v1/runs/{started['id']}"))
    streamed = [data["step"] for name, data in sent if name == "step"]
    assert streamed == [step["step"] for step in record["steps"]]


def test_a_model_that_refuses_is_an_error_and_no_answer(server, model):
    model.otherwise = 401
    plain = server.http.post("/v1/ask", json={"question": "6 times 7?"})
    assert refusal(plain) == (502, "model")
    assert ok(server.http.get(f"/v1/runs/{plain.json()['id']}"))["status"] == "failed"
    name, fault = events(server.http.post("/v1/ask", json={"question": "1?", "stream": True}))[-1]
    assert (name, fault["error"]["kind"], fault["result"]) == ("error", "model", None)


@pytest.mark.parametrize("fields", [{}, {"stream": True}, {"agent": True}, {"plan": True}])
def test_hanging_up_interrupts_a_question(server, model, fields):
    model.otherwise = held = Held(fenced("answer = 6 * 7"))
    with server.begin("/v1/ask", {"question": "6 times 7?", **fields}):
        held.has(1)
    eventually(lambda: server.metric("requests_working") == 0)
    assert (last_status(server), len(model.requests)) == (["interrupted"], 1)


def test_hanging_up_ends_a_program_a_flow_and_a_place_in_the_queue(serve):
    server = serve(config="concurrency = 1\ntimeout = '120s'")
    flow = f"[[step]]\nname = 'a'\nprogram = '''{FOREVER}'''\n[[step]]\nname = 'b'\nprogram = '1'"
    for path, body in [
        ("/v1/exec", {"source": FOREVER}),
        ("/v1/exec", {"source": FOREVER, "session": "long"}),
        ("/v1/flows", {"flow": flow}),
    ]:
        with server.begin(path, body):
            eventually(lambda: server.metric("pool_running") == 1)
            with server.begin("/v1/exec", {"source": "1"}):
                eventually(lambda: server.metric("queue_depth") == 1)
            eventually(lambda: server.metric("queue_depth") == 0)
        eventually(lambda: server.metric("requests_working") == server.metric("pool_running") == 0)
    assert [run["status"] for run in ok(server.http.get("/v1/runs"))["runs"]] == ["interrupted"] * 7


def test_files_are_uploaded_read_used_and_deleted(server):
    http, content = server.http, b"region,price\nnorth,10\nsouth,32\n"
    form = ok(http.post("/v1/files", files={"file": ("C:\\data\\sales.csv", content)}), 201)
    assert (form["name"], form["bytes"]) == ("sales.csv", len(content))
    other = upload(http, "../../other.csv")
    assert [file["name"] for file in ok(http.get("/v1/files"))["files"]] == [
        "other.csv",
        "sales.csv",
    ]
    assert ok(http.get(f"/v1/files/{form['id']}")) == form
    assert http.get(f"/v1/files/{form['id']}/content").content == content
    (file,) = ok(http.post("/v1/inspect", json={"files": [form["id"]]}))["files"]
    assert (file["origin"], file["tables"][0]["name"]) == ("sales.csv", "sales")
    total = run(http, "len(open('named.csv').readlines())", files=[f"named={other}"])
    assert total["result"]["value"] == 3
    assert http.delete(f"/v1/files/{other}").status_code == 204
    assert refusal(http.post("/v1/exec", json={"source": "1", "files": [other]}))[0] == 404


def test_a_file_that_is_deleted_twice_at_once_is_no_fault_of_the_server(server):
    with ThreadPoolExecutor(4) as threads:
        for _ in range(10):
            paths = [f"/v1/files/{upload(server.http)}"] * 4
            statuses = {reply.status_code for reply in threads.map(server.http.delete, paths)}
            assert 204 in statuses and statuses <= {204, 404}


def test_an_uploaded_database_stays_itself_beside_sqlites_own_files(server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as made:
        made.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 42 AS n")
    for name in ["a.db", "b.db", "c.db"]:
        id = upload(server.http, name, (tmp_path / "shop.db").read_bytes())
        assert run(server.http, "len(query('SELECT n FROM t'))", db=id)["result"]["value"] == 1
        assert ok(server.http.get(f"/v1/files/{id}"))["name"] == name


def test_an_artifact_is_a_download_that_cannot_run(server):
    page = "<script>alert(1)</script>"
    (artifact,) = run(server.http, f"open('a b.html', 'w').write('{page}')")["artifacts"]
    got = server.http.get(artifact["url"])
    assert (got.text, got.headers["content-type"]) == (page, artifact["media_type"])
    assert got.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20b.html"
    assert got.headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    assert got.headers["x-content-type-options"] == "nosniff"
    assert refusal(server.client(None).get(artifact["url"])) == (401, "unauthorized")


def test_a_session_keeps_state_and_can_be_undone_and_deleted(server):
    http, name = server.http, ok(server.http.post("/v1/sessions"))["session"]
    for source in ["x = 1", "x += 41"]:
        assert run(http, source, session=name)["session"] == name
    assert [(own["name"], own["turns"]) for own in ok(http.get("/v1/sessions"))["sessions"]] == [
        (name, 2)
    ]
    assert "42" in "".join(ok(http.get(f"/v1/sessions/{name}"))["holds"])
    assert ok(http.post(f"/v1/sessions/{name}/undo")) == {"undone": "x += 41"}
    assert run(http, "x", session=name)["result"]["value"] == 1
    assert http.delete(f"/v1/sessions/{name}").status_code == 204
    assert refusal(http.get(f"/v1/sessions/{name}")) == (404, "not_found")
    assert run(http, "x", session=name)["error"]["name"] == "NameError"


def test_a_recipe_runs_with_no_model(server, model):
    http = server.http
    model.writes("answer = 1200 * 35")
    saving = {"run": ask(http, "What are 1200 boxes of 35?")["id"], "name": "boxes"}
    parameters = ok(http.post("/v1/recipes", json=saving), 201)["parameters"]
    assert refusal(http.post("/v1/recipes", json=saving)) == (409, "conflict")
    assert [recipe["name"] for recipe in ok(http.get("/v1/recipes"))["recipes"]] == ["boxes"]
    assert "{{" in ok(http.get("/v1/recipes/boxes"))["text"]
    again = ok(http.post("/v1/recipes/boxes/run", json={"set": dict.fromkeys(parameters, 3)}))
    assert (again["result"]["value"], len(model.requests)) == (9, 1)
    assert http.delete("/v1/recipes/boxes").status_code == 204
    assert refusal(http.post("/v1/recipes/boxes/run", json={})) == (404, "not_found")


def test_a_flow_runs_streams_and_resumes(server):
    http = server.http
    assert (
        ok(http.post("/v1/flows", json={"flow": FLOW, "set": {"rate": 3}}))["result"]["value"] == 63
    )
    name, answer = events(http.post("/v1/flows", json={"flow": FLOW, "stream": True}))[-1]
    assert (name, answer["result"]["value"]) == ("answer", 42)
    broken = {"flow": FLOW.replace("base *", "nothing *"), "name": "daily"}
    assert ok(http.post("/v1/flows", json=broken))["status"] == "failed"
    resumed = ok(http.post("/v1/flows", json={"flow": FLOW, "name": "daily"}))
    steps = ok(http.get(f"/v1/runs/{resumed['id']}"))["steps"]
    assert [step["status"] for step in steps if step["step"] == "concluded"] == ["reused", "ok"]


def test_runs_are_listed_searched_downloaded_and_replayed(server):
    http = server.http
    ids = [run(http, source)["id"] for source in ["1 / 0", "'needle'", "[1, 2]"]]

    def listed(**query):
        page = ok(http.get("/v1/runs", params=query))
        return [own["id"] for own in page["runs"]], page["next"]

    assert listed(limit=2) == ([ids[2], ids[1]], ids[1])
    assert listed(before=ids[1]) == listed(status="failed") == ([ids[0]], None)
    assert listed(q="NEEDLE") == ([ids[1]], None)
    assert ok(http.get("/v1/runs/last"))["id"] == ids[2]
    assert http.get("/v1/runs/last/result", params={"format": "json"}).json() == [1, 2]
    assert refusal(http.get(f"/v1/runs/{ids[0]}/result")) == (404, "not_found")
    assert ok(http.post(f"/v1/runs/{ids[1]}/replay"))["same"] is True


def test_a_models_write_waits_for_apply_and_is_made_once(serve, model, site):
    http = serve("--allow-host", site.host, "--apply").http
    model.writes(site.program("post", "/pay"))
    id = ask(http, "Pay the bill", allow_host=[site.host])["id"]
    assert (ok(http.get(f"/v1/runs/{id}"))["awaits_apply"], site.requests) == (True, [])
    assert ok(http.post(f"/v1/runs/{id}/apply"))["runs"][0]["result"]["value"] == 200
    assert refusal(http.post(f"/v1/runs/{id}/apply")) == (400, "usage")
    assert site.count("POST", "/pay") == 1


def test_a_rating_makes_an_example_and_counts_in_the_stats(server, model):
    model.writes("answer = 6 * 7")
    id = ask(server.http)["id"]
    rated = ok(server.http.post(f"/v1/runs/{id}/rating", json={"rating": "right"}))
    assert rated == {"id": id, "rating": "right", "example": True}
    assert ok(server.http.get(f"/v1/runs/{id}"))["is_right"] is True
    stats = server.http.get("/v1/stats", params={"by": "model"})
    assert ok(stats)["all"]["runs"] == 1 and MODEL in stats.text


def test_a_person_decides_a_review(server, model):
    http = server.http
    model.otherwise = fenced("answer = 6 / 0")
    edited, rejected = (ask(http, fallbacks=["person"])["review"] for _ in range(2))
    assert [review["id"] for review in ok(http.get("/v1/reviews"))["reviews"]] == [edited, rejected]
    edit = {"decision": "edit", "program": {"language": "python", "source": "6 * 7"}}
    assert ok(http.post(f"/v1/reviews/{edited}", json=edit))["answer"]["result"]["value"] == 42
    assert refusal(http.post(f"/v1/reviews/{edited}", json=edit)) == (409, "conflict")
    assert ok(http.post(f"/v1/reviews/{rejected}", json={"decision": "reject"}))["answer"] is None
    assert ok(http.get(f"/v1/reviews/{rejected}"))["decision"] == "rejected"
    assert ok(http.get("/v1/reviews"))["reviews"] == []
    assert len(ok(http.get("/v1/reviews", params={"all": "true"}))["reviews"]) == 2


def test_evals_are_listed_and_compared(server, model):
    (server.home / "set.jsonl").write_text('{"input": "What is 6 times 7?", "target": 42}\n')
    for program in ["answer = 6 * 7", "answer = 6 + 7"]:
        model.writes(program)
        scored = server.command("eval", "set.jsonl", "--fresh")
        assert scored.returncode == 0, scored.stderr
    a, b = (past["id"] for past in ok(server.http.get("/v1/evals"))["evals"])
    assert "6 times 7" in json.dumps(ok(server.http.get(f"/v1/evals/compare?a={a}&b={b}")))
    guest = server.client(server.new_token("guest"))
    assert ok(guest.get("/v1/evals")) == {"evals": []}
    assert refusal(guest.get(f"/v1/evals/compare?a={a}&b={b}")) == (404, "not_found")


def test_the_server_describes_itself(server):
    anyone = server.client(None)
    assert ok(anyone.get("/healthz")) == {"status": "ok"}
    assert "/v1/exec" in ok(anyone.get("/openapi.json"))["paths"]
    about = ok(server.http.get("/v1/server"))
    assert (about["models"], about["limits"]["timeout_ms"]) == ([MODEL], 5000)


def test_every_error_has_one_shape(server):
    http = server.http
    for response, expected in [
        (http.get("/v1/nothing"), (404, "not_found")),
        (http.put("/v1/exec"), (405, "usage")),
        (http.post("/v1/exec", content=b"{"), (400, "usage")),
        (http.post("/v1/exec", json=[]), (400, "usage")),
        (http.post("/v1/exec", json={"source": "1", "language": "cobol"}), (400, "usage")),
        (http.post("/v1/exec", json={"source": "1", "session": "../x"}), (400, "usage")),
        (http.post("/v1/ask", json={"question": " "}), (400, "usage")),
        (http.post("/v1/files", files={"a": (None, "b")}), (400, "usage")),
        (http.get("/v1/runs?limit=many"), (400, "usage")),
        (http.get("/v1/runs/%FF"), (400, "usage")),
        (server.client("wrong").get("/v1/runs"), (401, "unauthorized")),
    ]:
        assert refusal(response) == expected, response.request
    misspelt = http.post("/v1/exec", json={"source": "1", "timeout": 5})
    assert "did you mean `timeout_ms`?" in misspelt.json()["message"]
    mistyped = http.post("/v1/exec", json={"source": "1", "files": [1]})
    assert "files[0]" in mistyped.json()["message"]


def test_no_schema_overflows_the_stack_or_spoils_the_record(server, model):
    def chain(length):
        links = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}]} for n in range(length)}
        last = {"type": "array", "items": {"$ref": "#/$defs/0"}}
        return {"$defs": links | {str(length): last}, "$ref": "#/$defs/0"}

    def nested(depth):
        return {"items": nested(depth - 1)} if depth > 1 else {}

    for leaf, status in [("[]", "ok"), ("1", "failed")]:
        deep = run(server.http, "[" * 30 + leaf + "]" * 30, schema=chain(390))
        assert deep["status"] == status
    for schema in [chain(5000), nested(125)]:
        refused = server.http.post("/v1/ask", json={"question": "1?", "schema": schema})
        assert refusal(refused) == (400, "usage")
    model.writes("answer = [6 * 7]")
    id = ask(server.http, schema=nested(100))["id"]
    assert ok(server.http.get(f"/v1/runs/{id}"))["status"] == "answered"


def test_no_schema_takes_work_out_of_all_proportion(server):
    # Each is small enough to end by itself, if it is not refused.
    twice = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(18)}
    doubling = {"$defs": twice | {"18": {}}, "$ref": "#/$defs/0"}
    anchored = {"$defs": {"a": {"$anchor": "a"}}, "$ref": "#a"}
    for schema in [doubling, anchored, {"$ref": "#"}]:
        refused = server.http.post("/v1/exec", json={"source": "1", "schema": schema})
        assert refusal(refused) == (400, "usage")
    forking = {"allOf": [{"items": {"$ref": "#"}}] * 2}
    assert run(server.http, "[[1], [2]] * 20000", schema={"items": {"$ref": "#"}})["status"] == "ok"
    assert "too long" in run(server.http, "[" * 18 + "]" * 18, schema=forking)["error"]["message"]


def test_a_small_request_cannot_ask_for_a_vast_amount_of_work(server, model):
    step = "[[step]]\nname = 'a'\nprogram = '{}'\n"
    for path, body in [
        ("/v1/ask", {"question": "1?", "fallbacks": ["restate"] * 21}),
        ("/v1/ask", {"question": "1?", "approaches": ["usual"] * 21}),
        ("/v1/exec", {"source": "1", "answer_template": "{{ value * 9999 }}"}),
        (
            "/v1/flows",
            {"flow": step.format(1) + f"[[step]]\nname='b'\nprogram='1'\nneeds={['a'] * 101}"},
        ),
        *(
            (
                "/v1/flows",
                {"flow": "parameters.n = 1\n" + step.format(name * 100), "set": {"n": "1" * 5000}},
            )
            for name in ["{{n}},", "{{{n}}},"]
        ),
    ]:
        assert refusal(server.http.post(path, json=body)) == (400, "usage"), body
    assert (model.requests, last_status(server)) == ([], [])
