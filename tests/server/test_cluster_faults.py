"""A cluster whose parts are killed, stopped and restarted."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
from cluster import named
from harness import PATIENCE, Held, eventually, fenced, ok, output, refusal, run, submit, upload

JOBS = int(os.environ.get("CLUSTER_JOBS", 3000))


def slow(word, seconds=1.5):
    return {"source": named(word) + f"import time\ntime.sleep({seconds})\n6 * 7"}


def running(workers, word):
    return eventually(lambda: next((one for one in workers if one.is_running(word)), None))


def statuses(http):
    return sorted(one["status"] for one in ok(http.get("/v1/runs"))["runs"])


def test_a_program_outlasts_its_worker_and_the_broker(cluster):
    workers, http = [cluster.worker() for _ in range(2)], cluster.front().http
    with ThreadPoolExecutor() as threads:
        ran = threads.submit(run, http, **slow("first"))
        running(workers, "first").close()
        assert ran.result()["result"]["value"] == 42
        ran = threads.submit(run, http, **slow("second"))
        running(workers, "second")
        cluster.nats.kill()
        cluster.nats.start()
        assert ran.result()["result"]["value"] == 42
    assert statuses(http) == ["ok", "ok"]


def test_a_worker_that_is_told_to_stop_finishes_its_program(cluster):
    worker, http = cluster.worker(), cluster.front().http
    with ThreadPoolExecutor() as threads:
        ran = threads.submit(run, http, session="s", source="kept = 1\n" + slow("last")["source"])
        running([worker], "last").process.terminate()
        assert ran.result()["result"]["value"] == 42
    assert worker.process.wait(PATIENCE) == 0
    cluster.worker()
    assert run(http, "kept", session="s")["result"]["value"] == 1


def test_a_session_is_restored_on_another_worker_through_another_front(cluster):
    worker, front = cluster.worker(), cluster.front()
    source = "total = sales.price.sum()\nonce = iter(n for n in [1])\nopen('note', 'w').write('hi')"
    run(front.http, source, session="s", files=[upload(front.http)])
    worker.close()
    front.close()
    cluster.worker()
    ran = run(cluster.front().http, "[total, len(sales), open('note').read()]", session="s")
    assert ran["result"]["value"] == [42, 2, "hi"]
    assert "The variable once could not be restored" in " ".join(ran["warnings"])


def test_a_job_whose_worker_dies_after_a_write_is_flagged_and_not_repeated(cluster, site):
    worker, http = cluster.worker(), cluster.front("--allow-host", site.host, "--apply").http
    site.held, network = {"/pay": Held(""), "/look": Held("")}, {"allow_host": [site.host]}
    writing = submit(http, exec={"source": site.program("post", "/pay"), **network})
    reading = submit(http, exec={"source": site.program("get", "/look"), **network})
    eventually(lambda: len(site.requests) == 2)
    worker.close()
    for held in site.held.values():
        held.release()
    cluster.worker()
    assert output(http, writing)["error"]["kind"] == "unknown_effect"
    assert output(http, reading)["result"]["value"] == 200
    assert (site.count("POST", "/pay"), site.count("GET", "/look")) == (1, 2)


def test_a_job_that_keeps_killing_workers_is_set_aside(cluster):
    workers, http = [cluster.worker("-l", "python") for _ in range(4)], cluster.front().http
    job = submit(http, exec=slow("deadly", 4))
    for _ in range(3):
        victim = running(workers, "deadly")
        victim.close()
        workers.remove(victim)
    assert output(http, job)["error"]["kind"] == "set_aside"
    assert run(http, "1")["status"] == "ok"


def test_a_front_that_only_seemed_dead_cannot_record_its_job_again(cluster, model):
    cluster.worker()
    late, held = cluster.front(), Held(fenced("answer = 6 * 7"))
    model.says(held, fenced("answer = 7 * 6"))
    job = submit(late.http, ask={"question": "What is 6 times 7?"})
    held.has(1)
    late.process.send_signal(signal.SIGSTOP)
    http = cluster.front().http
    assert output(http, job)["program"]["source"].strip() == "answer = 7 * 6"
    held.release()
    late.process.send_signal(signal.SIGCONT)
    eventually(lambda: late.metric("requests_working") == 0)
    assert statuses(http) == ["answered", "unfinished"]


def test_a_dead_fronts_slots_are_freed(cluster, model):
    cluster.worker()
    dead, next_one, held = cluster.front(), cluster.front(), Held("")
    token = dead.new_token("single", "--concurrency", "1")
    model.says(held)
    with dead.begin("/v1/ask", {"question": "What is 6 times 7?"}, token):
        held.has(1)
        http = next_one.client(token)
        assert refusal(http.post("/v1/exec", json={"source": "1"})) == (429, "busy")
        dead.close()
    eventually(lambda: http.post("/v1/exec", json={"source": "1"}).status_code == 200)
    held.release()


def test_no_job_is_lost_or_recorded_twice_whatever_is_killed(cluster, postgres):
    quiet = "server.log_requests = false"
    workers = [cluster.worker("-l", "formula,python") for _ in range(2)]
    fronts, accepted = [cluster.front(config=quiet) for _ in range(2)], {}

    def sql(statement):
        return postgres.sql(statement, cluster.store.rpartition("/")[2])

    def send(number):
        """As a client does: with the same key, until some front has taken it."""
        body = {"language": "formula", "source": f"={number}*3"}
        if number % 50 == 0:
            body = {"language": "python", "source": f"import time; time.sleep(0.1); {number} * 3"}
        for tries in range(PATIENCE * 10):
            try:
                job = {"exec": body, "idempotency_key": str(number)}
                reply = fronts[(number + tries) % 2].http.post("/v1/jobs", json=job)
            except httpx.TransportError:
                continue
            if reply.status_code == 202:
                accepted[reply.json()["id"]] = number
                return
            assert reply.status_code in {429, 500}, reply.text
            time.sleep(0.1)

    def once_done(count):
        """Returns how many are running."""
        query = "SELECT count(output), count(holder) FROM jobs"
        while True:
            done, running = map(int, sql(query).split("|"))
            if done >= count and (running or done == JOBS):
                return running
            assert time.monotonic() < deadline, f"{done} are done"
            time.sleep(0.5)

    deadline = time.monotonic() + 3 * PATIENCE
    with ThreadPoolExecutor(4) as threads:
        sending = threads.map(send, range(JOBS))
        assert once_done(JOBS * 0.1)
        workers[0].close()
        cluster.worker("-l", "formula,python")
        assert once_done(JOBS * 0.2)
        fronts[0].process.kill()
        fronts[0] = cluster.front(config=quiet)
        assert once_done(JOBS * 0.3)
        cluster.nats.kill()
        time.sleep(1)
        cluster.nats.start()
        assert once_done(JOBS * 0.4)
        postgres.control("restart", "--mode", "immediate")
        list(sending)
    once_done(JOBS)

    assert sorted(accepted.values()) == list(range(JOBS))
    outputs = json.loads(sql("SELECT json_object_agg(id, output::json) FROM jobs"))
    assert outputs.keys() == accepted.keys()
    assert [one for one in outputs.values() if one["status"] != "ok"] == []
    assert all(outputs[id]["result"]["value"] == number * 3 for id, number in accepted.items())
    recorded = sql("SELECT id FROM runs WHERE status = 'ok'").split()
    assert sorted(recorded) == sorted(one["id"] for one in outputs.values())
    assert int(sql("SELECT count(*) FROM jobs WHERE deliveries > 1")) > 0, "no fault met a job"
    verified = fronts[1].command("runs", "verify")
    assert verified.returncode == 0, verified.stderr
