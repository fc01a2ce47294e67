-- Released migrations are checksummed, so this file must never change.

-- An owner is a token's name, or '' for the user of the home folder.
ALTER TABLE runs ADD COLUMN owner TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN owner TEXT NOT NULL DEFAULT '';
ALTER TABLE examples ADD COLUMN owner TEXT NOT NULL DEFAULT '';

CREATE INDEX runs_by_owner ON runs (owner, position);
CREATE INDEX flows_by_run ON flows (run_id);

-- docs/runs.md says how a link is made.
CREATE TABLE chain (
    position INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    run_id TEXT UNIQUE,
    time TEXT NOT NULL,
    digest TEXT NOT NULL,
    link TEXT NOT NULL
);

-- A blob goes when the last run that uses it does. The run may have no row yet.
CREATE TABLE uses (
    run_id TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (run_id, sha256)
) WITHOUT ROWID;

CREATE INDEX uses_by_blob ON uses (sha256);
CREATE INDEX steps_by_blob ON steps (blob) WHERE blob IS NOT NULL;

-- Runs from before the chain. Opening the store links them, and empties this.
CREATE TABLE unchained AS SELECT position, id FROM runs;

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL,
    -- What it may do, as JSON.
    body TEXT NOT NULL
);

CREATE TABLE spending (
    owner TEXT NOT NULL,
    -- A day, a month, or '' for all time.
    period TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (owner, period)
);

CREATE TABLE jobs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    key TEXT,
    kind TEXT NOT NULL,
    -- '' if it is yet to be chosen.
    language TEXT NOT NULL,
    created_at TEXT NOT NULL,
    status TEXT NOT NULL,
    -- It is not masked, so it goes when the job is done. Its hash stays.
    request TEXT,
    request_sha256 TEXT NOT NULL,
    -- While it runs: the delivery that has it, and until when, in Unix milliseconds.
    holder TEXT,
    held_until INTEGER,
    deliveries INTEGER NOT NULL DEFAULT 0,
    run_id TEXT,
    output TEXT,
    UNIQUE (owner, key)
);

CREATE INDEX jobs_by_status ON jobs (status, kind, owner, position);

-- Unfinished runs whose job has been delivered again. They take no more steps.
CREATE TABLE abandoned (run_id TEXT PRIMARY KEY) WITHOUT ROWID;

-- An eval that ran to its end: its sums, and the verdict on each question.
CREATE TABLE evals (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    summary TEXT NOT NULL,
    results TEXT NOT NULL
);
