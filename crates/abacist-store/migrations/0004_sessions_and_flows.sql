-- Released migrations are checksummed, so this file must never change.

-- A turn that was undone stays, since a run may have started from its state.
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

CREATE INDEX turns_by_session ON turns (session, id);

-- The newest run of each flow, by the hash of its place or its question.
CREATE TABLE flows (
    identity TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE
);

-- The run that made the writes, which is another if they were staged first.
ALTER TABLE writes ADD COLUMN by_run TEXT;
