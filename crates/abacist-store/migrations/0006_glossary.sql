-- Released migrations are checksummed, so this file must never change.

CREATE TABLE glossary (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    body TEXT NOT NULL
);
