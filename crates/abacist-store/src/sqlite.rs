//! The embedded store.

use crate::{RunSummary, Secrets, Store};
use abacist_types::{
    Context, ErrorKind::Storage, Job, Reply, Result, Run, Step, content_hash, shorten,
};
use async_trait::async_trait;
use sqlx::{
    ConnectOptions, Connection, SqlSafeStr, SqliteConnection,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    query, query_as, query_scalar,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use std::{
    fs::{DirBuilder, File},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};
use tokio::sync::Mutex;

/// The store's format version is the number of these.
const MIGRATIONS: &[(&str, &str)] = &[("runs", include_str!("../migrations/0001_runs.sql"))];
const LONGEST_INLINE_STEP: usize = 8192;
const SUMMARY_CHARACTERS: usize = 200;

pub struct SqliteStore {
    connection: Mutex<SqliteConnection>,
    path: PathBuf,
    secrets: Secrets,
}

impl SqliteStore {
    /// Opens the store at `path`, making or migrating it as needed.
    pub async fn open(path: &Path, secrets: Secrets) -> Result<Self> {
        let failing = format!("cannot open the store {}", path.display());
        // Two commands that migrate, or turn on the write-ahead log, at once would fail each other.
        let owned_path = path.to_owned();
        let turn = tokio::task::spawn_blocking(move || create_and_lock(&owned_path)).await;
        let _turn = turn.context(Storage, &failing)?.context(Storage, &failing)?;
        let mut connection = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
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
        Ok(Self { connection: Mutex::new(connection), path: path.into(), secrets })
    }

    fn using<T, E: std::error::Error + 'static>(&self, result: Result<T, E>) -> Result<T> {
        result.context(Storage, format_args!("cannot use the store {}", self.path.display()))
    }

    fn masked_json(&self, value: &impl serde::Serialize) -> Result<String> {
        let mut json = self.using(serde_json::to_value(value))?;
        self.secrets.mask_json(&mut json);
        Ok(json.to_string())
    }

    fn summary(&self, text: &str) -> String {
        shorten(self.secrets.mask(text).trim(), SUMMARY_CHARACTERS)
    }

    async fn write_step(&self, run: &Run, step: &Step, body: String) -> sqlx::Result<()> {
        let mut connection = self.connection.lock().await;
        let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
        match step {
            Step::Started { job, .. } => {
                let (command, subject) = match job {
                    Job::Ask { question, .. } => ("ask", question),
                    Job::Exec { program } => ("exec", &program.source),
                };
                query("INSERT INTO runs (id, started_at, command, subject, status) VALUES ($1, $2, $3, $4, 'unfinished')")
                    .bind(&run.id)
                    .bind(run.started_at.to_string())
                    .bind(command)
                    .bind(self.summary(subject))
                    .execute(&mut *transaction)
                    .await?;
            }
            Step::Finished { outcome, .. } => {
                query("UPDATE runs SET status = $1, result = $2 WHERE id = $3")
                    .bind(outcome.status())
                    .bind(outcome.value().map(|value| self.summary(value.text())))
                    .bind(&run.id)
                    .execute(&mut *transaction)
                    .await?;
            }
            _ => {}
        }
        let (body, blob) = if body.len() > LONGEST_INLINE_STEP {
            (None, Some(write_blob(&mut transaction, body.as_bytes()).await?))
        } else {
            (Some(body), None)
        };
        query("INSERT INTO steps (run_id, position, body, blob) VALUES ($1, $2, $3, $4)")
            .bind(&run.id)
            .bind(run.steps.len() as i64)
            .bind(body)
            .bind(blob)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await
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

async fn write_blob(connection: &mut SqliteConnection, content: &[u8]) -> sqlx::Result<String> {
    let sha256 = content_hash(content);
    query("INSERT INTO blobs (sha256, content) VALUES ($1, $2) ON CONFLICT DO NOTHING")
        .bind(&sha256)
        .bind(content)
        .execute(connection)
        .await?;
    Ok(sha256)
}

#[async_trait]
impl Store for SqliteStore {
    async fn append(&self, run: &Run) -> Result<()> {
        let Some(step) = run.steps.last() else { return Ok(()) };
        self.using(self.write_step(run, step, self.masked_json(step)?).await)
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
        let content = self.secrets.mask_bytes(content);
        self.using(write_blob(&mut *self.connection.lock().await, &content).await)
    }

    async fn blob(&self, sha256: &str) -> Result<Vec<u8>> {
        let content = query_scalar("SELECT content FROM blobs WHERE sha256 = $1").bind(sha256);
        self.using(content.fetch_one(&mut *self.connection.lock().await).await)
    }

    async fn cache_reply(&self, key: &str, reply: &Reply) -> Result<()> {
        let insert = query(
            "INSERT INTO replies (key, body) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET body = $2",
        );
        let insert = insert.bind(key).bind(self.masked_json(reply)?);
        self.using(insert.execute(&mut *self.connection.lock().await).await).map(drop)
    }

    async fn cached_reply(&self, key: &str) -> Result<Option<Reply>> {
        let body = query_scalar::<_, String>("SELECT body FROM replies WHERE key = $1").bind(key);
        let body = self.using(body.fetch_optional(&mut *self.connection.lock().await).await)?;
        body.map(|body| self.using(serde_json::from_str(&body))).transpose()
    }
}
