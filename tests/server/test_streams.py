"""A program's stream, its calls of the client's functions, and forks, over plain HTTP."""

import json

import pytest
from harness import attempt, guest, ok, refusal, run

SECRET = "hunter2-hunter2"


def events(http, source, **fields):
    with http.stream(
        "POST", "/v1/exec", json={"source": source, "stream": True, **fields}
    ) as reply:
        assert reply.status_code == 200, reply.read()
        for line in reply.iter_lines():
            if line.startswith("event: "):
                name = line.removeprefix("event: ")
            elif line.startswith("data: "):
                yield name, json.loads(line.removeprefix("data: "))


def converse(http, stranger=None):
    """Output arrives before the program ends, and only its own token can reply to its call."""
    source = "print('before')\ndouble(n, times=2)"
    stream = events(http, source, functions=["double"], variables={"n": {"$integer": "21"}})
    early = dict(next(stream) for _ in range(3))
    call, path = early["call"], f"/v1/calls/{early['call']['id']}"
    assert early["stdout"] == {"text": "before\n"}
    assert (call["name"], call["args"], call["kwargs"]) == ("double", [21], {"times": 2})
    if stranger:
        assert refusal(stranger.post(path, json={"returned": 0})) == (404, "not_found")
    assert refusal(http.post(path, json={"returned": 0, "allow_host": ["a"]})) == (400, "usage")
    assert http.post(path, json={"returned": 42}).status_code == 204
    assert refusal(http.post(path, json={"returned": 0})) == (404, "not_found")
    [(name, result)] = stream
    assert (name, result["id"], result["result"]["value"]) == ("result", early["run"]["id"], 42)
    return result["id"]


def test_a_program_calls_its_client_on_the_record(server):
    id = converse(server.http, guest(server))
    steps = ok(server.http.get(f"/v1/runs/{id}"))["steps"]
    assert [step["call"]["outcome"] for step in steps if step["step"] == "called"] == [{"Ok": 42}]
    assert "functions of its caller" in server.http.post(f"/v1/runs/{id}/replay").json()["message"]
    assert refusal(attempt(server.http, functions=["double"])) == (400, "usage")
    job = {"exec": {"source": "1", "stream": True}}
    assert refusal(server.http.post("/v1/jobs", json=job)) == (400, "usage")


def test_a_stream_is_masked_and_a_program_calls_only_what_it_was_given(serve):
    server = serve(config='redact_variables = ["KEY"]', env={"KEY": SECRET})
    source = f"""import sys, time
sys.stdout.write('{SECRET[:5]}'); time.sleep(0.05); print('{SECRET[5:]}')
from _abacist import channel
channel.call('other', [])['raised']"""
    seen = dict(events(server.http, source, functions=["given"]))
    assert seen["stdout"]["text"] == seen["result"]["stdout"] and "hunter" not in str(seen)
    assert (seen["result"]["result"]["value"], "call" in seen) == ("other was not granted", False)


def forks_are_apart(http):
    run(http, "items = [1]\nopen('a.txt', 'w').write('a')", session="root")
    fork = ok(http.post("/v1/sessions/root/fork"), 201)["session"]
    change = "import os\nitems.append({0})\nopen(os.environ['TMPDIR'] + '/of-{0}', 'w').close()"
    look = (
        "[items, open('a.txt').read(), [n for n in os.listdir(os.environ['TMPDIR']) if 'of-' in n]]"
    )
    for number, name in enumerate(["root", fork]):
        assert run(http, change.format(number), session=name)["status"] == "ok"
    for number, name in enumerate(["root", fork]):
        assert run(http, look, session=name)["result"]["value"] == [
            [1, number],
            "a",
            [f"of-{number}"],
        ]
    assert refusal(http.post("/v1/sessions/none/fork")) == (404, "not_found")


@pytest.mark.parametrize("tier", ["namespaces", "landlock"])
def test_forks_are_apart_in_each_tier(serve, tier):
    server = serve("--isolation", tier)
    forks_are_apart(server.http)
    run(server.http, "numbers = (n for n in [7])", session="root")
    ok(server.http.post("/v1/sessions/root/fork?to=live"), 201)
    assert run(server.http, "next(numbers)", session="live")["result"]["value"] == 7
    assert refusal(guest(server).post("/v1/sessions/root/fork")) == (404, "not_found")


def test_a_cluster_streams_calls_and_forks(cluster):
    cluster.worker()
    http = cluster.front().http
    converse(http)
    forks_are_apart(http)
