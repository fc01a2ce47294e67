//! The store in an SQLite file, which is the default.

mod compact;
mod relocate;
mod reserve;
#[path = "sql/mod.rs"]
mod sql;

pub use sql::SqlStore as SqliteStore;

use crate::migrate::migrate;
use abacist_disk::{Folder, SqliteFiles, has_room};
use abacist_types::{Context, Error, ErrorKind::Storage, Result};
use futures::future::BoxFuture;
use reserve::{MARGIN, Reserve};
use sqlx::{
    ConnectOptions, Sqlite as Db, SqliteConnection, raw_sql,
    sqlite::{SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use std::{
    fs::{DirBuilder, File},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};
use tokio::sync::{Mutex, MutexGuard, OnceCell};

/// The store's format version is the number of these. A store holds the checksum of each, so none
/// can be changed or merged with another.
const MIGRATIONS: &[(&str, &str)] = &[
    ("runs", include_str!("../migrations/0001_runs.sql")),
    ("reuse and writes", include_str!("../migrations/0002_reuse_and_writes.sql")),
    ("feedback", include_str!("../migrations/0003_feedback.sql")),
    ("sessions and flows", include_str!("../migrations/0004_sessions_and_flows.sql")),
    ("server", include_str!("../migrations/0005_server.sql")),
    ("glossary", include_str!("../migrations/0006_glossary.sql")),
    ("titles and search", include_str!("../migrations/0007_titles_and_search.sql")),
];

/// SQLite's result codes for a disk that is full, and for two failures that it can be the cause of.
const SQLITE_FULL: i32 = 13;
const SQLITE_IOERR: i32 = 10;
const SQLITE_CANTOPEN: i32 = 14;
/// The size to which the write-ahead log is truncated after a large write.
const LONGEST_IDLE_LOG: u64 = 8 << 20;

/// What the shared SQL in `sql/` needs of SQLite. PostgreSQL's `Backend` has the same members.
struct Backend {
    name: String,
    options: SqliteConnectOptions,
    reserve: Reserve,
    writer: Mutex<SqliteConnection>,
    reader: OnceCell<Mutex<SqliteConnection>>,
}

impl SqliteStore {
    /// Opens the store at `path`, making or migrating it as needed.
    ///
    /// It is boxed so that sqlx is compiled here alone, and not in each crate that awaits it.
    pub fn open(path: &Path) -> BoxFuture<'_, Result<Self>> {
        Box::pin(Self::open_unboxed(path))
    }

    async fn open_unboxed(path: &Path) -> Result<Self> {
        let home = path.parent().unwrap_or(path);
        match Self::open_or_fail(path).await {
            // SQLite calls it an I/O error if the log's index does not fit.
            Err(_) if !has_room(home, MARGIN) => Err(Folder::Home(home).full()),
            opened => opened.map_err(|error| Folder::Home(home).explain_if_full(error)),
        }
    }

    async fn open_or_fail(path: &Path) -> Result<Self> {
        let context = format!("cannot open the store {}", path.display());
        // Two commands that migrate, or turn on the write-ahead log, at once would fail each other.
        let owned_path = path.to_owned();
        let open_lock = tokio::task::spawn_blocking(move || create_and_lock(&owned_path)).await;
        let _open_lock = open_lock.context(Storage, &context)?.context(Storage, &context)?;
        relocate::finish_any_restore(path).context(Storage, &context)?;
        let reserve = Reserve::beside(path);
        reserve.free_slice_if_needed();
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(SqliteSynchronous::Normal)
            .pragma("temp_store", "memory")
            // What is pruned must not stay behind in free pages.
            .pragma("secure_delete", "on")
            .pragma("journal_size_limit", LONGEST_IDLE_LOG.to_string())
            .busy_timeout(Duration::from_secs(30));
        let mut first = options.clone().journal_mode(SqliteJournalMode::Wal);
        // It lets pruning shrink the file, and can be chosen only for an empty one.
        if path.metadata().is_ok_and(|file| file.len() == 0) {
            first = first.auto_vacuum(SqliteAutoVacuum::Incremental);
        }
        let mut writer = first.connect().await.context(Storage, &context)?;
        migrate(&mut writer, MIGRATIONS, &context).await?;
        raw_sql(INCOMING).execute(&mut writer).await.context(Storage, &context)?;
        let name = path.display().to_string();
        let backend =
            Backend { name, options, reserve, writer: writer.into(), reader: OnceCell::new() };
        // A command that was killed in a large write leaves all of it in the log.
        if SqliteFiles::of(path).wal.metadata().is_ok_and(|wal| wal.len() > LONGEST_IDLE_LOG) {
            backend.truncate_wal().await;
        }
        Self::new(backend).await
    }
}

/// Creates the temporary view `incoming`, through which one statement inserts steps, runs and
/// links.
const INCOMING: &str = include_str!("incoming.sql");

impl Backend {
    /// The statements before and after the one write that must survive a power cut.
    const SYNC_ON_AND_OFF: [&str; 2] = ["PRAGMA synchronous = FULL", "PRAGMA synchronous = NORMAL"];
    const BEGIN_A_SNAPSHOT: &str = "BEGIN";
    const BEGIN_AN_IMPORT: [&str; 2] = [INCOMING, "BEGIN IMMEDIATE"];
    const END_AN_IMPORT: &str = "COMMIT";
    /// The clause that skips rows which another transaction has locked. SQLite has one writer, and
    /// needs none.
    const SKIP_LOCKED: &str = "";
    /// Whether the database computes chain links itself, in a trigger.
    const LINKS_IN_TRIGGER: bool = false;
    /// How often a write is retried after its connection has failed.
    const RETRIES: u32 = 0;

    /// The writer's connection, or for a long read a second one, so that writes are not held up.
    async fn connection(
        &self,
        is_for_a_long_read: bool,
    ) -> sqlx::Result<MutexGuard<'_, SqliteConnection>> {
        if !is_for_a_long_read {
            self.reserve.free_slice_if_needed();
            return Ok(self.writer.lock().await);
        }
        let connect = async || self.connect().await.map(Mutex::new);
        Ok(self.reader.get_or_try_init(connect).await?.lock().await)
    }

    /// Opens a new connection, which nothing else uses.
    async fn connect(&self) -> sqlx::Result<SqliteConnection> {
        self.options.connect().await
    }

    /// Fails if the disk is too full for a new run, or for a file or a step of `bytes`.
    fn require_room(&self, bytes: usize) -> Result<()> {
        self.reserve.refill();
        self.reserve.require_room(bytes as u64)
    }

    /// Fails if the disk is too full for a new run. It is slower than `require_room`, but also
    /// detects a quota.
    fn probe_the_disk(&self) -> Result<()> {
        let home = self.reserve.home();
        if has_room(home, MARGIN) { Ok(()) } else { Err(Folder::Home(home).full()) }
    }

    /// If a full disk caused `error`, the error that says so and names the home folder.
    fn as_full_disk(&self, error: &(dyn std::error::Error + 'static)) -> Option<Error> {
        let code = error.downcast_ref::<sqlx::Error>()?.as_database_error()?.code()?;
        // The low byte of an extended result code is the primary one.
        match code.parse::<i32>().ok()? & 0xff {
            SQLITE_FULL => Some(Folder::Home(self.reserve.home()).full()),
            SQLITE_IOERR | SQLITE_CANTOPEN => self.probe_the_disk().err(),
            _ => None,
        }
    }

    /// Frees the room of the write-ahead log, and erases what it still has of deleted rows.
    async fn truncate_wal(&self) {
        let writer = &mut *self.writer.lock().await;
        if compact::truncate_wal(writer).await.is_err() {
            // The store must grow by what the log has committed before the log can be cut.
            self.reserve.free_half();
            let _ = compact::truncate_wal(writer).await;
        }
    }
}

/// Creates the store's file, readable only by its owner since it holds questions and their data.
/// Returns the held lock that lets one command at a time open the store.
fn create_and_lock(path: &Path) -> std::io::Result<File> {
    path.parent()
        .map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
        .transpose()?;
    let create = |path: &Path| File::options().create(true).append(true).mode(0o600).open(path);
    let open_lock = create(&path.with_added_extension("lock"))?;
    open_lock.lock()?;
    // Closing any descriptor of a file drops the locks that SQLite holds on it in this process.
    if !path.exists() {
        create(path)?;
    }
    Ok(open_lock)
}
