//! PostgreSQL, queried from the host, so that no sandbox holds its password or reaches its server.

mod time_zone;

use crate::{
    database::{Database, Dialect, QueryOutcome, ServerConnection},
    result_set::{CellType, ResultColumn, ResultSet},
};
use abacist_postgres::PostgresRelay;
use abacist_types::{
    CommitEvidence, Context,
    ErrorKind::{Storage, Usage},
    Result,
};
use async_trait::async_trait;
use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use regex_lite::Regex;
use serde_json::Value as Json;
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Executor, PgConnection, Row, SqlSafeStr, Statement,
    TypeInfo, query, query_as, query_scalar, raw_sql,
};
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long we wait past the time limit, for a server that does not enforce `statement_timeout`.
const GRACE: Duration = Duration::from_secs(2);
/// Matches the DDL statements that a program with write access may run. `PREPARE` does not take
/// them, and none of them can end a transaction.
const DDL_PATTERN: &str = r"(?i)^(?:\s|--[^\n\r]*[\n\r])*(?:alter|comment|create|drop|truncate)\s";

/// An SQL expression for when the server started. It tells whether a transaction id is from the
/// server's current run.
const SERVER_STARTED: &str = "extract(epoch FROM pg_postmaster_start_time())::bigint::text";
/// How long a server may take to end the transaction of a client that has gone.
const ORPHAN_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

struct Postgres {
    relay: PostgresRelay,
    /// `None` after it was abandoned in the middle of a statement. The next transaction reconnects.
    connection: Option<PgConnection>,
    engine: String,
    /// The zone in which the database shows its timestamps.
    time_zone: String,
    may_write: bool,
    /// The time that all the statements of one transaction may take together.
    time_limit: Duration,
    /// What is left of `time_limit`. `None` outside a transaction.
    time_left: Option<Duration>,
    /// The error of a limit that aborted the transaction. Each later statement of the program gets
    /// it too.
    aborted_by: Option<String>,
}

/// Awaits a step that opens a connection, with a timeout and an error that names the server. The
/// step is boxed, or the compiler could not prove that its callers are `Send`.
async fn await_connection<T>(
    relay: &PostgresRelay,
    step: BoxFuture<'_, sqlx::Result<T>>,
) -> Result<T> {
    let context = format!("cannot connect to PostgreSQL at {}", relay.address());
    let late = |_| Usage.error(format!("{context}: it gave no answer in {CONNECT_TIMEOUT:?}"));
    timeout(CONNECT_TIMEOUT, step).await.map_err(late)?.context(Usage, &context)
}

async fn connect_through(relay: &PostgresRelay) -> Result<PgConnection> {
    await_connection(relay, relay.options().statement_cache_capacity(0).connect().boxed()).await
}

/// Turns an error of the driver into ours, which says that the connection failed.
fn check_connection<T>(result: sqlx::Result<T>) -> Result<T> {
    result.context(Storage, "the connection to PostgreSQL failed")
}

/// Connects to the server at `url`. `time_limit` is for all the statements of one transaction.
pub async fn connect_to_postgres(
    url: &Url,
    may_write: bool,
    time_limit: Duration,
) -> Result<ServerConnection> {
    let (postgres, is_superuser) = Postgres::connect(url, may_write, time_limit).await?;
    Ok(ServerConnection { database: Box::new(postgres), is_superuser })
}

/// Asks the server at `url` whether the transaction that a [`CommitEvidence::Postgres`] describes
/// was committed. `None` if the server cannot say.
pub async fn was_committed_to_postgres(
    url: &Url,
    time_limit: Duration,
    transaction: i64,
    server_started: &str,
) -> Result<Option<bool>> {
    let (postgres, _) = Postgres::connect(url, false, time_limit).await?;
    postgres.was_committed(transaction, server_started).await
}

impl Postgres {
    /// Returns the connection, and whether its role is a superuser.
    async fn connect(url: &Url, may_write: bool, time_limit: Duration) -> Result<(Self, bool)> {
        let relay = PostgresRelay::start(url).context(Usage, "cannot read the database's URL")?;
        let time_zone = await_connection(&relay, time_zone::session_default(url).boxed()).await?;
        let mut connection = connect_through(&relay).await?;
        let about = query_as(
            "SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('is_superuser') = 'on'",
        );
        let (version, is_superuser): (String, bool) =
            check_connection(about.fetch_one(&mut connection).await)?;
        let engine = format!("{} {version}", Dialect::Postgres);
        let postgres = Self {
            relay,
            connection: Some(connection),
            engine,
            time_zone,
            may_write,
            time_limit,
            time_left: None,
            aborted_by: None,
        };
        Ok((postgres, is_superuser))
    }

