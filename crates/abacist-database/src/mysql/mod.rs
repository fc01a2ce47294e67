//! MySQL and MariaDB, queried from the host, so that no sandbox holds their password or reaches their
//! server.

mod cells;
mod connect;
mod statement;

use crate::{
    database::{Database, Dialect, QueryOutcome, ServerConnection},
    result_set::{ResultColumn, ResultSet},
};
use abacist_types::{
    CommitEvidence, Context,
    ErrorKind::{Storage, Usage},
    Result,
};
use async_trait::async_trait;
use connect::Server;
use mysql_async::{Conn, ServerError, prelude::Queryable};
use statement::{Hazards, StatementKind, kind_of};
use std::time::{Duration, Instant};
use tokio::{runtime::Handle, time::timeout};
use url::Url;

/// How long we wait past the time limit. MySQL enforces that only for a query, and a hint lifts it.
const GRACE: Duration = Duration::from_secs(1);
const IS_PRIVILEGED: &str = "SELECT count(*) > 0 FROM information_schema.user_privileges \
    WHERE privilege_type IN ('FILE', 'SUPER') AND replace(grantee, '''', '') = current_user()";
const IS_READ_ONLY: &str = "ReadOnly: the database is read-only; --allow-write allows it";

// The server's error codes.
const SYNTAX_ERROR: u16 = 1064;
const INCOMPLETE_ROLLBACK: u16 = 1196;
const DEADLOCK: u16 = 1213;
const READ_ONLY: u16 = 1792;

struct MySql {
    server: Server,
    /// `None` after it was abandoned in the middle of a statement. The next transaction reconnects.
    connection: Option<Conn>,
    engine: String,
    is_mariadb: bool,
    may_write: bool,
    /// `None` until it is needed, and again after the schema has changed.
    hazards: Option<Hazards>,
    /// The time that all the statements of one transaction may take together.
    time_limit: Duration,
    /// The current transaction, if one is open.
    transaction: Option<Transaction>,
    /// The error that ended the transaction early. Each later statement of the program gets it too.
    aborted_by: Option<String>,
}

struct Transaction {
    time_left: Duration,
    has_written: bool,
    /// Whether a statement has run that was known to outlast a rollback.
    has_lasting_changes: bool,
}

/// Stops a statement that is left running, by its connection's id. A server goes on with one after
/// its client has gone.
struct KillOnDrop(Option<(Server, u32)>);

async fn kill((server, id): (Server, u32)) {
    if let Ok(mut connection) = server.connect().await {
        // The connection may have ended meanwhile.
        let _ = connection.query_drop(format!("KILL {id}")).await;
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some((running, runtime)) = self.0.take().zip(Handle::try_current().ok()) {
            runtime.spawn(kill(running));
        }
    }
}

/// Turns an error of the driver into ours, which says that the connection failed.
fn check_connection<T>(result: mysql_async::Result<T>) -> Result<T> {
    result.context(Storage, "the connection to MySQL failed")
}

/// Connects to the server at `url`. `time_limit` is for all the statements of one transaction.
pub async fn connect_to_mysql(
    url: &Url,
    may_write: bool,
    time_limit: Duration,
) -> Result<ServerConnection> {
    let server = Server::of(url)?;
    let mut connection = server.connect().await?;
    let about = connection.query_first(format!("SELECT version(), ({IS_PRIVILEGED})")).await;
    let (version, is_superuser): (String, bool) = check_connection(about)?.unwrap_or_default();
    let is_mariadb = version.contains("MariaDB");
    let number = version.split('-').next().unwrap_or_default();
    let database = MySql {
        server,
        connection: Some(connection),
        engine: format!("{} {number}", if is_mariadb { "MariaDB" } else { "MySQL" }),
        is_mariadb,
        may_write,
        hazards: None,
        time_limit,
        transaction: None,
        aborted_by: None,
    };
    Ok(ServerConnection { database: Box::new(database), is_superuser })
}

