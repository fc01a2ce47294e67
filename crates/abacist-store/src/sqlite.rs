//! The embedded store.

mod feedback;
mod sessions;

use crate::{RunSummary, Store};
use abacist_types::{
    Context, ErrorKind::Storage, Job, Outcome, Program, Reply, Result, Run, Step, content_hash,
    shorten,
};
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
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};
use tokio::sync::Mutex;

/// The store's format version is the number of these.
const MIGRATIONS: &[(&str, &str)] = &[
    ("runs", include_str!("../migrations/0001_runs.sql")),
    ("reuse and writes", include_str!("../migrations/0002_reuse_and_writes.sql")),
    ("feedback", include_str!("../migrations/0003_feedback.sql")),
    ("sessions and flows", include_str!("../migrations/0004_sessions_and_flows.sql")),
];
const LONGEST_INLINE_STEP: usize = 8192;
const SUMMARY_CHARACTERS: usize = 200;

pub struct SqliteStore {
    connection: Mutex<SqliteConnection>,
    path: PathBuf,
}

impl SqliteStore {
    /// Opens the store at `path`, making or migrating it as needed.
    pub async fn open(path: &Path) -> Result<Self> {
        let failing = format!("cannot open the store {}", path.display());
        // Two commands that migrate, or turn on the write-ahead log, at once would fail each other.
        let owned_path = path.to_owned();
        let turn = tokio::task::spawn_blocking(move || create_and_lock(&owned_path)).await;
        let _turn = turn.context(Storage, &failing)?.context(Storage, &failing)?;
        let mut connection = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
            .pragma("temp_store", "memory")
            .busy_timeout(Duration::from_secs(30))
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
        Ok(Self { connection: Mutex::new(connection), path: path.into() })
    }

    async fn change(&self, statement: Query<'_, Sqlite, SqliteArguments>) -> Result<()> {
        self.using(statement.execute(&mut *self.connection.lock().await).await).map(drop)
    }

    fn using<T, E: std::error::Error + 'static>(&self, result: Result<T, E>) -> Result<T> {
        result.context(Storage, format_args!("cannot use the store {}", self.path.display()))
    }
}

fn summary(text: &str) -> String {
    shorten(text.trim(), SUMMARY_CHARACTERS)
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
    async fn append(&self, run: &Run, written: usize) -> Result<()> {
        let steps = run.steps.iter().zip(1i64..).skip(written);
        let steps =
            steps.map(|(step, position)| Ok((step, position, serde_json::to_string(step)?)));
        let steps: Vec<_> = self.using(steps.collect::<serde_json::Result<_>>())?;
        if steps.is_empty() {
            return Ok(());
        }
        let mut insert = QueryBuilder::new("INSERT INTO incoming ");
        insert.push_values(steps, |mut row, (step, position, body)| {
            let (body, content) = if body.len() > LONGEST_INLINE_STEP {
                (None, Some(body.into_bytes()))
            } else {
                (Some(body), None)
            };
            row.push_bind(&run.id).push_bind(position).push_bind(body);
            row.push_bind(content.as_ref().map(content_hash)).push_bind(content);
            let (command, subject) = match step {
                Step::Started { job: Job::Ask { question, .. }, .. } => Some(("ask", question)),
                Step::Started { job: Job::Exec { program }, .. } => Some(("exec", &program.source)),
                Step::Started { job: Job::Flow { name, .. }, .. } => Some(("flow", name)),
                _ => None,
            }
            .unzip();
            row.push_bind(command.map(|_| run.started_at.to_string())).push_bind(command);
            row.push_bind(subject.map(|subject| summary(subject)));
            let outcome =
                if let Step::Finished { outcome, .. } = step { Some(outcome) } else { None };
            row.push_bind(outcome.map(Outcome::status));
            row.push_bind(outcome.and_then(Outcome::value).map(|value| summary(value.text())));
        });
        self.using(insert.build().execute(&mut *self.connection.lock().await).await).map(drop)
    }

    async fn list(&self, prefix: &str, limit: u32) -> Result<Vec<RunSummary>> {
        let rows = query_as::<_, (String, String, String, String, String, Option<String>)>(
            "SELECT id, started_at, command, subject, status, result FROM runs \
             WHERE substr(id, 1, length($1)) = $1 ORDER BY position DESC LIMIT $2",
        );
        let rows =
            rows.bind(prefix).bind(limit).fetch_all(&mut *self.connection.lock().await).await;
        (self.using(rows)?.into_iter())
            .map(|(id, started_at, command, subject, status, result)| {
                Ok(RunSummary {
                    id,
                    started_at: self.using(started_at.parse())?,
                    command,
                    subject,
                    status,
                    result,
                })
            })
            .collect()
    }

    async fn steps(&self, id: &str) -> Result<Vec<Step>> {
        let bodies = query_scalar::<_, Vec<u8>>(
            "SELECT coalesce(CAST(body AS BLOB), content) FROM steps LEFT JOIN blobs ON blob = sha256 \
             WHERE run_id = $1 ORDER BY position",
        );
        let bodies = bodies.bind(id).fetch_all(&mut *self.connection.lock().await).await;
        self.using(bodies)?.iter().map(|body| self.using(serde_json::from_slice(body))).collect()
    }

    async fn put_blob(&self, content: &[u8]) -> Result<String> {
        let sha256 = content_hash(content);
        let insert =
            query("INSERT INTO blobs (sha256, content) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        self.using(
            insert.bind(&sha256).bind(content).execute(&mut *self.connection.lock().await).await,
        )?;
        Ok(sha256)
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
            "SELECT run_id, body FROM programs WHERE key = $1 AND body NOT IN \
             (SELECT body FROM programs JOIN ratings USING (run_id) WHERE key = $1 AND NOT is_right) \
             ORDER BY position DESC LIMIT 1",
        );
        let found =
            self.using(newest.bind(key).fetch_optional(&mut *self.connection.lock().await).await)?;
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
