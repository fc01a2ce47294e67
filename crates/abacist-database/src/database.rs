//! The interface that every database engine implements.

use crate::result_set::ResultSet;
use abacist_types::{CommitEvidence, Result};
use async_trait::async_trait;

/// The kind of database, and so the SQL that it takes.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Dialect {
    #[strum(serialize = "PostgreSQL")]
    Postgres,
    #[strum(serialize = "SQLite")]
    Sqlite,
    #[strum(serialize = "DuckDB")]
    DuckDb,
    /// MariaDB's too.
    #[strum(serialize = "MySQL")]
    MySql,
}

impl Dialect {
    /// The dialect of the server that a URL names, by its scheme.
    pub fn of_url(text: &str) -> Option<Self> {
        match text.split_once("://")?.0 {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::MySql),
            _ => None,
        }
    }

    /// A column's name in quotes.
    pub fn quoted(self, name: &str) -> String {
        let mark = if self == Self::MySql { "`" } else { "\"" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    /// A table's name, from the catalog, as a query writes it. Only MySQL's come with no quotes.
    pub fn table_reference(self, name: &str) -> String {
        if self == Self::MySql { self.quoted(name) } else { name.into() }
    }
}

/// What came of one statement: its rows, if it returns any, or else the error for the program, as
/// `Name: message`.
pub type QueryOutcome = Result<Option<ResultSet>, String>;

/// A database that programs query. One program's statements are one transaction, which
/// [`roll_back`](Self::roll_back) or [`commit`](Self::commit) ends. An `Err` from any method means
/// that the database cannot be used, and is not the program's fault.
#[async_trait]
pub trait Database: Send {
    fn dialect(&self) -> Dialect;

    /// The engine's name and version, such as `PostgreSQL 16.2`.
    fn engine(&self) -> &str;

    /// Is called before each statement of a program whose changes are to be committed. An engine
    /// with one writer at a time takes its lock here, and holds it until the transaction ends.
    async fn lock_for_writing(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether this statement could change something that a rollback would not undo. The inner
    /// `Err` is for the program, as in a [`QueryOutcome`].
    async fn is_irreversible(&mut self, _sql: &str) -> Result<Result<bool, String>> {
        Ok(Ok(false))
    }

    /// Runs one statement. A result of more than `most_rows` rows is an error for the program.
    async fn query(&mut self, sql: &str, most_rows: u64) -> Result<QueryOutcome>;

    /// Whether the current transaction has changed anything.
    async fn has_written(&mut self) -> Result<bool>;

    async fn roll_back(&mut self) -> Result<()>;

    /// Does every part of the commit that can still be rolled back, for a transaction that has
    /// written. The evidence lets a later command find out whether the commit took place.
    async fn prepare_commit(&mut self) -> Result<CommitEvidence>;

    /// Commits the prepared transaction. After an error, the evidence from
    /// [`prepare_commit`](Self::prepare_commit) tells whether it was committed all the same.
    async fn commit(&mut self) -> Result<()>;
}

/// An open connection to a PostgreSQL or MySQL server.
pub struct ServerConnection {
    pub database: Box<dyn Database>,
    /// Whether the role is a superuser, who can read the server's files even in a read-only query.
    pub is_superuser: bool,
}