    /// Whether an earlier connection's transaction was committed. `None` if the server cannot say.
    async fn was_committed(
        mut self,
        transaction: i64,
        server_started: &str,
    ) -> Result<Option<bool>> {
        let (mut connection, first_asked_at) = (self.begin().await?, Instant::now());
        while first_asked_at.elapsed() < ORPHAN_TRANSACTION_TIMEOUT {
            let statement =
                query_as(AssertSqlSafe(format!("SELECT txid_status($1), {SERVER_STARTED}")));
            let statement =
                statement.bind(transaction).persistent(false).fetch_one(&mut connection);
            let (status, started): (Option<String>, String) = check_connection(statement.await)?;
            match status.as_deref() {
                Some("in progress") => sleep(Duration::from_millis(50)).await,
                Some("aborted") => return Ok(Some(false)),
                // After a restart, the server may have given this id to another transaction, so its
                // answer then proves nothing.
                Some("committed") if started == server_started => return Ok(Some(true)),
                _ => break,
            }
        }
        Ok(None)
    }

    /// Takes the connection out of `self`, reconnecting and starting a transaction as needed.
    async fn begin(&mut self) -> Result<PgConnection> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => connect_through(&self.relay).await?,
        };
        if self.time_left.is_none() {
            // After its first query, a transaction cannot be made writable.
            let start = if self.may_write {
                "BEGIN"
            } else {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1"
            };
            check_connection(raw_sql(start).execute(&mut connection).await)?;
            let set = query(
                "SELECT set_config('TimeZone', $1, true), set_config('bytea_output', 'hex', true)",
            );
            check_connection(
                set.bind(&self.time_zone).persistent(false).execute(&mut connection).await,
            )?;
            self.time_left = Some(self.time_limit);
        }
        Ok(connection)
    }

    /// Ends any open transaction with `how`, which is `COMMIT` or `ROLLBACK`.
    async fn end(&mut self, how: &'static str) -> sqlx::Result<()> {
        self.aborted_by = None;
        match (self.time_left.take(), &mut self.connection) {
            (Some(_), Some(connection)) => raw_sql(how).execute(connection).await.map(drop),
            _ => Ok(()),
        }
    }

    /// Runs one statement. An inner `Err` means that the result passed a limit, which leaves the
    /// connection in the middle of a reply.
    async fn run(
        &self,
        connection: &mut PgConnection,
        sql: &str,
        most_rows: u64,
    ) -> sqlx::Result<QueryOutcome> {
        if self.may_write && Regex::new(DDL_PATTERN).is_ok_and(|start| start.is_match(sql)) {
            return query(AssertSqlSafe(sql))
                .persistent(false)
                .execute(connection)
                .await
                .map(|_| Ok(None));
        }
        // The extended protocol takes a single statement, and `PREPARE` only one that reads or
        // changes rows. So the program cannot end the transaction.
        query(AssertSqlSafe(format!("PREPARE program AS {sql}")))
            .persistent(false)
            .execute(&mut *connection)
            .await?;
        let described = connection.prepare("EXECUTE program".into_sql_str()).await?;
        let columns: Vec<_> = (described.columns().iter())
            .map(|column| ResultColumn {
                name: column.name().into(),
                kind: cell_type(column.type_info().name()),
            })
            .collect();
        // As a simple query, it is answered in text format, which every type has.
        let mut stream = raw_sql("EXECUTE program").fetch(connection);
        let (mut result, mut bytes) = (ResultSet { columns, ..ResultSet::default() }, 0);
        while let Some(row) = stream.try_next().await? {
            let mut cells = Vec::new();
            for (index, column) in result.columns.iter().enumerate() {
                let text: Option<&str> = row.try_get_unchecked(index)?;
                cells.push(text.map_or(Json::Null, |text| cell(text, column.kind)));
            }
            if let Err(limit) = result.push_within_limits(cells, most_rows, &mut bytes) {
                return Ok(Err(limit));
            }
        }
        Ok(Ok(if result.columns.is_empty() { None } else { Some(result) }))
    }

    /// The server's error as the program gets it: `Name: message`.
    fn explain(&self, error: &dyn sqlx::error::DatabaseError, sql: &str) -> String {
        let hint = error
            .try_downcast_ref::<sqlx::postgres::PgDatabaseError>()
            .and_then(|error| error.hint());
        let message = format!(
            "{}{}",
            error.message(),
            hint.map_or(String::new(), |hint| format!(". {hint}"))
        );
        let is_another_kind = sql.split_whitespace().next().is_some_and(|first| {
            message.ends_with(&format!("\"{}\"", first.trim_end_matches(';')))
        });
        match &*error.code().unwrap_or_default() {
            "57014" => self.timeout_message(),
            "25006" => format!("ReadOnly: {message}; --allow-write allows it"),
            "42601" if is_another_kind => format!(
                "SyntaxError: {message}: only a statement that {} can run",
                if self.may_write {
                    "reads rows, changes them or defines a table"
                } else {
                    "reads rows"
                }
            ),
            "42601" => format!("SyntaxError: {message}"),
            _ => format!("DatabaseError: {message}"),
        }
    }

    fn timeout_message(&self) -> String {
        format!("Timeout: the queries ran past their time limit of {:?}", self.time_limit)
    }
}

