//! The embedded store.

mod append;
mod audit;
mod feedback;
mod jobs;
mod prune;
mod sessions;
mod tokens;

use crate::{RunFilter, RunSummary, Store};
use abacist_types::{Context, ErrorKind::Storage, Program, Reply, Result, Run, Step, content_hash};
use async_trait::async_trait;
use jiff::civil::Date;
use sqlx::{
    ConnectOptions, QueryBuilder, SqlSafeStr, Sqlite, SqliteConnection,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    query,
    query::Query,
    query_as, query_scalar, raw_sql,
    sqlite::{SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use std::{
    fs::{DirBuilder, File},
    ops::Deref,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tokio::sync::{Mutex, OnceCell};

/// The store's format version is the number of these.
const MIGRATIONS: &[(&str, &str)] = &[
    ("runs", include_str!("../migrations/0001_runs.sql")),
    ("reuse and writes", include_str!("../migrations/0002_reuse_and_writes.sql")),
    ("feedback", include_str!("../migrations/0003_feedback.sql")),
    ("sessions and flows", include_str!("../migrations/0004_sessions_and_flows.sql")),
    ("server", include_str!("../migrations/0005_server.sql")),
];

pub struct SqliteStore {
    shared: Arc<Shared>,
    /// `None` for the operator.
    scope: Option<String>,
}

pub struct Shared {
    connection: Mutex<SqliteConnection>,
    /// For reads that may take long, so that they hold up no write.
    reader: OnceCell<Mutex<SqliteConnection>>,
    group: append::Group,
    path: PathBuf,
}

impl Deref for SqliteStore {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .pragma("temp_store", "memory")
        .busy_timeout(Duration::from_secs(30))
}

impl SqliteStore {
    /// Opens the store at `path`, making or migrating it as needed.
    pub async fn open(path: &Path) -> Result<Self> {
        let failing = format!("cannot open the store {}", path.display());
        // Two commands that migrate, or turn on the write-ahead log, at once would fail each other.
        let owned_path = path.to_owned();
        let turn = tokio::task::spawn_blocking(move || create_and_lock(&owned_path)).await;
        let _turn = turn.context(Storage, &failing)?.context(Storage, &failing)?;
        let mut connection = options(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
            // What is pruned must not stay behind in free pages.
            .pragma("secure_delete", "on")
            .connect()
            .await
            .context(Storage, &failing)?;
        let migrations = MIGRATIONS.iter().zip(1..).map(|(&(name, sql), version)| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        match Migrator::with_migrations(migrations.collect())
            .run_direct(None, &mut connection, false)
            .await
        {
            Err(MigrateError::VersionMissing(version)) => Err(Storage
                .error(format!("{failing}: it has format {version}, from a newer abacist"))
                .or_hint("upgrade abacist, or set ABACIST_HOME to another folder")),
            migrated => migrated.context(Storage, &failing),
        }?;
        (raw_sql(include_str!("incoming.sql")).execute(&mut connection).await)
            .context(Storage, &failing)?;
        let (connection, path) = (Mutex::new(connection), path.into());
        let shared =
            Shared { connection, reader: OnceCell::new(), group: Default::default(), path };
        let store = Self { shared: Arc::new(shared), scope: None };
        store.chain_earlier_runs().await.map(|()| store)
    }

    fn owner(&self) -> &str {
        self.scope.as_deref().unwrap_or_default()
    }

    async fn reader(&self) -> Result<&Mutex<SqliteConnection>> {
        let connect = async || self.using(options(&self.path).connect().await).map(Mutex::new);
        self.reader.get_or_try_init(connect).await
    }

    /// A run's steps, as they were written.
    async fn bodies(&self, connection: &mut SqliteConnection, run: &str) -> Result<Vec<Vec<u8>>> {
        let bodies = query_scalar(
            "SELECT coalesce(CAST(body AS BLOB), content, x'') FROM steps LEFT JOIN blobs ON blob = sha256 \
             WHERE run_id = $1 ORDER BY position",
        );
        self.using(bodies.bind(run).fetch_all(connection).await)
    }

    async fn change(&self, statement: Query<'_, Sqlite, SqliteArguments>) -> Result<()> {
        self.changes_a_row(statement).await.map(drop)
    }

    async fn changes_a_row(&self, statement: Query<'_, Sqlite, SqliteArguments>) -> Result<bool> {
        Ok(self.using(statement.execute(&mut *self.connection.lock().await).await)?.rows_affected()
            > 0)
    }

    fn using<T, E: std::error::Error + 'static>(&self, result: Result<T, E>) -> Result<T> {
        result.context(Storage, format_args!("cannot use the store {}", self.path.display()))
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

#[async_trait]
impl Store for SqliteStore {
    fn of(&self, owner: &str) -> Arc<dyn Store> {
        Arc::new(Self { shared: self.shared.clone(), scope: Some(owner.into()) })
    }

    async fn append(&self, run: &Run, written: usize) -> Result<()> {
        self.append_in_a_group(run, written).await
    }

    async fn search(&self, filter: RunFilter<'_>) -> Result<Vec<RunSummary>> {
        let mut select = QueryBuilder::new(
            "SELECT id, started_at, owner, command, subject, status, result FROM runs WHERE TRUE",
        );
        if !filter.prefix.is_empty() {
            select.push(" AND id BETWEEN ").push_bind(filter.prefix);
            select.push(" AND ").push_bind(format!("{}{}", filter.prefix, char::MAX));
        }
        // The `+` keeps SQLite from walking all of an owner's runs to find one by its id.
        let owner = if filter.prefix.is_empty() { " AND owner = " } else { " AND +owner = " };
        for (clause, value, end) in [
            (owner, self.scope.as_deref(), ""),
            (" AND command = ", filter.command, ""),
            (" AND status = ", filter.status, ""),
            (" AND position < (SELECT position FROM runs WHERE id = ", filter.before, ")"),
            (" AND instr(lower(concat_ws(' ', id, subject, result)), lower(", filter.text, "))"),
        ] {
            if let Some(value) = value {
                select.push(clause).push_bind(value).push(end);
            }
        }
        select.push(" ORDER BY position DESC LIMIT ").push_bind(filter.limit);
        let may_take_long = filter.text.or(filter.command).or(filter.status).is_some();
        let connection = if may_take_long { self.reader().await? } else { &self.connection };
        let rows = select.build_query_as().fetch_all(&mut *connection.lock().await).await;
        let read = |(id, started_at, owner, command, subject, status, result): (
            _,
            String,
            _,
            _,
            _,
            _,
            _,
        )| {
            let started_at = self.using(started_at.parse())?;
            Ok(RunSummary { id, started_at, owner, command, subject, status, result })
        };
        self.using(rows)?.into_iter().map(read).collect()
    }

    async fn steps(&self, id: &str) -> Result<Vec<Step>> {
        let bodies = self.bodies(&mut *self.connection.lock().await, id).await?;
        bodies.iter().map(|body| self.using(serde_json::from_slice(body))).collect()
    }

    async fn put_blob(&self, run: &str, content: &[u8]) -> Result<String> {
        let sha256 = content_hash(content);
        // The use comes first, so that no pruning meanwhile takes a blob that was there already.
        let insert = query(
            "INSERT INTO uses VALUES ($1, $2) ON CONFLICT DO NOTHING; \
             INSERT INTO blobs (sha256, content) VALUES ($2, $3) ON CONFLICT DO NOTHING",
        );
        self.change(insert.bind(run).bind(&sha256).bind(content)).await.map(|()| sha256)
    }

    async fn blob(&self, sha256: &str) -> Result<Vec<u8>> {
        let content = query_scalar("SELECT content FROM blobs WHERE sha256 = $1").bind(sha256);
        self.using(content.fetch_one(&mut *self.connection.lock().await).await)
    }

    async fn keep_program(&self, run: &str, key: &str, program: &Program) -> Result<()> {
        let insert =
            query("INSERT OR REPLACE INTO programs (run_id, key, body) VALUES ($1, $2, $3)")
                .bind(run)
                .bind(key);
        self.change(insert.bind(self.using(serde_json::to_string(program))?)).await
    }

    async fn kept_program(&self, key: &str) -> Result<Option<(String, Program)>> {
        let newest = query_as::<_, (String, String)>(
            "WITH own AS (SELECT programs.* FROM programs CROSS JOIN runs ON id = run_id WHERE key = $1 AND owner = $2) \
             SELECT run_id, body FROM own WHERE body NOT IN \
             (SELECT body FROM own JOIN ratings USING (run_id) WHERE NOT is_right) \
             ORDER BY position DESC LIMIT 1",
        );
        let found = self.using(
            newest
                .bind(key)
                .bind(self.owner())
                .fetch_optional(&mut *self.connection.lock().await)
                .await,
        )?;
        found.map(|(run, body)| Ok((run, self.using(serde_json::from_str(&body))?))).transpose()
    }

    async fn begin_write(&self, run: &str, by: &str) -> Result<bool> {
        let mut connection = self.connection.lock().await;
        let insert = query("INSERT INTO writes VALUES ($1, FALSE, $2) ON CONFLICT DO NOTHING")
            .bind(run)
            .bind(by);
        // This one must outlast a power cut.
        self.using(raw_sql("PRAGMA synchronous = FULL").execute(&mut *connection).await)?;
        let inserted = insert.execute(&mut *connection).await;
        self.using(raw_sql("PRAGMA synchronous = NORMAL").execute(&mut *connection).await)?;
        Ok(self.using(inserted)?.rows_affected() == 1)
    }

    async fn writer_of(&self, run: &str) -> Result<Option<String>> {
        let writer =
            query_scalar("SELECT coalesce(by_run, run_id) FROM writes WHERE run_id = $1").bind(run);
        self.using(writer.fetch_optional(&mut *self.connection.lock().await).await)
    }

    async fn end_write(&self, run: &str, is_done: bool) -> Result<()> {
        let statement = if is_done {
            "UPDATE writes SET is_done = TRUE WHERE run_id = $1"
        } else {
            "DELETE FROM writes WHERE run_id = $1"
        };
        self.change(query(statement).bind(run)).await
    }

    async fn is_write_done(&self, run: &str) -> Result<Option<bool>> {
        let state = query_scalar("SELECT is_done FROM writes WHERE run_id = $1").bind(run);
        self.using(state.fetch_optional(&mut *self.connection.lock().await).await)
    }

    async fn eval_day(&self, key: &str, today: Date, is_fresh: bool) -> Result<Date> {
        let day = query_scalar::<_, String>(
            "INSERT INTO eval_days VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET day = iif($3, $2, day) RETURNING day",
        );
        let day = day.bind(key).bind(today.to_string()).bind(is_fresh);
        // All its rows are read, so that the statement ends and commits.
        let days = self.using(day.fetch_all(&mut *self.connection.lock().await).await)?;
        self.using(days.concat().parse())
    }

    async fn cache_reply(&self, key: &str, reply: &Reply) -> Result<()> {
        let insert = query(
            "INSERT INTO replies (key, body) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET body = $2",
        );
        let insert = insert.bind(key).bind(self.using(serde_json::to_string(reply))?);
        self.change(insert).await
    }

    async fn cached_reply(&self, key: &str) -> Result<Option<Reply>> {
        let body = query_scalar::<_, String>("SELECT body FROM replies WHERE key = $1").bind(key);
        let body = self.using(body.fetch_optional(&mut *self.connection.lock().await).await)?;
        body.map(|body| self.using(serde_json::from_str(&body))).transpose()
    }
}
