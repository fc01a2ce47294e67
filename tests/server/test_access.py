"""What a token may do, and what it can never see."""

import hashlib
import json

import pytest
from harness import (
    ANSWER,
    MODEL,
    QUESTION,
    TOKEN,
    Held,
    ask,
    attempt,
    eventually,
    fenced,
    guest,
    ok,
    refusal,
    reply_on,
    run,
    upload,
)

FORBIDDEN, MISSING, BUSY = (403, "forbidden"), (404, "not_found"), (429, "busy")


def spent(server):
    (token,) = json.loads(server.command("token", "list", "--json").stdout)["tokens"]
    return token["spent"]


def test_only_a_tokens_hash_is_kept(server):
    secret = server.new_token("guest")
    assert run(server.client(secret), "1")["status"] == "ok"
    kept = b"".join(path.read_bytes() for path in server.home.rglob("*") if path.is_file())
    assert hashlib.sha256(secret.encode()).hexdigest().encode() in kept
    assert secret.encode() not in kept and TOKEN.encode() not in kept
    assert secret not in server.command("token", "list", "--json").stdout


def test_a_server_with_no_token_makes_one_and_each_route_needs_it(serve):
    server = serve(env={"ABACIST_TOKEN": ""})
    assert ok(server.client(server.greeting["token"]).get("/v1/server"))["token"] == ""
    paths = ok(server.http.get("/openapi.json"))["paths"] | {"/mcp": ["post"]}
    for http in [server.client(None), server.client(TOKEN)]:
        for path in paths.keys() - {"/healthz"}:
            for method in paths[path]:
                refused = http.request(method, path)
                assert refusal(refused) == (401, "unauthorized"), path
                assert refused.headers["www-authenticate"] == "Bearer"


def test_each_scope_opens_its_own_routes(server, model):
    model.otherwise = ANSWER
    routes = {
        "exec": ("POST", "/v1/exec", {"source": "1"}),
        "ask": ("POST", "/v1/ask", QUESTION),
        "runs": ("GET", "/v1/runs", None),
        "review": ("GET", "/v1/reviews", None),
        "metrics": ("GET", "/metrics", None),
    }
    clients = {scope: guest(server, scope, "--scope", scope) for scope in routes}
    for scope, http in clients.items():
        for needed, (method, path, body) in routes.items():
            status = http.request(method, path, json=body).status_code
            assert status == (200 if scope == needed else 403), (scope, path)
    step = "[[step]]\nname = 'a'\n"
    for scope, path, body in [
        ("exec", "/v1/jobs", {"ask": QUESTION}),
        ("exec", "/v1/flows", {"flow": step + "question = '6 times 7?'"}),
        ("exec", "/v1/flows", {"flow": step + "program = '1 / 0'", "repair": True}),
        ("ask", "/v1/jobs", {"exec": {"source": "1"}}),
        ("ask", "/v1/flows", {"flow": step + "program = '1'"}),
        ("runs", "/v1/runs/last/replay", None),
    ]:
        assert refusal(clients[scope].post(path, json=body)) == FORBIDDEN, (scope, body)
    assert len(model.requests) == 1


def test_a_revoked_token_stops_working(server):
    http = guest(server)
    assert run(http, "1")["status"] == "ok"
    assert server.command("token", "revoke", "guest").returncode == 0
    eventually(lambda: http.get("/v1/server").status_code == 401)
    assert refusal(attempt(http)) == (401, "unauthorized")


def test_a_rate_holds_for_its_token_alone(server):
    http = guest(server, "guest", "--rate", "1")
    first, second = http.get("/v1/server"), http.get("/v1/server")
    assert (first.status_code, refusal(second)) == (200, BUSY)
    assert 1 <= int(second.headers["retry-after"]) <= 61
    assert run(server.http, "1")["status"] == "ok"


def test_concurrency_holds_for_its_token_alone(server, model):
    model.otherwise = held = Held(ANSWER)
    secret = server.new_token("guest", "--concurrency", "1")
    waiting, http = server.begin("/v1/ask", QUESTION, secret), server.client(secret)
    held.has(1)
    assert refusal(attempt(http)) == BUSY
    assert run(server.http, "1")["status"] == "ok"
    held.release()
    assert ok(reply_on(waiting))["status"] == "answered"
    assert run(http, "1")["status"] == "ok"


