"""Fronts and workers, with PostgreSQL and NATS, while all goes well."""

import json
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from cluster import Cluster, Postgres, free_port, named
from harness import ROOT, Held, ask, eventually, fenced, ok, output, refusal, run, submit, upload

SLEEPS = "import time\ntime.sleep(60)"


def value(http, source, **fields):
    ran = run(http, source, **fields)
    assert ran["status"] == "ok", ran
    return ran["result"] and ran["result"]["value"]


def workers_of(front):
    return json.loads(front.command("cluster", "--json").stdout)["workers"]


def test_a_worker_runs_what_a_front_is_asked(cluster, model):
    worker, front = cluster.worker(), cluster.front()
    http = front.http
    model.writes("answer = 6 * 7")
    assert ask(http)["result"]["value"] == 42
    assert run(http, "1 / 0")["error"]["name"] == "ZeroDivisionError"
    assert run(http, "while True: pass", timeout_ms=200)["error"]["kind"] == "timeout"
    # Each way, several times what one of the broker's messages can hold.
    text = "".join(map(str, range(800_000)))
    ran = run(http, "import sys\nopen('copy.txt', 'w').write(sys.stdin.read())", stdin=text)
    assert http.get(ran["artifacts"][0]["url"]).text == text
    assert value(http, "sales.price.sum()", files=[upload(http)]) == 42
    assert not (front.home.parent / "cache/helpers").exists(), "the front has made a sandbox"
    assert not (worker.folder / "home").exists(), "the worker has kept a record"


def test_work_goes_to_the_workers_that_have_its_language_and_tier(cluster):
    cluster.worker("-l", "python")
    cluster.worker("-l", "formula,python", "--isolation", "landlock")
    front, weak = cluster.front(), cluster.front("--isolation", "landlock")
    listed = sorted((one["isolation"], one["languages"]) for one in workers_of(front))
    assert listed == [("landlock", ["python", "formula"]), ("namespaces", ["python"])]
    assert re.search(r"ok +queue +workers: 2", front.command("doctor").stdout)
    assert {run(front.http, "1")["isolation"] for _ in range(8)} == {"namespaces"}
    assert {run(weak.http, "1")["isolation"] for _ in range(8)} == {"landlock"}
    assert run(weak.http, "1", isolation="namespaces")["isolation"] == "namespaces"
    weaker = front.http.post("/v1/exec", json={"source": "1", "isolation": "landlock"})
    assert refusal(weaker) == (400, "usage")

    formula = {"source": "=6*7", "language": "formula"}
    refused = front.http.post("/v1/exec", json=formula)
    assert refusal(refused) == (503, "setup")
    assert "no worker runs formula in the namespaces tier" in refused.text
    weak.close()
    waiting, later = submit(front.http, exec=formula), submit(front.http, exec={"source": "1"})
    assert output(front.http, later)["status"] == "ok"
    assert ok(front.http.get(f"/v1/jobs/{waiting}"))["status"] == "queued"
    cluster.worker("-l", "formula")
    assert output(front.http, waiting)["result"]["value"] == 42


def test_any_front_has_what_another_was_given(cluster, model, tmp_path):
    first, one, other = cluster.worker(), cluster.front().http, cluster.front().http
    file = upload(one)
    assert [kept["id"] for kept in ok(other.get("/v1/files"))["files"]] == [file]
    assert other.get(f"/v1/files/{file}/content").text.endswith("south,32\n")
    model.writes("answer = sales.price.sum()")
    asked = ask(one, "What is the total price?", files=[file], language="python")
    first.close()
    cluster.worker()
    assert ok(other.post(f"/v1/runs/{asked['id']}/replay"))["same"]

    ok(one.post("/v1/recipes", json={"run": asked["id"], "name": "total"}), 201)
    again = other.post("/v1/recipes", json={"run": asked["id"], "name": "total"})
    assert refusal(again) == (409, "conflict")
    newer = upload(other, content=b"region,price\neast,5\n")
    assert ok(other.post("/v1/recipes/total/run", json={"files": [newer]}))["result"]["value"] == 5
    assert other.delete("/v1/recipes/total").status_code == 204
    assert ok(one.get("/v1/recipes"))["recipes"] == []
    assert other.delete(f"/v1/files/{file}").status_code == 204
    assert refusal(one.post("/v1/exec", json={"source": "1", "files": [file]}))[0] == 404

    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as shop:
        shop.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (20), (22)")
    database = upload(one, "shop.sqlite", (tmp_path / "shop.sqlite").read_bytes())
    assert value(other, "query('SELECT n FROM t').n.sum()", db=database) == 42


