BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'runs','2026-12-27 13:32:20',1,X'CCEFF1D6790CD0786C2989C5EB979111925A470F74C8C6279D25144D1CED8B731374874E74FCD53745C4A3A4D5FC1395',890897);
INSERT INTO "_sqlx_migrations" VALUES(2,'reuse and writes','2026-12-27 13:32:20',1,X'58C909BCD33A2FF87539822C41137C131F06AE2FC77B3E5816684716939CBB72C5D348706467B6B61997F8EE0B603079',604190);
INSERT INTO "_sqlx_migrations" VALUES(3,'feedback','2026-12-27 13:32:20',1,X'F026218188D1CE5ACC3E814C8FC7073C70ABC7511CF7AA120B4A28F9210F208217F5F654AA37596274B3D70BD0D7EE65',651078);
INSERT INTO "_sqlx_migrations" VALUES(4,'sessions and flows','2026-12-27 13:32:20',1,X'E72E7CB7BDE3C1EF3270D82650B26AD286C4524B2339D2989A90AAAA044173D07D32B60B9E07FDB2BA086C15AE788B4C',759642);
CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    content BLOB NOT NULL
);
INSERT INTO "blobs" VALUES('79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96',X'6B657074');
CREATE TABLE digests (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    body TEXT NOT NULL
);
CREATE TABLE eval_days (
    key TEXT PRIMARY KEY,
    day TEXT NOT NULL
);
CREATE TABLE examples (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL
);
CREATE TABLE flows (
    identity TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE programs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE REFERENCES runs (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE TABLE ratings (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    is_right INTEGER NOT NULL
);
INSERT INTO "ratings" VALUES('c9159db678e6782c',1);
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
CREATE TABLE reviews (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE REFERENCES runs (id) ON DELETE CASCADE,
    decision TEXT
);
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
INSERT INTO "runs" VALUES(1,'e94edc70a14b0a8e','2026-12-27T13:32:20.825235258Z','exec','open("note.txt","w").write("kept"); x = 6; x','ok','6');
INSERT INTO "runs" VALUES(2,'c9159db678e6782c','2026-12-27T13:32:21.128188351Z','exec','x * 7','ok','42');
INSERT INTO "runs" VALUES(3,'fd35eb5360a944dc','2026-12-27T13:32:21.304469714Z','exec','1/0','failed',NULL);
CREATE TABLE steps (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body TEXT,
    blob TEXT REFERENCES blobs (sha256),
    PRIMARY KEY (run_id, position),
    CHECK ((body IS NULL) <> (blob IS NULL))
);
INSERT INTO "steps" VALUES('e94edc70a14b0a8e',1,'{"step":"started","job":{"command":"exec","program":{"language":"python","source":"open(\"note.txt\",\"w\").write(\"kept\"); x = 6; x\n"}},"inputs":[],"seed":5738254032877742,"abacist_version":"0.1.0"}',NULL);
INSERT INTO "steps" VALUES('e94edc70a14b0a8e',2,'{"step":"joined","session":"work"}',NULL);
INSERT INTO "steps" VALUES('e94edc70a14b0a8e',3,'{"step":"executed","request":{"program":{"language":"python","source":"open(\"note.txt\",\"w\").write(\"kept\"); x = 6; x\n"},"args":[],"inputs":[],"limits":{"timeout_ms":5000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":"work#start","seed":5738254032877742,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":6,"text":"6"},"stdout":"","stderr":"","exit_code":0,"artifacts":[{"name":"note.txt","media_type":"text/plain","bytes":4,"sha256":"79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96"}],"error":null,"usage":{"wall_ms":73.076,"cpu_ms":55.163,"peak_memory_bytes":17166336},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}',NULL);
INSERT INTO "steps" VALUES('e94edc70a14b0a8e',4,'{"step":"finished","outcome":{"kind":"ran","detail":{"type":"integer","value":6,"text":"6"}},"timing":{"generation_ms":0.0,"execution_ms":73.076,"overhead_ms":108.485}}',NULL);
INSERT INTO "steps" VALUES('c9159db678e6782c',1,'{"step":"started","job":{"command":"exec","program":{"language":"python","source":"x * 7\n"}},"inputs":[],"seed":4125483567786303,"abacist_version":"0.1.0"}',NULL);
INSERT INTO "steps" VALUES('c9159db678e6782c',2,'{"step":"joined","session":"work"}',NULL);
INSERT INTO "steps" VALUES('c9159db678e6782c',3,'{"step":"executed","request":{"program":{"language":"python","source":"x * 7\n"},"args":[],"inputs":[],"limits":{"timeout_ms":5000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":"work#1","seed":4125483567786303,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":42,"text":"42"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":4.432,"cpu_ms":5.211,"peak_memory_bytes":17100800},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}',NULL);
INSERT INTO "steps" VALUES('c9159db678e6782c',4,'{"step":"finished","outcome":{"kind":"ran","detail":{"type":"integer","value":42,"text":"42"}},"timing":{"generation_ms":0.0,"execution_ms":4.432,"overhead_ms":86.629}}',NULL);
INSERT INTO "steps" VALUES('fd35eb5360a944dc',1,'{"step":"started","job":{"command":"exec","program":{"language":"python","source":"1/0\n"}},"inputs":[],"seed":4517868491746546,"abacist_version":"0.1.0"}',NULL);
INSERT INTO "steps" VALUES('fd35eb5360a944dc',2,'{"step":"executed","request":{"program":{"language":"python","source":"1/0\n"},"args":[],"inputs":[],"limits":{"timeout_ms":5000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":4517868491746546,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"failed","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: 1/0"},"usage":{"wall_ms":2.829,"cpu_ms":2.536,"peak_memory_bytes":8040448},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}',NULL);
INSERT INTO "steps" VALUES('fd35eb5360a944dc',3,'{"step":"finished","outcome":{"kind":"failed","detail":{"kind":"failed","detail":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: 1/0"}}},"timing":{"generation_ms":0.0,"execution_ms":2.829,"overhead_ms":39.527}}',NULL);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    ended_at TEXT NOT NULL,
    -- The turn whose state this one started from.
    parent INTEGER,
    is_undone INTEGER NOT NULL DEFAULT FALSE,
    body TEXT NOT NULL,
    -- What the session holds after it. Its contents are files, in the session's folder.
    state TEXT NOT NULL
);
INSERT INTO "turns" VALUES(1,'work','2026-12-27T13:32:21.006097392Z',NULL,0,'{"run":"e94edc70a14b0a8e","question":null,"program":{"language":"python","source":"open(\"note.txt\",\"w\").write(\"kept\"); x = 6; x\n"},"result":{"type":"integer","value":6,"text":"6"},"was_private":false}','{"format":1,"is_saved":true,"is_private":false,"context":null,"sources":[],"variables":[{"variable":{"name":"x","outline":"int","preview":"6","is_table":false,"stamp":"31068125b3d6543518fbb7ce7878b1db2ebfb1268f2af67483779f91f5c99530","problem":null},"pickle":"31068125b3d6543518fbb7ce7878b1db2ebfb1268f2af67483779f91f5c99530","datum":"5256067320ee5419912a886e03744526a2021a0a232844262b01a4e7ea52bd3e"}],"files":{"note.txt":"79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96"}}');
INSERT INTO "turns" VALUES(2,'work','2026-12-27T13:32:21.219602102Z',1,0,'{"run":"c9159db678e6782c","question":null,"program":{"language":"python","source":"x * 7\n"},"result":{"type":"integer","value":42,"text":"42"},"was_private":false}','{"format":1,"is_saved":true,"is_private":false,"context":null,"sources":[],"variables":[{"variable":{"name":"x","outline":"int","preview":"6","is_table":false,"stamp":"31068125b3d6543518fbb7ce7878b1db2ebfb1268f2af67483779f91f5c99530","problem":null},"pickle":"31068125b3d6543518fbb7ce7878b1db2ebfb1268f2af67483779f91f5c99530","datum":"5256067320ee5419912a886e03744526a2021a0a232844262b01a4e7ea52bd3e"}],"files":{"note.txt":"79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96"}}');
CREATE TABLE writes (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    is_done INTEGER NOT NULL
, by_run TEXT);
CREATE INDEX programs_by_key ON programs (key);
CREATE INDEX turns_by_session ON turns (session, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',3);
INSERT INTO "sqlite_sequence" VALUES('turns',2);
COMMIT;
