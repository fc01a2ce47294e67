"""Jobs, and what outlasts a server that is killed."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from harness import (
    ANSWER,
    QUESTION,
    Held,
    ask,
    eventually,
    ok,
    output,
    refusal,
    submit,
    upload,
)


def change_the_store(server, statement, *values):
    with closing(sqlite3.connect(server.home / "store.sqlite")) as store, store:
        store.execute(statement, values)


def test_a_job_gives_what_its_route_would_have(server, model):
    http = server.http
    model.says(ANSWER, 401)
    assert output(http, submit(http, exec={"source": "6 * 7"}))["result"]["value"] == 42
    assert output(http, submit(http, exec={"source": "1 / 0"}))["error"]["kind"] == "runtime"
    assert output(http, submit(http, ask=QUESTION))["status"] == "answered"
    assert output(http, submit(http, ask=QUESTION))["error"]["kind"] == "model"


def test_a_wrong_job_is_refused_at_once(server):
    for body in [
        {},
        {"exec": {"source": "1"}, "ask": QUESTION},
        {"exec": {"source": "1", "language": "cobol"}},
        {"ask": QUESTION | {"stream": True}},
        {"ask": QUESTION, "idempotency_key": "k" * 256},
    ]:
        assert refusal(server.http.post("/v1/jobs", json=body)) == (400, "usage"), body


def test_one_key_is_one_job(server):
    http, key = server.http, {"Idempotency-Key": "first"}
    file = upload(http)
    program = {"source": "6 * 7", "files": [file]}

    def send(_):
        return ok(http.post("/v1/jobs", json={"exec": program}, headers=key), 202)["id"]

    with ThreadPoolExecutor(8) as threads:
        (id,) = set(threads.map(send, range(8)))
    assert output(http, id)["result"]["value"] == 42
    http.delete(f"/v1/files/{file}")
    assert submit(http, exec=dict(reversed(program.items())), idempotency_key="first") == id
    other = http.post("/v1/jobs", json={"exec": {"source": "2"}}, headers=key)
    assert refusal(other) == (409, "conflict")
    assert len(ok(http.get("/v1/runs"))["runs"]) == 1


def test_a_job_is_cancelled_while_it_waits_or_runs(serve, model):
    model.otherwise = held = Held(ANSWER)
    server = serve(config="[server]\njob_concurrency = 1\nmax_jobs = 1")
    http, running = server.http, submit(server.http, ask=QUESTION)
    held.has(1)
    queued = submit(http, ask=QUESTION)
    states = [ok(http.get(f"/v1/jobs/{id}"))["status"] for id in [running, queued]]
    assert states == ["running", "queued"]
    assert refusal(http.post("/v1/jobs", json={"ask": QUESTION})) == (429, "busy")
    # Questions hold up no program.
    done = submit(http, exec={"source": "1"})
    assert output(http, done)["status"] == "ok"
    for id in [queued, running]:
        assert ok(http.delete(f"/v1/jobs/{id}"))["output"]["error"]["kind"] == "interrupted"
    assert ok(http.delete(f"/v1/jobs/{done}"))["output"]["status"] == "ok"
    eventually(lambda: server.metric("requests_working") == 0)
    assert [run["status"] for run in ok(http.get("/v1/runs"))["runs"]] == ["ok", "interrupted"]
    assert len(model.requests) == 1


def test_tokens_take_turns_and_a_revoked_ones_jobs_do_not_run(serve, model):
    model.otherwise = held = Held(ANSWER)
    server = serve(config="server.job_concurrency = 1")
    greedy, modest, gone = (server.client(server.new_token(name)) for name in "abc")
    ids = [submit(greedy, ask={"question": "What is greedy's 6 times 7?"}) for _ in range(3)]
    held.has(1)
    submit(modest, ask={"question": "What is modest's 6 times 7?"})
    dropped = submit(gone, ask=QUESTION)
    server.command("token", "revoke", "c")
    eventually(lambda: gone.get("/v1/server").status_code == 401)
    held.release()
    output(greedy, ids[-1])
    assert ["modest" in str(request) for request in model.requests] == [False, True, False, False]
    heir = server.client(server.new_token("c"))
    assert output(heir, dropped)["error"]["kind"] == "unauthorized"


def test_every_accepted_job_and_answered_question_outlasts_a_kill(serve, model):
    model.otherwise, server = ANSWER, serve(config="server.job_concurrency = 2")
    held = Held(ANSWER)
    model.says(held, held)
    questions = [submit(server.http, ask=QUESTION) for _ in range(4)]
    held.has(2)
    with ThreadPoolExecutor(4) as threads:
        answers = threads.map(lambda _: ask(server.http)["id"], range(8))
        programs = [submit(server.http, exec={"source": f"{n} * 2"}) for n in range(30)]
        answers = list(answers)
    server.process.kill()
    server = serve()
    assert [output(server.http, id)["result"]["value"] for id in questions] == [42] * 4
    assert [output(server.http, id)["result"]["value"] for id in programs] == list(range(0, 60, 2))
    for id in answers:
        assert ok(server.http.get(f"/v1/runs/{id}"))["result"]["value"] == 42
    assert len(ok(server.http.get("/v1/runs?command=exec&status=ok"))["runs"]) == 30
    verified = server.command("runs", "verify")
    assert verified.returncode == 0, verified.stderr


def test_a_job_that_was_killed_after_a_write_is_flagged_and_not_repeated(serve, site):
    flags, network = ["--allow-host", site.host, "--apply"], {"allow_host": [site.host]}
    server = serve(*flags)
    site.held = {"/pay": Held(""), "/look": Held("")}
    writing = submit(server.http, exec={"source": site.program("post", "/pay"), **network})
    reading = submit(server.http, exec={"source": site.program("get", "/look"), **network})
    eventually(lambda: len(site.requests) == 2)
    server.process.kill()
    server.process.wait()
    for held in site.held.values():
        held.release()
    http = serve(*flags).http
    flagged = output(http, writing)
    assert (flagged["error"]["kind"], site.count("POST", "/pay")) == ("unknown_effect", 1)
    assert "/pay" in http.get(f"/v1/runs/{flagged['id']}").text
    assert (output(http, reading)["result"]["value"], site.count("GET", "/look")) == (200, 2)


def test_a_run_that_ended_just_before_a_kill_is_its_jobs_output(server, model):
    model.otherwise, file = ANSWER, upload(server.http)
    id = submit(server.http, ask=QUESTION | {"files": [file]})
    first, calls = output(server.http, id), len(model.requests)
    server.http.delete(f"/v1/files/{file}")
    # As a server leaves it that dies between the run's end and the job's.
    request = f'{{"ask": {{"question": "?", "files": ["{file}"]}}}}'
    change_the_store(
        server, "UPDATE jobs SET status = 'queued', output = NULL, request = ?", request
    )
    again = output(server.http, id)
    assert (again["id"], again["status"]) == (first["id"], "answered")
    assert len(model.requests) == calls


def test_a_job_that_has_outlived_three_servers_is_set_aside(server):
    id = submit(server.http, exec={"source": "1"})
    output(server.http, id)
    again = "UPDATE jobs SET status = 'queued', run_id = NULL, deliveries = 3, request = ?"
    change_the_store(server, again, '{"exec": {"source": "1"}}')
    assert output(server.http, id)["error"]["kind"] == "set_aside"