def test_a_budget_runs_out_and_outlasts_the_server(serve, model):
    model.otherwise, server = ANSWER, serve()
    secret = server.new_token("guest", "--max-tokens", "2500", "--period", "ever")
    http = server.client(secret)
    statuses = [http.post("/v1/ask", json=QUESTION).status_code for _ in range(6)]
    assert statuses == sorted(statuses) and set(statuses) == {200, 402}
    assert spent(server)["tokens"] == 600 * len(model.requests) == 600 * statuses.count(200)
    assert spent(server)["tokens"] < 2500 + 600
    server.process.kill()
    http = serve().client(secret)
    assert refusal(http.post("/v1/ask", json=QUESTION | {"max_tokens": 10**6})) == (402, "budget")
    assert run(http, "1")["status"] == "ok"


def test_calls_side_by_side_cannot_overdraw_a_budget(serve, model):
    model.otherwise = held = Held(ANSWER)
    server = serve(config=f"[models.'{MODEL}']\ninput_price = 1\noutput_price = 10")
    secret = server.new_token("guest", "--max-cost", "0.2", "--period", "ever")
    asking = [server.begin("/v1/ask", QUESTION, secret) for _ in range(40)]
    eventually(
        lambda: (
            len(held.callers) + server.metric("http_requests_total", status="402") == len(asking)
        )
    )
    room = sum(call.get("max_tokens") or call["max_completion_tokens"] for call in held.callers)
    assert 0 < room * 10 / 1e6 < spent(server)["cost_usd"] <= 0.2
    held.release()
    statuses = [reply_on(connection).status_code for connection in asking]
    assert set(statuses) == {200, 402}
    assert spent(server)["cost_usd"] == pytest.approx(0.0015 * statuses.count(200))


def test_a_budget_in_dollars_takes_no_model_without_a_price(server, model):
    http = guest(server, "guest", "--max-cost", "5")
    assert (refusal(http.post("/v1/ask", json=QUESTION)), model.requests) == ((402, "budget"), [])


def test_hanging_up_does_not_make_a_call_free(server, model):
    model.otherwise = held = Held(ANSWER)
    with server.begin("/v1/ask", QUESTION, server.new_token("guest", "--max-tokens", "100000")):
        held.has(1)
    eventually(lambda: server.metric("requests_working") == 0)
    assert spent(server)["tokens"] >= 600


def test_a_grant_needs_the_servers_offer_and_the_tokens_ceiling(serve, site, shop, tmp_path):
    (tmp_path / "logs").mkdir()
    offer = ["--allow-host", site.host, "--pass-env", "REGION", "--secret", f"KEY@{site.host}"]
    config = f"""
        tools.ping = {{ url = "{site.url}/ping" }}
        [server]
        tools = ["ping"]
        databases.shop = "{shop}"
        mounts.logs = "{tmp_path / "logs"}"
    """
    server = serve(*offer, config=config, env={"REGION": "north", "KEY": "a-long-key"})
    more = ["--db", "shop", "--allow-write", "shop", "--mount", "logs:rw", "--tool", "ping"]
    wide, narrow = guest(server, "wide", *offer, *more, "--apply", "--browser"), guest(server)
    for fields in [
        {"allow_host": [site.host]},
        {"secret": [f"KEY@{site.host}"]},
        {"pass_env": ["REGION"]},
        {"mount": ["logs"]},
        {"tool": ["ping"]},
        {"db": "shop"},
    ]:
        assert ok(attempt(wide, **fields))["status"] == "ok"
        assert refusal(attempt(narrow, **fields)) == FORBIDDEN
        job = narrow.post("/v1/jobs", json={"exec": {"source": "1", **fields}})
        assert refusal(job) == FORBIDDEN
    for fields in [
        {"allow_host": ["127.0.0.1"]},
        {"pass_env": ["KEY"]},
        {"mount": ["logs:rw"]},
        {"tool": ["*"]},
        {"db": "shop", "allow_write": True},
        {"apply": True},
        {"browser": True},
    ]:
        assert refusal(attempt(wide, **fields)) == FORBIDDEN, fields
    # An offer is no grant until a request names it.
    assert run(wide, "import os\n'REGION' in os.environ")["result"]["value"] is False


