"""A token sees no path of the host, and no address of a database."""

import shutil
from collections.abc import Callable
from pathlib import Path

import httpx
from cluster import Postgres, free_port
from harness import CACHE, QUESTION, Model, Server, ask, guest, ok, output, run, submit, upload

WRITE = "open('note.txt', 'w').write('a')"
FLOW = "[[step]]\nname = 'total'\nlanguage = 'sql'\nprogram = 'SELECT total FROM orders'"


def test_a_token_sees_offered_names_on_every_route(
    serve: Callable[..., Server], model: Model, tmp_path: Path, shop: Path, postgres: Postgres
) -> None:
    folder, closed = tmp_path / "the real folder", free_port()
    folder.mkdir()
    (tmp_path / "link").symlink_to(folder)
    server = serve(
        config=f"""
        [server]
        apply = true
        mounts.inbox = "{tmp_path / "link"}:rw"
        databases.shop = "{shop}"
        databases.stock = "{postgres.new_database()}"
        databases.down = "postgres://reader@127.0.0.1:{closed}/down"
        databases.gone = "{tmp_path / "gone.db"}"
        """
    )
    databases = [flag for name in ["shop", "stock", "down", "gone"] for flag in ("--db", name)]
    http = guest(server, "guest", "--mount", "inbox:rw", "--apply", *databases)
    seen: list[httpx.Response] = []
    http.event_hooks["response"].append(seen.append)

    def mcp(tool: str, **arguments: object) -> str:
        params = {"name": tool, "arguments": arguments}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Accept": "application/json, text/event-stream"}
        return str(ok(http.post("/mcp", json=call, headers=headers))["result"])

    model.writes(WRITE, WRITE)
    staged = ask(http, mount=["inbox:rw"], db="shop")
    assert [change["path"] for change in staged["changes"]] == ["inbox/note.txt"]
    steps = {step["step"]: step for step in ok(http.get(f"/v1/runs/{staged['id']}"))["steps"]}
    assert steps["attached"]["data"]["database"]["target"] == "shop"
    assert steps["executed"]["request"]["grants"]["mounts"][0]["path"] == "inbox"
    more = {"mount": ["inbox:rw"], "db": "stock", "stream": True, "fresh": True}
    assert "inbox/note.txt" in http.post("/v1/ask", json=QUESTION | more).text
    outdated = ok(http.get("/v1/runs/last"))["id"]
    ok(http.post(f"/v1/runs/{staged['id']}/replay"))
    ok(http.post(f"/v1/runs/{staged['id']}/apply"))
    assert (folder / "note.txt").read_text() == "a"
    (folder / "note.txt").write_text("changed meanwhile")
    assert "inbox/note.txt" in http.post(f"/v1/runs/{outdated}/apply").json()["message"]

    uploaded = upload(http, "own.db", shop.read_bytes())
    for name, shown in [("shop",) * 2, ("stock",) * 2, (uploaded, f"files/{uploaded}/own.db")]:
        assert ok(http.post("/v1/inspect", json={"db": name}))["database"]["target"] == shown
        assert shown in mcp("inspect_data", db=name)
        run(http, "1", db=name)
    for name in ["down", "gone"]:
        body = {"source": "1", "db": name}
        assert name in http.post("/v1/exec", json=body).json()["message"]
        assert name in output(http, submit(http, exec=body))["message"]
        assert name in mcp("run_code", code="1", db=name)
        assert (
            "event: error"
            in http.post("/v1/ask", json=QUESTION | {"db": name, "stream": True}).text
        )
    output(http, submit(http, exec={"source": WRITE, "mount": ["inbox:rw"]}))
    ok(http.post("/v1/flows", json={"flow": FLOW, "db": "shop"}))
    flow = ok(http.get("/v1/runs", params={"command": "flow"}))["runs"][0]["id"]
    ok(http.post("/v1/recipes", json={"run": flow, "name": "total"}), 201)
    ok(http.post("/v1/recipes/total/run", json={"db": "shop"}))
    [recipe] = server.home.rglob("total.toml")
    recipe.with_name("broken.toml").write_text("=")
    assert "broken" in ok(http.get("/v1/recipes"))["unreadable"]
    run(http, "1", session="talk", db=uploaded, files=[upload(http)])
    shutil.rmtree(folder)
    assert "inbox" in http.post("/v1/exec", json={"source": "1", "mount": ["inbox"]}).text
    routes = [
        "server",
        "stats",
        "files",
        "reviews",
        "sessions/talk",
        "recipes/total",
        "recipes/broken",
    ]
    for route in routes + [f"runs/{one['id']}" for one in ok(http.get("/v1/runs"))["runs"]]:
        http.get(f"/v1/{route}")

    for response in seen:
        for secret in [
            str(tmp_path),
            folder.name,
            CACHE,
            f":{postgres.port}/",
            f"1:{closed}",
            "postgres://",
        ]:
            assert secret not in response.text, response.url
    # What a program gives is its own, and the operator sees where things are.
    assert run(http, repr(str(shop)))["result"]["value"] == str(shop)
    assert ok(server.http.post("/v1/inspect", json={"db": "shop"}))["database"]["target"] == str(
        shop
    )
