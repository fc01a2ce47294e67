-- Released migrations are checksummed, so this file must never change.

CREATE TABLE session_titles (
    owner TEXT NOT NULL,
    session TEXT NOT NULL,
    title TEXT NOT NULL,
    PRIMARY KEY (owner, session)
);

-- What a search looks through, in lower case. It can be made again from the steps.
CREATE TABLE search_texts (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    body TEXT NOT NULL
);
