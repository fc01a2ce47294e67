//! The store, in SQL that both engines take. `sqlite.rs` and `postgres/mod.rs` each include this
//! module, and give it their `Db` and `Backend`, since sqlx checks a query's types for one engine
//! at a time.
//!
//! Each statement is written once, so that the two engines cannot drift apart. PostgreSQL's schema
//! defines the four functions of SQLite's that the statements use.

mod append;
mod audit;
mod feedback;
mod jobs;
mod prune;
mod search;
mod sessions;
mod tokens;
mod transfer;

use super::{Backend, Db};
use crate::store::{ReusableProgram, RunFilter, RunSummary, Store};
use abacist_types::{Context, ErrorKind::Storage, Program, Reply, Result, Run, Step, content_hash};
use async_trait::async_trait;
use jiff::civil::Date;
use sqlx::{Database, query, query::Query, query_as, query_scalar};
use std::{ops::DerefMut, sync::Arc};

type Connection = <Db as Database>::Connection;
type Statement<'a> = Query<'a, Db, <Db as Database>::Arguments>;

/// The store in one SQL engine, as the operator or one owner sees it.
pub struct SqlStore {
    pub(super) backend: Arc<Backend>,
    group_commit: Arc<append::GroupCommit>,
    /// The owner whose data this view sees. `None` for the operator.
    scope: Option<String>,
}

impl SqlStore {
    pub(super) async fn new(backend: Backend) -> Result<Self> {
        let store = Self { backend: backend.into(), group_commit: Arc::default(), scope: None };
        store.load_head().await.map(|()| store)
    }

    fn owner(&self) -> &str {
        self.scope.as_deref().unwrap_or_default()
    }

    async fn connection(&self) -> Result<impl DerefMut<Target = Connection>> {
        self.check(self.backend.connection(false).await)
    }

    /// A connection for a read that may take long, so that it holds up no write.
    async fn reader(&self) -> Result<impl DerefMut<Target = Connection>> {
        self.check(self.backend.connection(true).await)
    }

    /// The JSON of a run's steps, exactly as it was written.
    async fn step_bodies(&self, connection: &mut Connection, run: &str) -> Result<Vec<Vec<u8>>> {
        let rows = query_as::<_, (Option<String>, Option<Vec<u8>>)>(
            "SELECT body, content FROM steps LEFT JOIN blobs ON blob = sha256 WHERE run_id = $1 ORDER BY position",
        );
        let rows = self.check(rows.bind(run).fetch_all(connection).await)?.into_iter();
        Ok(rows
            .map(|(body, content)| body.map(Vec::from).or(content).unwrap_or_default())
            .collect())
    }

    async fn execute_statement(&self, statement: Statement<'_>) -> Result<()> {
        self.changes_a_row(statement).await.map(drop)
    }

    /// Runs a statement, and returns whether it changed any row.
    async fn changes_a_row(&self, statement: Statement<'_>) -> Result<bool> {
        Ok(self.check(statement.execute(&mut *self.connection().await?).await)?.rows_affected() > 0)
    }

    /// Converts an error into ours, which names the store, or the full disk that caused it.
    fn check<T, E: std::error::Error + 'static>(&self, result: Result<T, E>) -> Result<T> {
        if let Some(full) = result.as_ref().err().and_then(|error| self.backend.as_full_disk(error))
        {
            return Err(full);
        }
        result.context(Storage, format_args!("cannot use the store {}", self.backend.name))
    }
}

#[async_trait]
impl Store for SqlStore {
    fn for_owner(&self, owner: &str) -> Arc<dyn Store> {
        Arc::new(Self {
            backend: self.backend.clone(),
            group_commit: self.group_commit.clone(),
            scope: Some(owner.into()),
        })
    }

    async fn check_writable(&self) -> Result<()> {
        self.backend.probe_the_disk()?;
        self.execute_statement(query("DELETE FROM abandoned WHERE FALSE")).await
    }

    async fn append(&self, run: &Run, written: usize) -> Result<()> {
        self.append_in_a_group(run, written).await
    }

    async fn search(&self, filter: RunFilter<'_>) -> Result<Vec<RunSummary>> {
        self.matching_runs(filter).await
    }

    async fn steps(&self, id: &str) -> Result<Vec<Step>> {
        let step_bodies = self.step_bodies(&mut *self.connection().await?, id).await?;
        step_bodies.iter().map(|body| self.check(serde_json::from_slice(body))).collect()
    }

    async fn put_blob(&self, run: &str, content: &[u8]) -> Result<String> {
        self.backend.require_room(content.len())?;
        let sha256 = content_hash(content);
        // The use is recorded first, so that a concurrent pruning does not remove a blob that was
        // there already.
        let used = query("INSERT INTO uses VALUES ($1, $2) ON CONFLICT DO NOTHING");
        self.execute_statement(used.bind(run).bind(&sha256)).await?;
        let insert = query("INSERT INTO blobs VALUES ($1, $2) ON CONFLICT DO NOTHING");
        self.execute_statement(insert.bind(&sha256).bind(content)).await.map(|()| sha256)
    }

    async fn blob(&self, sha256: &str) -> Result<Vec<u8>> {
        let content = query_scalar("SELECT content FROM blobs WHERE sha256 = $1").bind(sha256);
        self.check(content.fetch_one(&mut *self.connection().await?).await)
    }

