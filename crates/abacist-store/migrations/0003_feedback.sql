-- Released migrations are checksummed, so this file must never change.

-- A worked example outlives its run, so it holds all that a prompt needs.
CREATE TABLE examples (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL
);

-- `decision` is null while the run waits for a person.
CREATE TABLE reviews (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE REFERENCES runs (id) ON DELETE CASCADE,
    decision TEXT
);

-- What `stats` needs of a finished run. It can be made again from the steps.
CREATE TABLE digests (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    body TEXT NOT NULL
);

-- The date in an eval's prompts, by the hash of the question, so that its cached replies last.
CREATE TABLE eval_days (
    key TEXT PRIMARY KEY,
    day TEXT NOT NULL
);