impl MySql {
    /// Takes the connection out of `self`, reconnecting and starting a transaction as needed.
    async fn begin(&mut self) -> Result<Conn> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.server.connect().await?,
        };
        if self.transaction.is_none() {
            // DDL ends a transaction. These settings are the session's, so they hold for the next.
            let start = if self.may_write {
                "SET autocommit = 0; START TRANSACTION"
            } else {
                "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; START TRANSACTION"
            };
            check_connection(connection.query_drop(start).await)?;
            let time_left = self.time_limit;
            self.transaction =
                Some(Transaction { time_left, has_written: false, has_lasting_changes: false });
        }
        if self.may_write && self.hazards.is_none() {
            self.hazards = Some(check_connection(Hazards::read(&mut connection).await)?);
        }
        Ok(connection)
    }

    /// Ends any open transaction with `how`, which is `COMMIT` or `ROLLBACK`.
    async fn end(&mut self, how: &'static str) -> mysql_async::Result<()> {
        self.aborted_by = None;
        match (self.transaction.take(), &mut self.connection) {
            (Some(_), Some(connection)) => connection.query_drop(how).await,
            _ => Ok(()),
        }
    }

    /// The kind of `sql`, or the program's error if it may not run.
    fn admit(&self, sql: &str) -> Result<StatementKind, String> {
        match (&self.aborted_by, kind_of(sql)?) {
            (Some(why), _) => Err(why.clone()),
            (None, StatementKind::Definition) if !self.may_write => Err(IS_READ_ONLY.into()),
            (None, kind) => Ok(kind),
        }
    }

    /// The statement that sets the server's limit on the time of each later one.
    fn limit_statement(&self, time: Option<Duration>) -> String {
        let millis = time.map_or(0, |time| time.as_millis() + 1);
        if self.is_mariadb {
            format!("SET max_statement_time = {}", millis as f64 / 1000.0)
        } else {
            format!("SET max_execution_time = {millis}")
        }
    }

    fn timeout_message(&self) -> String {
        format!("Timeout: the queries ran past their time limit of {:?}", self.time_limit)
    }

    /// Notes what a statement that has run may have changed.
    fn note_effects(&mut self, sql: &str, kind: StatementKind, has_changed_rows: bool) {
        let (Some(transaction), Some(hazards)) = (&mut self.transaction, &self.hazards) else {
            return;
        };
        transaction.has_lasting_changes |= hazards.is_irreversible(sql, kind);
        transaction.has_written |= hazards.calls_a_routine(sql);
        match kind {
            StatementKind::Read => {}
            StatementKind::Change => transaction.has_written |= has_changed_rows,
            StatementKind::Definition => self.hazards = None,
        }
    }
}

/// Runs one statement, and also returns how many rows it may have changed. An inner `Err` means that
/// the result passed a limit, which leaves the connection in the middle of a reply.
async fn run(
    connection: &mut Conn,
    sql: &str,
    most_rows: u64,
) -> mysql_async::Result<(QueryOutcome, u64)> {
    // A prepared statement is a single one, so that no `COMMIT` can follow a semicolon.
    let statement = connection.prep(sql).await?;
    if statement.num_params() > 0 {
        connection.close(statement).await?;
        let message = "a statement cannot have parameters here: write in their values".into();
        return Err(ServerError { code: SYNTAX_ERROR, message, state: String::new() }.into());
    }
    let mut reply = connection.exec_iter(&statement, ()).await?;
    let columns = reply.columns().unwrap_or_default();
    let described = columns.iter().map(|column| ResultColumn {
        name: column.name_str().into(),
        kind: cells::cell_type(column),
    });
    let mut result = ResultSet { columns: described.collect(), ..ResultSet::default() };
    let (changed, mut bytes) = (reply.affected_rows(), 0);
    while let Some(row) = reply.next().await? {
        let cells = row.unwrap().into_iter().zip(&*columns);
        let cells = cells.map(|(value, column)| cells::cell(value, column)).collect();
        if let Err(limit) = result.push_within_limits(cells, most_rows, &mut bytes) {
            return Ok((Err(limit), changed));
        }
    }
    reply.drop_result().await?;
    connection.close(statement).await?;
    if columns.is_empty() {
        return Ok((Ok(None), changed));
    }
    // With `RETURNING`, the rows that come back are those that were changed.
    let returned = result.rows.len() as u64;
    Ok((Ok(Some(result)), if abacist_data::has_word(sql, "returning") { returned } else { 0 }))
}

/// The server's error as the program gets it: `Name: message`.
fn explain(ServerError { code, message, .. }: &ServerError) -> String {
    match *code {
        READ_ONLY => IS_READ_ONLY.into(),
        SYNTAX_ERROR => match message.split_once(" to use near ") {
            Some((_, place)) => format!("SyntaxError: syntax error near {place}"),
            None => format!("SyntaxError: {message}"),
        },
        _ => format!("DatabaseError: {message}"),
    }
}

#[async_trait]
impl Database for MySql {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn engine(&self) -> &str {
        &self.engine
    }

