//! An SQLite file that another program has open, or is writing to.

use crate::support::{Ran, User, cache};
use rusqlite::Connection;
use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// A ledger whose entries always add up to 0, with some megabytes beside it.
fn ledger(user: &User, journal_mode: &str) -> Connection {
    let ledger = Connection::open(user.home.path().join("ledger.db")).unwrap();
    let script = format!(
        "PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = OFF; PRAGMA busy_timeout = 60000; \
         CREATE TABLE entry (id INTEGER PRIMARY KEY, who, amount); INSERT INTO entry VALUES (1, 'first', 0); \
         CREATE TABLE scan AS SELECT zeroblob(8000000) AS image"
    );
    ledger.execute_batch(&script).unwrap();
    ledger
}

/// Writes a pair of entries every few milliseconds, until it is told to stop. Returns how many.
fn keep_writing(ledger: Connection, stop: &Arc<AtomicBool>) -> JoinHandle<i64> {
    let (stop, started) = (stop.clone(), Instant::now());
    thread::spawn(move || {
        let mut pairs = 0;
        while !stop.load(SeqCst) && started.elapsed() < Duration::from_secs(300) {
            let pair = "INSERT INTO entry (who, amount) VALUES ('other', 7), ('other', -7)";
            ledger.execute_batch(pair).unwrap();
            pairs += 1;
            thread::sleep(Duration::from_millis(3));
        }
        pairs
    })
}

async fn sql(user: &User, source: &str, more: &[&str]) -> Ran {
    user.pipe(source, &[&["exec", "-l", "sql", "--db", "ledger.db"], more].concat()).await
}

const ADD: &str = "INSERT INTO entry SELECT max(id) + 1, 'abacist', 0 FROM entry";

#[tokio::test]
async fn it_is_read_and_written_beside_a_writer_and_no_row_is_lost() {
    for journal_mode in ["WAL", "DELETE"] {
        let (user, stop) = (User::new([]).await, Arc::default());
        let writer = keep_writing(ledger(&user, journal_mode), &stop);
        for _ in 0..3 {
            sql(&user, "SELECT sum(amount) FROM entry", &[]).await.prints("0");
            sql(&user, ADD, &["--allow-write"]).await.says("are committed");
        }
        assert!(!writer.is_finished(), "they did not get on until the writer had stopped");
        stop.store(true, SeqCst);
        let pairs = writer.join().unwrap();
        let counts = "SELECT sum(who = 'other') || ' ' || sum(who = 'abacist') || ' ' || \
            (SELECT * FROM pragma_integrity_check) FROM entry";
        sql(&user, counts, &[]).await.prints(&format!("{} 3 ok", 2 * pairs));
    }
}

#[tokio::test]
async fn a_write_commits_beside_a_connection_that_is_idle_or_reading() {
    let user = User::new([]).await;
    let other = ledger(&user, "WAL");
    let count = || other.query_row("SELECT count(*) FROM entry", [], |row| row.get(0)).ok();
    sql(&user, ADD, &["--allow-write"]).await.says("are committed");
    other.execute_batch("BEGIN").unwrap();
    assert_eq!(count(), Some(2));
    sql(&user, ADD, &["--allow-write"]).await.says("are committed");
    assert_eq!(count(), Some(2));
    other.execute_batch("COMMIT").unwrap();
    assert_eq!(count(), Some(3));
}

#[tokio::test]
async fn the_cache_has_one_copy_and_none_of_what_was_deleted() {
    let user = User::new([]).await;
    let mark = user.model();
    let other = ledger(&user, "WAL");
    other.execute("INSERT INTO entry (who) VALUES (?1)", [&mark]).unwrap();
    let copies = || {
        let entries = fs::read_dir(cache().join("data")).unwrap().flatten();
        let files = entries.map(|entry| entry.path().join("database"));
        let ours = files.filter(|file| fs::metadata(file).is_ok_and(|file| file.len() >> 20 == 7));
        let contents = ours.flat_map(fs::read);
        contents.filter(|content| String::from_utf8_lossy(content).contains(&mark)).count()
    };
    for rows in 2..=3 {
        for _ in 0..4 {
            sql(&user, "SELECT count(*) FROM entry", &[]).await.prints(&rows.to_string());
            assert_eq!(copies(), 1);
        }
        other.execute_batch(ADD).unwrap();
    }
    drop(other);
    sql(&user, "SELECT count(*) FROM entry", &[]).await.prints("4");
    assert!(!user.home.path().join("ledger.db-wal").exists());
    sql(&user, "DELETE FROM entry", &["--allow-write"]).await.says("are committed");
    assert_eq!(copies(), 0);
}