    async fn save_program(&self, run: &str, key: &str, program: &Program) -> Result<()> {
        let insert =
            query("INSERT INTO programs (run_id, key, body) VALUES ($1, $2, $3) ON CONFLICT (run_id) DO UPDATE SET key = $2, body = $3")
                .bind(run)
                .bind(key);
        self.execute_statement(insert.bind(self.check(serde_json::to_string(program))?)).await
    }

    async fn reusable_program(&self, keys: &[String]) -> Result<Option<ReusableProgram>> {
        let newest = query_as::<_, (String, String, String)>(
            "WITH own AS (SELECT programs.* FROM programs CROSS JOIN runs WHERE id = run_id \
             AND key IN (SELECT value FROM json_each($1)) AND owner = $2) \
             SELECT run_id, key, body FROM own WHERE body NOT IN \
             (SELECT body FROM own JOIN ratings USING (run_id) WHERE NOT is_right) \
             ORDER BY position DESC LIMIT 1",
        );
        let newest = newest.bind(self.check(serde_json::to_string(keys))?).bind(self.owner());
        let found = self.check(newest.fetch_optional(&mut *self.connection().await?).await)?;
        let Some((run, key, body)) = found else { return Ok(None) };
        Ok(Some(ReusableProgram { run, key, program: self.check(serde_json::from_str(&body))? }))
    }

    async fn runs_that_reuse(&self, run: &str) -> Result<Vec<String>> {
        let step = self.check(serde_json::to_string(&Step::Reused { run: run.into() }))?;
        let later = query_scalar(
            "SELECT id FROM runs CROSS JOIN steps WHERE run_id = id AND steps.position <= 2 AND body = $2 \
             AND runs.position > (SELECT position FROM runs WHERE id = $1)",
        );
        self.check(later.bind(run).bind(step).fetch_all(&mut *self.reader().await?).await)
    }

    async fn begin_write(&self, run: &str, by: &str, after: &str) -> Result<bool> {
        let (mut connection, [durably, restore_sync]) =
            (self.connection().await?, Backend::SYNC_ON_AND_OFF);
        self.check(sqlx::raw_sql(durably).execute(&mut *connection).await)?;
        // An update that changed nothing would write nothing, and so sync nothing.
        let replace = async {
            let mut transaction = sqlx::Connection::begin(&mut *connection).await?;
            let delete =
                query("DELETE FROM writes WHERE run_id = $1 AND by_run = $2 AND NOT is_done");
            delete.bind(run).bind(after).execute(&mut *transaction).await?;
            let insert = query("INSERT INTO writes VALUES ($1, FALSE, $2) ON CONFLICT DO NOTHING");
            let inserted = insert.bind(run).bind(by).execute(&mut *transaction).await?;
            transaction.commit().await.map(|()| inserted.rows_affected() == 1)
        };
        let is_the_writer = replace.await;
        self.check(sqlx::raw_sql(restore_sync).execute(&mut *connection).await)?;
        self.check(is_the_writer)
    }

    async fn writer_of(&self, run: &str) -> Result<Option<String>> {
        let writer = query_scalar("SELECT by_run FROM writes WHERE run_id = $1").bind(run);
        self.check(writer.fetch_optional(&mut *self.connection().await?).await)
    }

    async fn end_write(&self, run: &str, by: &str, is_done: bool) -> Result<()> {
        let statement = if is_done {
            "UPDATE writes SET is_done = TRUE WHERE run_id = $1 AND by_run = $2"
        } else {
            "DELETE FROM writes WHERE run_id = $1 AND by_run = $2 AND NOT is_done"
        };
        self.execute_statement(query(statement).bind(run).bind(by)).await
    }

    async fn is_write_done(&self, run: &str) -> Result<Option<bool>> {
        let state = query_scalar("SELECT is_done FROM writes WHERE run_id = $1").bind(run);
        self.check(state.fetch_optional(&mut *self.connection().await?).await)
    }

    async fn eval_day(&self, key: &str, today: Date, is_fresh: bool) -> Result<Date> {
        let day = query_scalar::<_, String>(
            "INSERT INTO eval_days VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET day = CASE WHEN $3 THEN $2 ELSE eval_days.day END RETURNING day",
        );
        let day = day.bind(key).bind(today.to_string()).bind(is_fresh);
        // All its rows are read, so that the statement ends and commits.
        let days = self.check(day.fetch_all(&mut *self.connection().await?).await)?;
        self.check(days.concat().parse())
    }

    async fn cache_reply(&self, key: &str, reply: &Reply) -> Result<()> {
        let insert = query(
            "INSERT INTO replies (key, body) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET body = $2",
        );
        let insert = insert.bind(key).bind(self.check(serde_json::to_string(reply))?);
        self.execute_statement(insert).await
    }

    async fn cached_reply(&self, key: &str) -> Result<Option<Reply>> {
        let body = query_scalar::<_, String>("SELECT body FROM replies WHERE key = $1").bind(key);
        let body = self.check(body.fetch_optional(&mut *self.connection().await?).await)?;
        body.map(|body| self.check(serde_json::from_str(&body))).transpose()
    }
}
