PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO _sqlx_migrations VALUES(1,'runs','2026-12-25 11:05:59',1,X'cceff1d6790cd0786c2989c5eb979111925a470f74c8c6279d25144d1ced8b731374874e74fcd53745c4a3a4d5fc1395',900944);
CREATE TABLE runs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    started_at TEXT NOT NULL,
    -- These four repeat what the steps say, so that a list need not read them.
    command TEXT NOT NULL,
    subject TEXT NOT NULL,
    status TEXT NOT NULL,
    result TEXT
);
INSERT INTO runs VALUES(1,'2f419b974c19843a','2026-12-25T11:05:59.261299469Z','ask','What is 6 times 7?','answered','42');
INSERT INTO runs VALUES(2,'8cd340aec90e5ab9','2026-12-25T11:05:59.467418123Z','exec','2 ** int(input())','ok','1208925819614629174706176');
INSERT INTO runs VALUES(3,'99da3b30d56d67d2','2026-12-25T11:05:59.621282599Z','ask','And 7 times 8?','failed',NULL);
CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    content BLOB NOT NULL
);
INSERT INTO blobs VALUES('95aebc97bc646c67fdcd923a5965b001f3c8a5c4d3a77075112e12a3a311d760',X'38300a');
CREATE TABLE steps (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body TEXT,
    blob TEXT REFERENCES blobs (sha256),
    PRIMARY KEY (run_id, position),
    CHECK ((body IS NULL) <> (blob IS NULL))
);
INSERT INTO steps VALUES('2f419b974c19843a',1,'{"step":"started","job":{"command":"ask","question":"What is 6 times 7?","model":"openai/scripted","answer_type":"integer"},"inputs":[],"seed":6982518375973429,"abacist_version":"0.1.0"}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',2,'{"step":"prompted","attempt":1,"template":{"name":"short","version":1,"sha256":"a805373be69649480c9025d9807741f70c28ced2e852cbaa80f3522466520422"},"model":"openai/scripted at http://127.0.0.1:8000/v1","prompt":{"messages":[{"role":"system","content":"Write Python."},{"role":"user","content":"What is 6 times 7?"}],"stable_prefix":1,"max_output_tokens":2048,"temperature":0.0,"stop":[],"seed":null}}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',3,'{"step":"replied","reply":{"text":"answer = 1 / 0","finish":"complete","usage":{"model_calls":1,"input_tokens":20,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":8,"cost_usd":null}},"cached":false,"elapsed_ms":5.962}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',4,'{"step":"extracted","program":{"language":"python","source":"answer = 1 / 0"},"rule":"bare code"}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',5,'{"step":"executed","request":{"program":{"language":"python","source":"answer = 1 / 0"},"args":[],"inputs":[],"limits":{"timeout_ms":5000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":6982518375973429,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"failed","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: answer = 1 / 0"},"usage":{"wall_ms":6.71,"cpu_ms":4.661,"peak_memory_bytes":15609856},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',6,'{"step":"rejected","setback":{"kind":"failed","detail":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: answer = 1 / 0"}}}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',7,'{"step":"prompted","attempt":2,"template":{"name":"short","version":1,"sha256":"a805373be69649480c9025d9807741f70c28ced2e852cbaa80f3522466520422"},"model":"openai/scripted at http://127.0.0.1:8000/v1","prompt":{"messages":[{"role":"system","content":"Write Python."},{"role":"user","content":"What is 6 times 7?"},{"role":"assistant","content":"```python\nanswer = 1 / 0\n```"},{"role":"user","content":"ZeroDivisionError on line 1: division by zero"}],"stable_prefix":1,"max_output_tokens":2048,"temperature":0.0,"stop":[],"seed":null}}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',8,'{"step":"replied","reply":{"text":"answer = 6 * 7","finish":"complete","usage":{"model_calls":1,"input_tokens":20,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":8,"cost_usd":null}},"cached":false,"elapsed_ms":4.441}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',9,'{"step":"extracted","program":{"language":"python","source":"answer = 6 * 7"},"rule":"bare code"}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',10,'{"step":"executed","request":{"program":{"language":"python","source":"answer = 6 * 7"},"args":[],"inputs":[],"limits":{"timeout_ms":5000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":6982518375973429,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":42,"text":"42"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":6.112,"cpu_ms":4.696,"peak_memory_bytes":15609856},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}',NULL);
INSERT INTO steps VALUES('2f419b974c19843a',11,'{"step":"finished","outcome":{"kind":"answered","detail":{"type":"integer","value":42,"text":"42"}},"timing":{"generation_ms":10.403,"execution_ms":12.822,"overhead_ms":145.901}}',NULL);
INSERT INTO steps VALUES('8cd340aec90e5ab9',1,'{"step":"started","job":{"command":"exec","program":{"language":"python","source":"2 ** int(input())\n"}},"inputs":[{"name":"stdin","sha256":"95aebc97bc646c67fdcd923a5965b001f3c8a5c4d3a77075112e12a3a311d760"}],"seed":6751738309820159,"abacist_version":"0.1.0"}',NULL);
INSERT INTO steps VALUES('8cd340aec90e5ab9',2,'{"step":"executed","request":{"program":{"language":"python","source":"2 ** int(input())\n"},"args":[],"inputs":[],"limits":{"timeout_ms":5000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":6751738309820159,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":"1208925819614629174706176","text":"1208925819614629174706176"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":5.817,"cpu_ms":4.989,"peak_memory_bytes":15564800},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}',NULL);
INSERT INTO steps VALUES('8cd340aec90e5ab9',3,'{"step":"finished","outcome":{"kind":"ran","detail":{"type":"integer","value":"1208925819614629174706176","text":"1208925819614629174706176"}},"timing":{"generation_ms":0.0,"execution_ms":5.817,"overhead_ms":106.688}}',NULL);
INSERT INTO steps VALUES('99da3b30d56d67d2',1,'{"step":"started","job":{"command":"ask","question":"And 7 times 8?","model":"openai/scripted","answer_type":null},"inputs":[],"seed":7187414394725158,"abacist_version":"0.1.0"}',NULL);
INSERT INTO steps VALUES('99da3b30d56d67d2',2,'{"step":"prompted","attempt":1,"template":{"name":"short","version":1,"sha256":"a805373be69649480c9025d9807741f70c28ced2e852cbaa80f3522466520422"},"model":"openai/scripted at http://127.0.0.1:8000/v1","prompt":{"messages":[{"role":"system","content":"Write Python."},{"role":"user","content":"And 7 times 8?"}],"stable_prefix":1,"max_output_tokens":2048,"temperature":0.0,"stop":[],"seed":null}}',NULL);
INSERT INTO steps VALUES('99da3b30d56d67d2',3,'{"step":"unanswered","usage":{"model_calls":0,"input_tokens":0,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":0,"cost_usd":null},"elapsed_ms":7.978}',NULL);
INSERT INTO steps VALUES('99da3b30d56d67d2',4,'{"step":"finished","outcome":{"kind":"error","detail":{"kind":"model","message":"the model server at http://127.0.0.1:8000 answered 401: Wrong key.","hint":"check the key in OPENAI_API_KEY"}},"timing":{"generation_ms":7.978,"execution_ms":0.0,"overhead_ms":24.993}}',NULL);
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('runs',3);
COMMIT;
