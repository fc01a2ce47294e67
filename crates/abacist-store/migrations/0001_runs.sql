-- Released migrations are checksummed, so this file must never change.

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

CREATE TABLE blobs (
    sha256 TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

-- A step's JSON is in `body`, or in a blob if it is long.
CREATE TABLE steps (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body TEXT,
    blob TEXT REFERENCES blobs (sha256),
    PRIMARY KEY (run_id, position),
    CHECK ((body IS NULL) <> (blob IS NULL))
);

-- Model replies that `eval` may use again.
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
