//! Live databases that a program can query: PostgreSQL, MySQL, and copies of SQLite and DuckDB files.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod catalog;
mod database;
mod duckdb_commit;
#[cfg_attr(not(feature = "mysql"), path = "mysql_disabled.rs")]
mod mysql;
#[cfg_attr(not(feature = "postgres"), path = "postgres_disabled.rs")]
mod postgres;
mod result_set;
mod snapshot;
mod sqlite_commit;
mod sqlite_file;

pub use catalog::{sample, tables};
pub use database::{Database, Dialect, QueryOutcome, ServerConnection};
pub use duckdb_commit::DuckDbReplacement;
pub use mysql::connect_to_mysql;
pub use postgres::{connect_to_postgres, was_committed_to_postgres};
pub use result_set::ResultSet;
pub use snapshot::Snapshot;
pub use sqlite_commit::SqliteTransaction;

use abacist_data::DataCache;
use abacist_types::{CommitEvidence, Result};
use std::path::Path;

/// Whether the commit that `evidence` describes took place in this SQLite or DuckDB file. `None` if
/// the file no longer shows that.
pub fn was_committed_to_file(
    path: &Path,
    evidence: &CommitEvidence,
    cache: &DataCache,
) -> Result<Option<bool>> {
    match evidence {
        CommitEvidence::Sqlite { schema_version, blocks } => {
            sqlite_commit::was_committed(path, *schema_version, blocks, cache)
        }
        CommitEvidence::Duckdb { before, after } => {
            duckdb_commit::was_committed(path, before, after)
        }
        CommitEvidence::Postgres { .. } | CommitEvidence::Mysql => Ok(None),
    }
}