    async fn is_irreversible(&mut self, sql: &str) -> Result<Result<bool, String>> {
        let (true, Ok(kind)) = (self.may_write, self.admit(sql)) else { return Ok(Ok(false)) };
        let mut connection = self.begin().await?;
        let mut verdict =
            Ok(self.hazards.as_ref().is_some_and(|own| own.is_irreversible(sql, kind)));
        // A statement that does not even parse has no effect, and a model can still mend it.
        if verdict == Ok(true) {
            match connection.prep(sql).await {
                Ok(statement) => check_connection(connection.close(statement).await)?,
                Err(mysql_async::Error::Server(error)) => verdict = Err(explain(&error)),
                Err(error) => return check_connection(Err(error)),
            }
        }
        self.connection = Some(connection);
        Ok(verdict)
    }

    async fn query(&mut self, sql: &str, most_rows: u64) -> Result<QueryOutcome> {
        let kind = match self.admit(sql) {
            Ok(kind) => kind,
            Err(why) => return Ok(Err(why)),
        };
        // The connection is put back only when it is idle, so a call that is cancelled closes it.
        let mut connection = self.begin().await?;
        self.aborted_by = Some(self.timeout_message());
        let left = self.transaction.as_ref().map_or(Duration::ZERO, |own| own.time_left);
        check_connection(connection.query_drop(self.limit_statement(Some(left))).await)?;
        let mut guard = KillOnDrop(Some((self.server.clone(), connection.id())));
        let started = Instant::now();
        let outcome = timeout(left + GRACE, run(&mut connection, sql, most_rows)).await;
        // An interrupted `SLEEP` or `BENCHMARK` gives a value and no error, so the clock decides.
        let time_left = left.checked_sub(started.elapsed());
        let ended = match (outcome, time_left) {
            (Err(_), _) | (_, None) => Err(self.timeout_message()),
            (Ok(Ok((Err(limit), _))), _) => Err(limit),
            (Ok(Ok(ended)), _) => Ok(ended),
            // The server has rolled back the whole transaction, and not only this statement.
            (Ok(Err(mysql_async::Error::Server(error))), _) if error.code == DEADLOCK => {
                Err(explain(&error))
            }
            (Ok(Err(mysql_async::Error::Server(error))), _) => Ok((Err(explain(&error)), 0)),
            (Ok(Err(error)), _) => return check_connection(Err(error)),
        };
        let (outcome, changed) = match (ended, guard.0.take()) {
            (Ok(ended), _) => ended,
            (Err(why), running) => {
                if let Some(running) = running {
                    kill(running).await;
                }
                return Ok(Err(self.aborted_by.insert(why).clone()));
            }
        };
        if let Some(transaction) = &mut self.transaction {
            transaction.time_left = time_left.unwrap_or_default();
        }
        // The limit must not cut short a rollback or a commit.
        check_connection(connection.query_drop(self.limit_statement(None)).await)?;
        self.note_effects(sql, kind, changed > 0);
        (self.connection, self.aborted_by) = (Some(connection), None);
        Ok(outcome)
    }

    async fn has_written(&mut self) -> Result<bool> {
        match &self.aborted_by {
            Some(why) if self.may_write => {
                Err(Usage.error(format!("the transaction was rolled back, after {why}")))
            }
            _ => Ok(self.transaction.as_ref().is_some_and(|own| own.has_written)),
        }
    }

    async fn roll_back(&mut self) -> Result<()> {
        let must_be_whole = self.transaction.as_ref().is_some_and(|own| !own.has_lasting_changes);
        check_connection(self.end("ROLLBACK").await)?;
        let Some(connection) = &mut self.connection else { return Ok(()) };
        if !must_be_whole || connection.get_warnings() == 0 {
            return Ok(());
        }
        let warnings: Vec<(String, u16, String)> =
            check_connection(connection.query("SHOW WARNINGS").await)?;
        if warnings.iter().any(|&(_, code, _)| code == INCOMPLETE_ROLLBACK) {
            return Err(Usage
                .error("the program changed a table that has no transactions, and that could not be rolled back")
                .or_hint("a trigger or a table that this user cannot see is the cause: look at the database"));
        }
        Ok(())
    }

    async fn prepare_commit(&mut self) -> Result<CommitEvidence> {
        Ok(CommitEvidence::Mysql)
    }

    async fn commit(&mut self) -> Result<()> {
        check_connection(self.end("COMMIT").await)
    }
}