def test_an_agent_has_only_its_tokens_tools(serve, model, site):
    server = serve(config=f"tools.ping.url = '{site.url}/ping'\nserver.tools = ['ping']")
    for http, calls in [(guest(server), 0), (guest(server, "wide", "--tool", "ping"), 1)]:
        model.says("Action: ping {}", ANSWER)
        assert ask(http, agent=True)["result"]["value"] == 42
        assert site.count("GET", "/ping") == calls


def test_without_apply_no_write_takes_effect_until_the_operators_word(serve, site, shop):
    config = f"[server]\napply = true\nallow_write = ['shop']\ndatabases.shop = '{shop}'"
    server = serve("--allow-host", site.host, config=config)
    http = guest(server, "guest", "--allow-host", site.host, "--allow-write", "shop")
    network, post = {"allow_host": [site.host]}, site.program("post", "/pay")
    sent = run(http, post, **network)
    deleted = run(http, "query('DELETE FROM orders')", db="shop", allow_write=True)
    flow = {"flow": f"[[step]]\nname = 'a'\nprogram = '''{post}\n'''", **network}
    for id in [sent["id"], deleted["id"], ok(http.post("/v1/flows", json=flow))["id"]]:
        assert ok(http.get(f"/v1/runs/{id}"))["awaits_apply"] is True
        assert refusal(http.post(f"/v1/runs/{id}/apply")) == FORBIDDEN
    assert site.requests == []
    assert run(server.http, "len(query('SELECT * FROM orders'))", db="shop")["result"]["value"] == 1
    assert server.command("runs", "apply", sent["id"]).returncode == 0
    assert site.count("POST", "/pay") == 1


def test_a_recorded_run_gets_no_grant_or_limit_that_has_since_gone(serve, site, shop):
    server = serve("--allow-host", site.host, "--db", f"shop={shop}", "--timeout", "120s")
    network = {"allow_host": [site.host]}
    granted = [run(server.http, "1", **fields)["id"] for fields in [network, {"db": "shop"}]]
    loud, open_one = (
        run(server.http, source)["id"] for source in ["print('x' * 5000)", "eval('1')"]
    )
    server.process.kill()
    http = serve(config="max_output = '1K'\npolicy = 'strict'").http
    for id in granted:
        assert refusal(http.post(f"/v1/runs/{id}/replay")) == FORBIDDEN
    for id, kind in [(loud, "output"), (open_one, "blocked")]:
        assert ok(http.post(f"/v1/runs/{id}/replay"))["replayed"]["error"]["kind"] == kind


def test_a_resumed_flow_applies_nothing_with_a_grant_that_has_since_gone(serve, site):
    steps = f"[[step]]\nname = 'a'\nprogram = '''{site.program('post', '/pay')}\n'''\n"
    flow = {"flow": steps + "[[step]]\nname = 'b'\nprogram = '1'", "name": "pay"}
    network = {"allow_host": [site.host]}
    assert ok(serve("--allow-host", site.host).http.post("/v1/flows", json=flow | network))["error"]
    http = serve("--apply").http
    assert ok(http.post("/v1/flows", json=flow | {"apply": True}))["status"] == "failed"
    assert site.requests == []
    http = serve("--apply", "--allow-host", site.host).http
    assert ok(http.post("/v1/flows", json=flow | network | {"apply": True}))["result"]["value"] == 1
    assert site.count("POST", "/pay") == 1


def test_a_request_names_only_the_models_that_are_offered(serve, model):
    model.otherwise, server = ANSWER, serve(config="server.models = ['openai/larger']")
    assert ask(guest(server, "wide", "-m", "openai/larger"), model="openai/larger")["result"]
    http = guest(server, "guest", "-m", "openai/other")
    for name in ["openai/larger", "openai/other", f"{MODEL},model:openai/larger", model.url]:
        for fields in [{"model": name}, {"fallbacks": [f"model:{name}"]}]:
            assert refusal(http.post("/v1/ask", json=QUESTION | fields)) == FORBIDDEN, fields
        flow = {"flow": "[[step]]\nname = 'a'\nquestion = '1?'", "model": name}
        assert refusal(http.post("/v1/flows", json=flow)) == FORBIDDEN
    assert [request["model"] for request in model.requests] == ["larger"]