#[async_trait]
impl Database for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn engine(&self) -> &str {
        &self.engine
    }

    async fn query(&mut self, sql: &str, most_rows: u64) -> Result<QueryOutcome> {
        if let Some(why) = &self.aborted_by {
            return Ok(Err(why.clone()));
        }
        // The connection is put back only when it is idle, so a call that is cancelled closes it.
        let mut connection = self.begin().await?;
        self.aborted_by = Some(self.timeout_message());
        let (left, started) = (self.time_left.unwrap_or_default(), Instant::now());
        // With a savepoint, a program can catch an error and go on.
        let start = format!(
            "DEALLOCATE ALL; SET LOCAL statement_timeout = {}; SAVEPOINT statement",
            left.as_millis().max(1)
        );
        check_connection(raw_sql(AssertSqlSafe(start)).execute(&mut connection).await)?;
        let outcome = timeout(left + GRACE, self.run(&mut connection, sql, most_rows)).await;
        self.time_left = Some(left.saturating_sub(started.elapsed()));
        let (query_outcome, end) = match outcome.unwrap_or_else(|_| Ok(Err(self.timeout_message())))
        {
            Ok(Ok(table)) => (Ok(table), "RELEASE statement"),
            Ok(Err(limit)) => return Ok(Err(self.aborted_by.insert(limit).clone())),
            Err(sqlx::Error::Database(error)) => {
                (Err(self.explain(&*error, sql)), "ROLLBACK TO statement")
            }
            Err(error) => return check_connection(Err(error)),
        };
        check_connection(raw_sql(end).execute(&mut connection).await)?;
        (self.connection, self.aborted_by) = (Some(connection), None);
        Ok(query_outcome)
    }

    async fn has_written(&mut self) -> Result<bool> {
        match (&self.aborted_by, &mut self.connection) {
            (Some(why), _) if self.may_write => {
                Err(Usage.error(format!("the transaction was rolled back, after {why}")))
            }
            (_, Some(connection)) if self.may_write && self.time_left.is_some() => {
                let statement =
                    query_scalar("SELECT txid_current_if_assigned() IS NOT NULL").persistent(false);
                check_connection(statement.fetch_one(connection).await)
            }
            _ => Ok(false),
        }
    }

    async fn roll_back(&mut self) -> Result<()> {
        check_connection(self.end("ROLLBACK").await)
    }

    async fn prepare_commit(&mut self) -> Result<CommitEvidence> {
        let connection = self.connection.as_mut().ok_or(sqlx::Error::PoolClosed);
        let statement = query_as(AssertSqlSafe(format!("SELECT txid_current(), {SERVER_STARTED}")));
        let (transaction, server_started) = check_connection(
            statement.persistent(false).fetch_one(check_connection(connection)?).await,
        )?;
        Ok(CommitEvidence::Postgres { transaction, server_started })
    }

    async fn commit(&mut self) -> Result<()> {
        match self.end("COMMIT").await {
            Err(sqlx::Error::Database(error)) => {
                Err(Usage.error(format!("PostgreSQL refused to commit: {}", error.message())))
            }
            outcome => check_connection(outcome),
        }
    }
}

fn cell_type(name: &str) -> CellType {
    match name {
        "INT2" | "INT4" | "INT8" | "OID" => CellType::Integer,
        "FLOAT4" | "FLOAT8" => CellType::Number,
        "NUMERIC" => CellType::Decimal,
        "BOOL" => CellType::Boolean,
        "DATE" | "TIMESTAMP" | "TIMESTAMPTZ" => CellType::Date,
        "TIME" => CellType::Time,
        "INTERVAL" => CellType::Duration,
        "BYTEA" => CellType::Bytes,
        _ => CellType::Text,
    }
}

/// Converts a cell from PostgreSQL's text format to the form that [`CellType`] describes.
fn cell(text: &str, kind: CellType) -> Json {
    match kind {
        CellType::Boolean => (text == "t").into(),
        CellType::Date => {
            let has_a_short_offset =
                text.len() > 19 && text[..text.len() - 2].ends_with(['+', '-']);
            let iso = if text.ends_with(" BC") { text.into() } else { text.replacen(' ', "T", 1) };
            (iso + if has_a_short_offset { ":00" } else { "" }).into()
        }
        _ => text.into(),
    }
}
