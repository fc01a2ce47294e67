"""The server against its own OpenAPI spec. `SPEC_EXAMPLES` and `SPEC_SEED` make a longer search."""

import os
import subprocess
import sys
from pathlib import Path

import schemathesis
from harness import ANSWER, MODEL, ROOT, TOKEN, ask, ok, run, upload
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

HERE = Path(__file__).resolve().parent


def test_schemathesis_finds_no_server_error_and_no_departure(server, model, tmp_path):
    model.otherwise = ANSWER
    file = upload(server.http)
    run(server.http, "x = 1", session="first", files=[file])
    ok(server.http.post("/v1/recipes", json={"run": ask(server.http)["id"], "name": "a"}), 201)
    options = {
        "--header": f"Authorization: Bearer {TOKEN}",
        "--max-examples": os.environ.get("SPEC_EXAMPLES", "5"),
        "--seed": os.environ.get("SPEC_SEED", "8"),
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--request-timeout": "300",
    }
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "--config-file",
        HERE / "schemathesis.toml",
    ]
    command += ["run", f"{server.url}/openapi.json"]
    hooks = {"SCHEMATHESIS_HOOKS": str(HERE / "spec_hooks.py"), "NO_PROXY": "*"}
    found = subprocess.run(
        [*command, "--no-color", *(f"{name}={value}" for name, value in options.items())],
        env=os.environ | hooks,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(found.stdout)
    assert found.returncode == 0, found.stderr
    assert '"level":"ERROR"' not in server.log.read_text()


def test_real_runs_with_every_kind_of_step_fit_the_spec(serve, model, site, shop, tmp_path):
    (tmp_path / "notes").mkdir()
    config = f"""
        variants = ["default=1"]
        tools.ping.url = "{site.url}/ping"
        models."{MODEL}" = {{ input_price = 1, output_price = 10 }}
        [server]
        apply = true
        allow_host = ["{site.host}"]
        tools = ["ping"]
        allow_write = ["shop"]
        databases.shop = "{shop}"
        mounts.notes = "{tmp_path / "notes"}:rw"
    """
    server, replies = serve(config=config), []
    http, network = server.http, {"allow_host": [site.host]}
    spec = ok(http.get("/openapi.json"))
    http.event_hooks["response"] = [replies.append]
    file, model.otherwise = upload(http), ANSWER

    for source in [
        "10**30",
        "0.1",
        "True",
        "[1, None]",
        "{'a': [1]}",
        "import decimal\ndecimal.Decimal('1.10')",
        "import datetime\ndatetime.date(2024, 1, 2)",
        "print('a')",
        "open('a.txt', 'w').write('a')",
        "a = 2\na / 0",
        "1 +",
    ]:
        run(http, source, explain=True, format="json", stdin="a")
    run(http, "sales", files=[file], session="first")
    run(http, "ping()", tool=["ping"])
    run(http, site.program("get", "/look"), **network)
    run(http, "query('UPDATE orders SET total = total + 1')", db="shop", allow_write=True)
    ok(http.post("/v1/inspect", json={"files": [file], "db": "shop"}))
    staged = [run(http, "open('a.txt', 'w').write('a')", mount=["notes:rw"])["id"]]
    model.writes(site.program("post", "/pay"))
    staged.append(ask(http, "Pay the bill", **network)["id"])
    for id in staged:
        ok(http.post(f"/v1/runs/{id}/apply"))
    ask(http, files=[file], private=True, context="A note", schema={"type": "integer"})
    ask(http, dry_run=True)
    model.writes("# LOOK\nprint(sales)", "# Assume: prices have tax in\nsales['Price'].sum()")
    ask(http, "What do the prices add up to?", files=[file])
    model.writes("answer = 1000 * 0.035")
    prices = upload(http, "prices.pdf", (ROOT / "examples/shop/prices.pdf").read_bytes())
    ask(http, "How much commission is owed on 1000?", files=[prices], language="python")
    (server.home / "pens.csv").write_text("box,pens\nA,6\nB,7\n")
    model.writes("pens['pens'].sum()", "sum(pens['pens'])")
    for _ in ["confirmed", "reused"]:
        server.command("ask", "How many pens?", "-f", "pens.csv", "-l", "python", "--confirm")
    model.writes("answer = 6 / 0", "answer = 6 * 7", "answer = 6 + 7")
    ask(http, samples=3, attempts=1, type="integer")
    model.says("MISSING FACTS: the price", "NO COMPUTATION", "no program at all")
    ask(http, samples=3, attempts=1)
    model.script.clear()
    model.says(401)
    http.post("/v1/ask", json={"question": "What is 6 times 7?"})
    model.says("1. total (python): Multiply 6 by 7.")
    ask(http, plan=True)
    ask(http, agent=True)
    model.writes("answer = 6 / 0")
    review = ask(http, fallbacks=["person"])["review"]
    ok(http.get("/v1/reviews"))
    edit = {"decision": "edit", "program": {"language": "python", "source": "6 * 7"}}
    ok(http.post(f"/v1/reviews/{review}", json=edit))
    ok(http.post("/v1/runs/last/replay"))
    ok(http.post("/v1/runs/last/rating", json={"rating": "right"}))
    ok(http.post("/v1/recipes", json={"run": "last", "name": "product"}), 201)
    ok(http.post("/v1/recipes/product/run", json={}))
    ok(http.post("/v1/flows", json={"flow": "[[step]]\nname = 'a'\nprogram = '1'"}))
    (server.home / "set.jsonl").write_text('{"input": "What is 6 times 7?", "target": 42}\n')
    for program in ["answer = 6 * 7", "answer = 6 + 7"]:
        model.writes(program)
        server.command("eval", "set.jsonl", "--fresh")
    a, b = (past["id"] for past in ok(http.get("/v1/evals"))["evals"])
    ok(http.get("/v1/evals/compare", params={"a": a, "b": b}))
    for path in ["stats", "reviews?all=true", "sessions", "sessions/first", "recipes/product"]:
        ok(http.get(f"/v1/{path}"))
    listed = ok(http.get("/v1/runs?limit=1000"))["runs"]
    records = [ok(http.get(f"/v1/runs/{own['id']}")) for own in listed]

    schema = schemathesis.openapi.from_dict(spec)
    checks = [status_code_conformance, content_type_conformance, response_schema_conformance]
    for reply in replies:
        operation = schema.find_operation_by_path(reply.request.method, reply.request.url.path)
        case = operation.Case(path_parameters={"id": "any", "name": "any"})
        case.validate_response(reply, checks=checks)
    kinds = {
        own["properties"]["step"]["enum"][0]
        for own in spec["components"]["schemas"]["Step"]["oneOf"]
    }
    assert {step["step"] for record in records for step in record["steps"]} == kinds
