-- Released migrations are checksummed, so this file must never change.

-- The program that a run accepted, by the hash of its question and of its data's shape.
CREATE TABLE programs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE REFERENCES runs (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    body TEXT NOT NULL
);

CREATE INDEX programs_by_key ON programs (key);

CREATE TABLE ratings (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    is_right INTEGER NOT NULL
);

-- A row is made before a run's changes to a database are committed, so that they are only once.
CREATE TABLE writes (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    is_done INTEGER NOT NULL
);
