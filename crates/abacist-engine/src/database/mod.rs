//! A run's database, which its programs query through the host.

mod sandboxed;

use crate::Engine;
use abacist_data::{
    DataCache, Table, by_relevance,
    database::{self, Database, Postgres, Snapshot},
};
use abacist_runtime::{Host, with_keys};
use abacist_types::{Context, DatabaseShape, Error, ErrorKind::Usage, Result, Value};
use async_trait::async_trait;
use sandboxed::Sandboxed;
use serde_json::{Value as Json, json};
use std::{path::PathBuf, sync::OnceLock};
use tokio::sync::Mutex;
use url::Url;

const SUPERUSER: &str = "the database's role is a superuser, for whom even a read-only query can read the server's files and end its sessions: connect as a role that can only read";

pub(crate) struct Connected {
    pub database: Mutex<Box<dyn Database>>,
    pub shape: DatabaseShape,
    pub tables: Vec<Table>,
    pub warnings: Vec<String>,
    most_rows: u64,
    /// It is ours and not the program's, so it ends the run, and no model is shown it.
    error: OnceLock<Error>,
}

impl Connected {
    pub async fn open(engine: &Engine, target: &str, may_write: bool) -> Result<Self> {
        let mut warnings = Vec::new();
        let (mut database, target): (Box<dyn Database>, _) = match target.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                let url = target.parse().context(Usage, "cannot read the database's URL")?;
                let postgres =
                    Postgres::connect(&url, may_write, engine.settings.limits.timeout()).await?;
                warnings.extend(postgres.is_superuser.then(|| SUPERUSER.into()));
                (Box::new(postgres), without_password(url))
            }
            Some((scheme, _)) => {
                return Err(Usage
                    .error(format!("--db takes no {scheme}:// address"))
                    .or_hint("it takes postgres://…, or the path of an SQLite or DuckDB file"));
            }
            None if target.contains("password") && !std::path::Path::new(target).exists() => {
                return Err(Usage
                    .error("--db names no file")
                    .or_hint("give PostgreSQL as postgres://USER:PASSWORD@HOST/DATABASE"));
            }
            None => {
                let (path, cache) = (PathBuf::from(target), DataCache::new(&engine.cache.root));
                let whole =
                    std::path::absolute(&path).context(Usage, "--db")?.display().to_string();
                let snapshot = tokio::task::spawn_blocking(move || Snapshot::take(&path, &cache))
                    .await
                    .context(Usage, "cannot read the database")??;
                (Box::new(Sandboxed::open(engine, snapshot, may_write).await?), whole)
            }
        };
        let tables = database::tables(&mut *database).await?;
        let shape = DatabaseShape {
            target,
            engine: database.engine().into(),
            may_write,
            tables: tables.iter().map(Table::shape).collect(),
        };
        Ok(Self {
            database: Mutex::new(database),
            shape,
            tables,
            warnings,
            most_rows: engine.settings.max_rows,
            error: OnceLock::new(),
        })
    }

    /// Looks at the first rows of the `most` tables that the question is likeliest to need.
    pub async fn sample(&mut self, question: &str, most: usize) -> Result<()> {
        let database = &mut **self.database.get_mut();
        for index in
            by_relevance(&self.tables.iter().collect::<Vec<_>>(), question).into_iter().take(most)
        {
            database::sample(database, &mut self.tables[index]).await?;
        }
        database.roll_back().await
    }

    pub fn error(&self) -> Option<Error> {
        self.error.get().cloned()
    }
}

/// A database's URL or path, as a record has it.
pub fn recorded_target(given: &str) -> String {
    let whole = || std::path::absolute(given).unwrap_or_default().display().to_string();
    given.parse().ok().filter(|_| given.contains("://")).map_or_else(whole, without_password)
}

fn without_password(mut url: Url) -> String {
    let _ = url.set_password(None);
    let others: Vec<_> =
        url.query_pairs().into_owned().filter(|(key, _)| !key.contains("password")).collect();
    url.set_query(None);
    if !others.is_empty() {
        url.query_pairs_mut().extend_pairs(others);
    }
    url.into()
}

#[async_trait]
impl Host for Connected {
    async fn call(&self, _: &str, arguments: Vec<Value>) -> Result<Json, String> {
        let [sql] = &arguments[..] else { return Err("query takes one statement".into()) };
        match self.database.lock().await.query(sql.text(), self.most_rows).await {
            Ok(queried) => queried.map(|rows| with_keys(json!(rows))),
            Err(error) => {
                self.error.get_or_init(|| error);
                Err("the database cannot be reached".into())
            }
        }
    }
}