def test_a_request_names_no_path_and_no_address(server, model, site, shop):
    planted = server.home / "planted.toml"
    planted.write_text("format = 1\nname = 'planted'\nversion = 1\nextends = 'python'")
    (server.home / "planted").write_text(planted.read_text())
    (server.home / "schema.json").write_text("{}")
    places = [str(planted), "planted.toml", "planted", "../planted.toml", str(shop), site.url]
    for place in [*places, f"postgres://me:hunter2@{site.host}/shop"]:
        for fields in [
            {"files": [place]},
            {"files": [f"data={place}"]},
            {"db": place},
            {"mount": [place]},
            {"template": place},
            {"approaches": [place]},
            {"fallbacks": [f"approach:{place}"]},
            {"schema": {"$ref": place}},
            {"schema": {"$ref": (server.home / "schema.json").as_uri()}},
            {"base_url": place},
        ]:
            status, _ = refusal(server.http.post("/v1/ask", json=QUESTION | fields))
            assert status in (400, 403, 404), fields
        flow = {"flow": f"[[step]]\nname = 'a'\nfile = '{place}'"}
        assert refusal(server.http.post("/v1/flows", json=flow)) == (400, "usage")
    run(server.http, "1")
    for name in ["planted.toml", "..%2Fplanted", str(planted).replace("/", "%2F")]:
        assert refusal(server.http.get(f"/v1/recipes/{name}")) == MISSING
        saving = {"run": "last", "name": name.replace("%2F", "/"), "force": True}
        assert refusal(server.http.post("/v1/recipes", json=saving)) == (400, "usage")
    assert (model.requests, site.requests) == ([], [])


def test_a_request_narrows_a_limit_and_never_widens_one(serve):
    http = serve(config="max_output = '1K'\npolicy = 'strict'").http
    widened = run(http, "print('x' * 5000)", output_bytes=10**6, timeout_ms=10**9)
    assert (widened["error"]["kind"], len(widened["warnings"])) == ("output", 2)
    steps = ok(http.get("/v1/runs/last"))["steps"]
    limits = [step["request"]["limits"] for step in steps if step["step"] == "executed"]
    assert limits == [ok(http.get("/v1/server"))["limits"]]
    assert run(http, "print('x' * 500)", output_bytes=100)["error"]["kind"] == "output"
    assert refusal(attempt(http, policy="open")) == (400, "usage")
    flow = {"flow": "[[step]]\nname = 'a'\npolicy = 'open'\nprogram = 'eval(\"1\")'"}
    assert ok(http.post("/v1/flows", json=flow))["error"]["kind"] == "blocked"


def test_one_token_sees_nothing_of_anothers(server, model):
    owner = guest(server, "owner")
    file = upload(owner)
    made = run(owner, "open('a.txt', 'w').write('a')\nx = 1\nx")
    id = made["id"]
    run(owner, "x = 1", session="mine")
    ok(owner.post("/v1/recipes", json={"run": id, "name": "mine"}), 201)
    keyed = {"exec": {"source": "1"}, "idempotency_key": "mine"}
    job = ok(owner.post("/v1/jobs", json=keyed), 202)["id"]
    model.writes("answer = 6 / 0")
    review = ask(owner, fallbacks=["person"])["review"]
    for other in [guest(server, "other"), server.http]:
        for what in ["runs", "files", "sessions", "recipes", "reviews"]:
            assert ok(other.get(f"/v1/{what}"))[what] == [] != ok(owner.get(f"/v1/{what}"))[what]
        assert ok(other.get("/v1/stats"))["all"]["runs"] == 0
        things = [f"files/{file}", "sessions/mine", "recipes/mine", f"jobs/{job}"]
        for path in [
            *(f"/v1/{thing}" for thing in things),
            *(f"/v1/runs/{id}", f"/v1/runs/{id}/result", "/v1/runs/last"),
            *(f"/v1/files/{file}/content", made["artifacts"][0]["url"]),
            *(f"/v1/reviews/{review}", "/v1/reviews/last"),
        ]:
            assert (owner.get(path).status_code, refusal(other.get(path))) == (200, MISSING), path
        for thing in things:
            assert refusal(other.delete(f"/v1/{thing}")) == MISSING
        for path, body in [
            (f"runs/{id}/replay", None),
            (f"runs/{id}/apply", None),
            (f"runs/{id}/rating", {"rating": "wrong"}),
            (f"reviews/{review}", {"decision": "reject"}),
            ("sessions/mine/undo", None),
            ("recipes", {"run": id, "name": "stolen"}),
            ("recipes/mine/run", {}),
            ("inspect", {"files": [file]}),
        ]:
            assert refusal(other.post(f"/v1/{path}", json=body)) == MISSING, path
        assert refusal(attempt(other, db=file)) == FORBIDDEN
        assert run(other, "x", session="mine")["error"]["name"] == "NameError"
        assert ok(other.post("/v1/jobs", json=keyed), 202)["id"] != job
    assert run(owner, "x", session="mine")["result"]["value"] == 1


