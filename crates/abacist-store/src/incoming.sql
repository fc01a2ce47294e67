-- A row put into this view goes to each table that it belongs in. So any number of steps are one
-- statement: atomic with no transaction to leave open, and one trip to SQLite's thread. The view
-- lasts as long as the connection, and is no part of the store's format.
--
-- A write that was cancelled may have happened all the same, so a step can come twice.

CREATE TEMP VIEW incoming
    (run_id, position, body, blob, content, uses, owner, started_at, command, subject, status, result,
        place, digest, link)
    AS SELECT 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0;

CREATE TEMP TRIGGER arrive INSTEAD OF INSERT ON incoming BEGIN
    SELECT RAISE(ABORT, 'the run is abandoned') FROM abandoned WHERE run_id = new.run_id;
    INSERT INTO runs (id, owner, started_at, command, subject, status)
        SELECT new.run_id, new.owner, new.started_at, new.command, new.subject, 'unfinished'
        WHERE new.command IS NOT NULL ON CONFLICT DO NOTHING;
    INSERT INTO blobs (sha256, content)
        SELECT new.blob, new.content WHERE new.blob IS NOT NULL ON CONFLICT DO NOTHING;
    INSERT INTO steps (run_id, position, body, blob)
        VALUES (new.run_id, new.position, new.body, new.blob) ON CONFLICT DO NOTHING;
    UPDATE runs SET status = new.status, result = new.result
        WHERE new.status IS NOT NULL AND id = new.run_id;
    INSERT INTO uses SELECT new.run_id, value FROM json_each(new.uses)
        WHERE new.uses IS NOT NULL ON CONFLICT DO NOTHING;
    -- Another process may have added a link since this one was made.
    SELECT RAISE(ABORT, 'the chain has moved on')
        WHERE new.link IS NOT NULL AND new.place <> (SELECT coalesce(max(position), 0) + 1 FROM chain);
    INSERT INTO chain SELECT new.place, 'run', new.run_id, new.started_at, new.digest, new.link
        WHERE new.link IS NOT NULL;
END;