def test_a_token_sees_nothing_of_anothers_through_any_front(cluster):
    cluster.worker()
    one, other = cluster.front(), cluster.front()
    ann, annex = one.client(one.new_token("ann")), other.client(one.new_token("annex"))
    file = upload(ann)
    run(ann, "kept = 1", session="work")
    assert ok(annex.get("/v1/files"))["files"] == []
    assert refusal(annex.get(f"/v1/files/{file}/content"))[0] == 404
    assert run(annex, "kept", session="work")["error"]["name"] == "NameError"


def test_a_secret_stays_on_the_front(cluster, site):
    secret, grant = "the-secret-of-the-shop", f"SHOP@{site.host}"
    cluster.worker()
    http = cluster.front("--secret", grant, "--apply", env={"SHOP": secret}).http
    source = f"""import os, requests
requests.post('{site.url}/pay?key=' + os.environ['SHOP'], data='x' * 3_000_000)
os.environ['SHOP'][::-1]"""
    assert value(http, source, secret=[grant]) == "abacist-SHOP-placeholder"[::-1]
    assert site.requests == [("POST", f"/pay?key={secret}", b"x" * 3_000_000)]
    elsewhere = f"import requests\nrequests.get('http://127.0.0.1:{free_port()}').status_code"
    assert value(http, elsewhere, secret=[grant]) == 403


def test_a_session_stays_in_its_sandbox_through_any_front(cluster):
    for _ in range(2):
        cluster.worker()
    fronts = [cluster.front().http, cluster.front().http]
    # A generator cannot be saved.
    run(fronts[0], "counter = (n for n in range(9))", session="s", files=[upload(fronts[0])])
    assert [value(http, "next(counter)", session="s") for http in fronts * 2] == [0, 1, 2, 3]
    total = value(fronts[1], "SELECT sum(price) FROM sales", session="s", language="sql")
    assert (total, value(fronts[0], "next(counter)", session="s")) == (42, 4)

    run(fronts[0], "n = 0", session="t")
    with ThreadPoolExecutor(6) as threads:
        counts = threads.map(lambda http: value(http, "n += 1\nn", session="t"), fronts * 3)
    assert sorted(counts) == [1, 2, 3, 4, 5, 6]
    assert fronts[1].post("/v1/sessions/t/undo").status_code == 200
    assert value(fronts[0], "n", session="t") == 5
    assert fronts[1].delete("/v1/sessions/t").status_code == 204
    assert run(fronts[0], "n", session="t")["error"]["name"] == "NameError"


def test_limits_and_budgets_hold_across_fronts(cluster, model):
    cluster.worker()
    fronts = [cluster.front(), cluster.front()]

    def clients(name, *flags):
        token = fronts[0].new_token(name, *flags)
        return [front.client(token) for front in fronts]

    paced = [http.get("/v1/server") for http in clients("paced", "--rate", "3") * 3]
    assert [reply.status_code for reply in paced] == [200] * 3 + [429] * 3
    assert 0 < int(paced[-1].headers["Retry-After"]) <= 20

    (one, other), held = clients("single", "--concurrency", "1"), Held(fenced("answer = 6 * 7"))
    model.says(held)
    with ThreadPoolExecutor() as threads:
        asking = threads.submit(ask, one)
        held.has(1)
        assert refusal(other.post("/v1/exec", json={"source": "1"})) == (429, "busy")
        held.release()
        asking.result()
    assert [value(http, "1") for http in [other, one] * 3] == [1] * 6

    model.otherwise = fenced("answer = 6 * 7")
    spenders, calls = clients("poor", "--max-tokens", "6000"), len(model.requests)
    codes = [http.post("/v1/ask", json={"question": "6 x 7?"}).status_code for http in spenders * 7]
    assert (codes[0], codes[-2:]) == (200, [402, 402])
    assert (len(model.requests) - calls) * 600 <= 6000


def test_a_client_that_goes_stops_its_program(cluster):
    worker, front = cluster.worker(), cluster.front()
    with front.begin("/v1/exec", {"source": named("left") + SLEEPS}):
        eventually(lambda: worker.is_running("left"))
    eventually(lambda: not worker.is_running("left"))
    eventually(lambda: ok(front.http.get("/v1/runs"))["runs"][0]["status"] == "interrupted")


def test_a_full_cluster_says_so(cluster):
    worker = cluster.worker("--concurrency", "1")
    front = cluster.front(config="max_queue = 0\ntimeout = '60s'")
    with front.begin("/v1/exec", {"source": named("only") + SLEEPS}):
        eventually(lambda: worker.is_running("only"))
        assert refusal(front.http.post("/v1/exec", json={"source": "1"})) == (429, "busy")


