//! A run's database, which its programs query through the host.
//!
//! A server is queried from the host itself, since its password must not enter a sandbox. A
//! database file is queried in a sandbox of its own.

mod sandboxed;

use crate::{
    context::{RunContext, blocking},
    inputs::Writes,
};
use abacist_data::{DataCache, Table, by_relevance};
use abacist_database::{
    Database, Dialect, Snapshot, connect_to_mysql, connect_to_postgres, was_committed_to_postgres,
};
use abacist_runtime::{Host, with_keys};
use abacist_types::{
    CommitEvidence, Context, DatabaseShape, Error, ErrorKind::Usage, Result, Value,
};
use async_trait::async_trait;
use sandboxed::SandboxedDatabase;
use serde_json::{Value as Json, json};
use std::{path::PathBuf, sync::OnceLock};
use tokio::sync::Mutex;
use url::Url;

const SUPERUSER: &str = "the database's role is a superuser, for whom even a read-only query can read the server's files and end its sessions: connect as a role that can only read";

/// An open connection to a run's database, with its tables. It serves a program's `query` calls.
pub struct RunDatabase {
    pub database: Mutex<Box<dyn Database>>,
    /// The URL or path as the user gave it. It may hold a password, so it must not be recorded.
    pub address: String,
    /// For a database file, the key of its copy in the data cache.
    pub copy_key: Option<String>,
    pub shape: DatabaseShape,
    pub tables: Vec<Table>,
    pub warnings: Vec<String>,
    /// How many rows one query may return.
    max_rows: u64,
    /// Whether an accepted program's changes are committed.
    pub(crate) commits: bool,
    /// The first failure of the connection itself. It is not the program's fault, so it ends the
    /// run, and no model is shown it.
    error: OnceLock<Error>,
}

impl RunDatabase {
    /// Connects to `target`, a server's URL or the path of a file, and reads its tables.
    pub async fn open(cx: &RunContext, target: &str, writes: Writes) -> Result<Self> {
        let may_write = writes != Writes::Refused;
        let address = target.to_owned();
        let mut warnings = Vec::new();
        let mut copy_key = None;
        let (mut database, target): (Box<dyn Database>, _) = match target.split_once("://") {
            Some(_) if let Some(dialect) = Dialect::of_url(target) => {
                let url = target.parse().context(Usage, "cannot read the database's URL")?;
                let time_limit = cx.config.settings.limits().timeout();
                let server = match dialect {
                    Dialect::MySql => connect_to_mysql(&url, may_write, time_limit).await?,
                    _ => connect_to_postgres(&url, may_write, time_limit).await?,
                };
                if server.is_superuser {
                    warnings.push(SUPERUSER.into());
                }
                (server.database, without_password(url))
            }
            Some((scheme, _)) => {
                return Err(Usage.error(format!("--db takes no {scheme}:// address")).or_hint(
                    "it takes postgres://…, mysql://…, or the path of an SQLite or DuckDB file",
                ));
            }
            None if target.contains("password") && !std::path::Path::new(target).exists() => {
                return Err(Usage
                    .error("--db names no file")
                    .or_hint("give PostgreSQL as postgres://USER:PASSWORD@HOST/DATABASE"));
            }
            None => {
                let path = PathBuf::from(target);
                let cache = DataCache::new(&cx.config.folders.cache);
                let whole =
                    std::path::absolute(&path).context(Usage, "--db")?.display().to_string();
                let snapshot = blocking(move || Snapshot::take(&path, &cache)).await?;
                copy_key = Some(snapshot.attachment().content);
                (Box::new(SandboxedDatabase::open(cx, snapshot, may_write).await?), whole)
            }
        };
        let tables = abacist_database::tables(&mut *database).await?;
        let shape = DatabaseShape {
            target,
            engine: database.engine().into(),
            may_write,
            tables: tables.iter().map(Table::shape).collect(),
        };
        Ok(Self {
            database: Mutex::new(database),
            address,
            copy_key,
            shape,
            tables,
            warnings,
            max_rows: cx.config.settings.max_rows,
            commits: writes == Writes::Applied,
            error: OnceLock::new(),
        })
    }

    /// Looks at the first rows of the `most` tables that the question is likeliest to need.
    pub async fn sample(&mut self, question: &str, most: usize) -> Result<()> {
        let database = &mut **self.database.get_mut();
        for index in
            by_relevance(&self.tables.iter().collect::<Vec<_>>(), question).into_iter().take(most)
        {
            abacist_database::sample(database, &mut self.tables[index]).await?;
        }
        database.roll_back().await
    }

    /// Whether a rollback would not undo this statement. The error is for the program.
    pub(crate) async fn is_irreversible(&self, sql: &str) -> Result<bool, String> {
        let verdict = self.database.lock().await.is_irreversible(sql).await;
        verdict.unwrap_or_else(|error| Err(self.note_failure(error)))
    }

    /// Keeps the connection's error for the user, and returns what the program is told.
    fn note_failure(&self, error: Error) -> String {
        self.error.get_or_init(|| error);
        "the database cannot be reached".into()
    }

    /// The failure of the connection, if it failed during a program's query.
    pub fn error(&self) -> Option<Error> {
        self.error.get().cloned()
    }
}

/// Asks the database at `address` whether a commit took place. `None` if it cannot say.
pub(crate) async fn was_committed(
    cx: &RunContext,
    address: &str,
    evidence: &CommitEvidence,
) -> Result<Option<bool>> {
    if let CommitEvidence::Postgres { transaction, server_started } = evidence {
        let url = address.parse().context(Usage, "cannot read the database's URL")?;
        return was_committed_to_postgres(
            &url,
            cx.config.settings.timeout,
            *transaction,
            server_started,
        )
        .await;
    } else if *evidence == CommitEvidence::Mysql {
        return Ok(None);
    }
    let path = PathBuf::from(address);
    let cache = DataCache::new(&cx.config.folders.cache);
    let evidence = evidence.clone();
    blocking(move || abacist_database::was_committed_to_file(&path, &evidence, &cache)).await
}

/// A database's address in the form that a record has: a URL with no password, or an absolute path.
pub fn recorded_target(given: &str) -> String {
    if given.contains("://")
        && let Ok(url) = Url::parse(given)
    {
        return without_password(url);
    }
    std::path::absolute(given).unwrap_or_default().display().to_string()
}

fn without_password(mut url: Url) -> String {
    let _ = url.set_password(None);
    let others: Vec<_> = url
        .query_pairs()
        .into_owned()
        .filter(|(key, _)| !key.to_lowercase().contains("password"))
        .collect();
    url.set_query(None);
    if !others.is_empty() {
        url.query_pairs_mut().extend_pairs(others);
    }
    url.into()
}

#[async_trait]
impl Host for RunDatabase {
    async fn call(&self, _: &str, arguments: Vec<Value>) -> Result<Json, String> {
        let [sql] = &arguments[..] else { return Err("query takes one statement".into()) };
        let query = async {
            let database = &mut *self.database.lock().await;
            if let Some(error) = self.error() {
                return Err(error);
            } else if self.commits {
                database.lock_for_writing().await?;
            }
            database.query(sql.text(), self.max_rows).await
        };
        match query.await {
            Ok(outcome) => outcome.map(|rows| with_keys(json!(rows))),
            Err(error) => Err(self.note_failure(error)),
        }
    }
}
