//! What the servers on one PostgreSQL database share, beside the record: limits, locks, and the
//! list of the files that the queue's broker keeps.

mod claims;

pub use claims::Claim;

use abacist_postgres::Relay;
use abacist_types::{Context, ErrorKind::Storage, Result};
use claims::Claims;
use sqlx::{PgPool, query_as, query_scalar};
use std::{sync::Arc, time::Duration};

const FAILING: &str = "cannot use the store";

pub struct Fronts {
    pool: PgPool,
    claims: Claims,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SharedFile {
    /// Within the home folder.
    pub path: String,
    /// Its content's name at the broker.
    pub object: String,
    pub bytes: i64,
    /// In Unix nanoseconds.
    pub modified: i64,
}

impl Fronts {
    pub(crate) fn on(pool: PgPool, relay: Arc<Relay>) -> Self {
        Self { claims: Claims::start(relay), pool }
    }

    /// One of the `most` that there are of this name, if any is free. It ends with its process.
    pub async fn claim(&self, name: &str, most: u32) -> Result<Option<Claim>> {
        self.claims.take(name, most).await.context(Storage, FAILING)
    }

    /// Counts one more of the owner's requests, or says how long until one may come.
    pub async fn pace(&self, owner: &str, per_minute: u32) -> Result<Option<Duration>> {
        let wait =
            query_scalar("SELECT pace($1, $2)").bind(owner).bind(60. / f64::from(per_minute));
        let wait: f64 = wait.fetch_one(&self.pool).await.context(Storage, FAILING)?;
        Ok((wait > 0.).then(|| Duration::from_secs_f64(wait)))
    }

    /// Those whose paths start with `prefix`.
    pub async fn files(&self, prefix: &str) -> Result<Vec<SharedFile>> {
        let rows = query_as("SELECT * FROM files WHERE path BETWEEN $1 AND $2");
        let rows = rows.bind(prefix).bind(format!("{prefix}{}", char::MAX));
        let rows = rows.fetch_all(&self.pool).await.context(Storage, FAILING)?;
        let read = |(path, object, bytes, modified)| SharedFile { path, object, bytes, modified };
        Ok(rows.into_iter().map(read).collect())
    }

    /// Returns the object that the path had before, if it had one.
    pub async fn add_file(&self, file: &SharedFile) -> Result<Option<String>> {
        let upsert = query_scalar(
            "INSERT INTO files VALUES ($1, $2, $3, $4) \
             ON CONFLICT (path) DO UPDATE SET object = $2, bytes = $3, modified = $4 \
             RETURNING (SELECT object FROM files WHERE path = $1)",
        );
        let upsert = upsert.bind(&file.path).bind(&file.object).bind(file.bytes);
        upsert.bind(file.modified).fetch_one(&self.pool).await.context(Storage, FAILING)
    }

    /// Removes the file at `path`, or all that are under it. Returns their objects.
    pub async fn remove_files(&self, path: &str) -> Result<Vec<String>> {
        let delete = query_scalar(
            "DELETE FROM files WHERE path = $1 OR path > $1 || '/' AND path < $1 || '0' RETURNING object",
        );
        delete.bind(path).fetch_all(&self.pool).await.context(Storage, FAILING)
    }
}