def test_a_flow_and_an_eval_spread_over_the_workers(cluster, model):
    workers, front = [cluster.worker("--concurrency", "1") for _ in range(2)], cluster.front()
    source = named("spread") + "import time\ntime.sleep(2)\nanswer = 6 * 7"
    step = "[[step]]\nname = '{}'\nlanguage = 'python'\nneeds = []\nprogram = '''{}'''\n"
    (front.home / "two.toml").write_text("".join(step.format(name, source) for name in "ab"))
    rows = [{"input": f"What is 6 times 7, {n}?", "target": 42} for n in "ab"]
    (front.home / "set.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    model.otherwise = fenced(source)
    for command in [["flow", "run", "two.toml"], ["eval", "set.jsonl", "--parallel", "2"]]:
        with ThreadPoolExecutor() as threads:
            running = threads.submit(front.command, *command, "--policy", "open")
            eventually(lambda r=running: r.done() or all(w.is_running("spread") for w in workers))
            assert not running.done(), running.result()
        assert running.result().returncode == 0, running.result()


def test_a_mount_is_refused(cluster):
    cluster.worker()
    refused = cluster.front().command("exec", "--mount", ".", stdin="1")
    assert (refused.returncode, "takes no mounts" in refused.stderr) == (2, True)


def test_a_machine_moves_into_a_cluster_and_back_as_the_docs_say(cluster, serve, model):
    alone = serve()
    file = upload(alone.http)
    run(alone.http, "kept = 41", session="work", files=[file])
    ok(alone.http.post("/v1/recipes", json={"run": run(alone.http, "7")["id"], "name": "r"}), 201)
    alone.process.terminate()
    alone.process.wait()
    page = (ROOT / "docs/deployment.md").read_text()
    start, into, back = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)

    def follow(script, **env):
        script = re.sub(r"postgres://\S+", cluster.store, script)
        script = re.sub(r"nats://\S+", cluster.queue, script).replace("0.0.0.0:8080", "127.0.0.1:0")
        script = f'abacist() {{ "$BINARY" "$@"; }}\n{script}'
        env = alone.env | {"BINARY": alone.process.args[0]} | env
        command = ["timeout", "120", "bash", "-ec", script]
        return subprocess.run(command, env=env, cwd=alone.home, capture_output=True, text=True)

    moved = follow(into)
    assert moved.returncode == 0, moved.stderr
    worker, http = cluster.worker(), cluster.front().http
    assert value(http, "kept += 1\nkept + len(sales)", session="work") == 44
    assert ok(http.post("/v1/recipes/r/run", json={}))["result"]["value"] == 7
    assert ok(http.get(f"/v1/files/{file}"))["name"] == "sales.csv"

    # The two that never end are started, and are stopped once they have said that they are ready.
    start = re.sub(
        r"(?m)^abacist ((serve|worker).*)", r'read -r < <(exec "$BINARY" \1); kill $!', start
    )
    assert worker.id in follow(start).stdout

    home = str(alone.home.with_name("back"))
    moved = follow(back + "echo kept | abacist exec --session work", ABACIST_HOME=home)
    assert moved.stdout.splitlines()[-1:] == ["42"], moved.stderr


def test_both_links_take_tls_and_credentials(tmp_path, model):
    def certify(name):
        key, cert = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        request = f"req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}"
        signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
        signed = f"{signed} -addext subjectAltName=IP:127.0.0.1" if name == "ours" else ""
        command = ["openssl", *request.split(), *signed.split(), "-keyout", key, "-out", cert]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return cert, key

    (ca, _), (stranger, _), (cert, key) = map(certify, ["ca", "stranger", "ours"])
    tls = ["--tlsverify", "--tlscert", cert, "--tlskey", key, "--tlscacert", ca]
    with Postgres() as postgres:
        data = postgres.folder / "data"
        for name, source in [("server.crt", cert), ("server.key", key)]:
            (data / name).write_bytes(source.read_bytes())
            (data / name).chmod(0o600)
            postgres.own(data / name)
        store = postgres.new_database().replace("admin@", "admin:pg-secret@")
        postgres.sql("ALTER ROLE admin PASSWORD 'pg-secret'")
        (data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256")
        postgres.configure("ssl = on")
        postgres.control("restart")
        store += f"?sslmode=verify-full&sslrootcert={ca}"
        with Cluster(tmp_path, model, store, *tls, "--user", "ann", "--pass", "se/cret") as cluster:
            identity = f"cert={cert}&key={key}"
            cluster.queue = f"tls://ann:se%2Fcret@127.0.0.1:{cluster.nats.port}?ca={ca}&{identity}"
            cluster.worker()
            front = cluster.front()
            assert value(front.http, "len(sales)", files=[upload(front.http)]) == 2
            for flag, url in [
                ("--queue", cluster.queue.replace("se%2Fcret", "wrong-secret")),
                ("--queue", cluster.queue.replace(f"ca={ca}", f"ca={stranger}")),
                ("--queue", cluster.queue.replace(f"&{identity}", "")),
                ("--store", store.replace("pg-secret", "wrong-secret")),
                ("--store", store.replace(str(ca), str(stranger))),
            ]:
                refused = front.command("cluster", flag, url)
                assert (refused.returncode, "cret" in refused.stderr) == (4, False), refused.stderr
