//! Live databases.

mod catalog;
mod file;
mod postgres;
mod result_set;
mod time_zone;

pub use catalog::{sample, tables};
pub use file::Snapshot;
pub use postgres::Postgres;
pub use result_set::ResultSet;

use abacist_types::Result;
use async_trait::async_trait;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Dialect {
    #[strum(serialize = "PostgreSQL")]
    Postgres,
    #[strum(serialize = "SQLite")]
    Sqlite,
    #[strum(serialize = "DuckDB")]
    DuckDb,
}

/// A statement's table, if it has one. Else why it failed, as `Name: message`, for the program.
pub type Queried = Result<Option<ResultSet>, String>;

/// One program's statements are one transaction, which [`roll_back`](Self::roll_back) or
/// [`commit`](Self::commit) ends. An `Err` means that the database cannot be used.
#[async_trait]
pub trait Database: Send {
    fn dialect(&self) -> Dialect;

    /// The dialect with its version.
    fn engine(&self) -> &str;

    /// More rows than `most_rows` are an error.
    async fn query(&mut self, sql: &str, most_rows: u64) -> Result<Queried>;

    async fn has_written(&mut self) -> Result<bool>;

    async fn roll_back(&mut self) -> Result<()>;

    /// After an error of kind `Usage`, nothing was written. After any other, that is not known.
    async fn commit(&mut self) -> Result<()>;
}