def test_examples_reused_programs_and_stopped_flows_stay_with_their_token(server, model):
    owner, other = guest(server, "owner"), guest(server, "other")
    model.writes("telltale = 19\nanswer = telltale * 23")
    id = ask(owner, "How many pears are in 19 crates of 23 pears?")["id"]
    assert ok(owner.post(f"/v1/runs/{id}/rating", json={"rating": "right"}))["example"]
    model.otherwise = ANSWER
    for http in [owner, other]:
        ask(http, "How many pears are in 6 crates of 7 pears?")
        assert ("telltale" in json.dumps(model.requests[-1])) == (http is owner)
    model.otherwise = fenced("answer = len(open('sales.csv').readlines()) - 1")
    answers = [ask(http, "How many?", files=[upload(http)]) for http in [owner, owner, other]]
    assert [answer["usage"]["model_calls"] for answer in answers] == [1, 0, 1]
    steps = "[[step]]\nname = 'a'\nprogram = '1'\n[[step]]\nname = 'b'\nprogram = '1 / 0'"
    flow = {"flow": steps, "name": "daily"}
    replies = [http.post("/v1/flows", json=flow) for http in [owner, owner, other]]
    assert ["Resuming" in reply.text for reply in replies] == [False, True, False]


@pytest.mark.parametrize("flags", [[], ["--no-auth"]])
def test_host_and_origin_are_checked(serve, flags):
    server = serve(*flags, config="server.hosts = ['sums.example']")
    http = server.client(None) if flags else server.http
    for headers in [{}, {"Host": "sums.example:443"}, {"Origin": server.url}]:
        assert ok(http.post("/v1/exec", json={"source": "1"}, headers=headers))["status"] == "ok"
    for headers in [
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]:
        for path in ["/v1/exec", "/mcp", "/run_code", "/healthz", "/"]:
            assert refusal(http.post(path, json={"source": "1"}, headers=headers)) == FORBIDDEN
    assert len(ok(http.get("/v1/runs"))["runs"]) == 3


def test_no_auth_and_a_short_token_are_for_loopback_only(server):
    # The port is taken, so a server that passed the check could not listen.
    address = f"0.0.0.0:{server.url.rsplit(':', 1)[1]}"
    refused = server.command("serve", "--listen", address, "--no-auth")
    assert (refused.returncode, "loopback only" in refused.stderr) == (2, True)
    server.env["ABACIST_TOKEN"] = "short"
    refused = server.command("serve", "--listen", address)
    assert (refused.returncode, "16 characters" in refused.stderr) == (2, True)


def test_only_a_listed_origin_gets_cors(serve):
    server = serve(env={"ABACIST_SERVER_ORIGINS": "https://app.example/"})
    anyone, origin = server.client(None), {"Origin": "https://app.example"}
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    allowed = anyone.options("/v1/exec", headers=origin | asking).headers
    assert allowed["access-control-allow-headers"] == "authorization"
    for headers in [allowed, anyone.get("/v1/runs", headers=origin).headers]:
        assert headers["access-control-allow-origin"] == "https://app.example"
        assert "access-control-allow-credentials" not in headers
    refused = anyone.options("/v1/exec", headers=asking | {"Origin": "https://other.example"})
    assert refusal(refused) == FORBIDDEN and "access-control-allow-origin" not in refused.headers
