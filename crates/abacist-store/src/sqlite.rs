//! The embedded store.

#[path = "sql/mod.rs"]
mod sql;

pub use sql::SqlStore as SqliteStore;

use crate::migrate;
use abacist_types::{Context, ErrorKind::Storage, Result};
use sqlx::{
    ConnectOptions, Sqlite as Db, SqliteConnection, raw_sql,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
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
];

struct Backend {
    name: String,
    options: SqliteConnectOptions,
    writer: Mutex<SqliteConnection>,
    reader: OnceCell<Mutex<SqliteConnection>>,
}

impl SqliteStore {
    /// Opens the store at `path`, making or migrating it as needed.
    pub async fn open(path: &Path) -> Result<Self> {
        let failing = format!("cannot open the store {}", path.display());
        // Two commands that migrate, or turn on the write-ahead log, at once would fail each other.
        let owned_path = path.to_owned();
        let turn = tokio::task::spawn_blocking(move || create_and_lock(&owned_path)).await;
        let _turn = turn.context(Storage, &failing)?.context(Storage, &failing)?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(SqliteSynchronous::Normal)
            .pragma("temp_store", "memory")
            // What is pruned must not stay behind in free pages.
            .pragma("secure_delete", "on")
            .busy_timeout(Duration::from_secs(30));
        let first = options.clone().journal_mode(SqliteJournalMode::Wal);
        let mut writer = first.connect().await.context(Storage, &failing)?;
        migrate(&mut writer, MIGRATIONS, &failing).await?;
        raw_sql(INCOMING).execute(&mut writer).await.context(Storage, &failing)?;
        let name = path.display().to_string();
        Self::on(Backend { name, options, writer: writer.into(), reader: OnceCell::new() }).await
    }
}

const INCOMING: &str = include_str!("incoming.sql");

impl Backend {
    /// Around the one write that must outlast a power cut.
    const DURABLY: [&str; 2] = ["PRAGMA synchronous = FULL", "PRAGMA synchronous = NORMAL"];
    const BEGIN_A_SNAPSHOT: &str = "BEGIN";
    const BEGIN_AN_IMPORT: [&str; 2] = [INCOMING, "BEGIN IMMEDIATE"];
    const END_AN_IMPORT: &str = "COMMIT";
    const PASSING_OVER_THE_TAKEN: &str = "";
    const MAKES_THE_LINKS: bool = false;
    /// For a write whose connection has failed.
    const RETRIES: u32 = 0;

    async fn connection(
        &self,
        is_for_a_long_read: bool,
    ) -> sqlx::Result<MutexGuard<'_, SqliteConnection>> {
        if !is_for_a_long_read {
            return Ok(self.writer.lock().await);
        }
        let connect = async || self.connect().await.map(Mutex::new);
        Ok(self.reader.get_or_try_init(connect).await?.lock().await)
    }

    /// One that nothing else uses.
    async fn connect(&self) -> sqlx::Result<SqliteConnection> {
        self.options.connect().await
    }
}

/// Makes the store's file, for its owner alone: it holds questions and their data.
fn create_and_lock(path: &Path) -> std::io::Result<File> {
    path.parent()
        .map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
        .transpose()?;
    let create = |path: &Path| File::options().create(true).append(true).mode(0o600).open(path);
    let turn = create(&path.with_added_extension("lock"))?;
    turn.lock()?;
    // Closing any descriptor of a file drops the locks that SQLite holds on it in this process.
    if !path.exists() {
        create(path)?;
    }
    Ok(turn)
}
