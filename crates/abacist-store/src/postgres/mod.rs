//! The store in PostgreSQL.

mod cluster_state;
mod locks;
#[path = "../sql/mod.rs"]
#[expect(clippy::duplicate_mod, reason = "it is compiled for each engine")]
mod sql;

use crate::{cluster_state::ClusterState, migrate::migrate, store::Store};
use abacist_postgres::PostgresRelay;
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result,
};
use cluster_state::PostgresClusterState;
use futures::future::BoxFuture;
use sql::SqlStore;
use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool, Postgres as Db, pool::PoolConnection,
    postgres::PgPoolOptions,
};
use std::{sync::Arc, time::Duration};
use url::Url;

/// The migrations, which make the same tables as SQLite's do. Their number is the format version.
const MIGRATIONS: &[(&str, &str)] = &[
    ("store", include_str!("../../migrations/postgres/0001_store.sql")),
    ("glossary", include_str!("../../migrations/postgres/0002_glossary.sql")),
    ("titles and search", include_str!("../../migrations/postgres/0003_titles_and_search.sql")),
];
/// The pool's size. A front has one more connection, for its locks, and `docs/deployment.md` counts
/// on 9 in all.
const MOST_CONNECTIONS: u32 = 8;
/// Long enough to wait out a restart of the server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that has been idle for less than this is used without a ping, which would cost a
/// round trip.
const IDLE_TIME_BEFORE_PING: Duration = Duration::from_millis(250);

/// What the shared SQL in `sql/` needs of PostgreSQL. SQLite's `Backend` has the same members, and
/// documents them.
struct Backend {
    /// The store's URL without its user and password, for errors.
    name: String,
    pool: PgPool,
    /// The pool connects through this relay, which must live as long as the pool.
    _relay: Arc<PostgresRelay>,
}

type SharedStore = (Arc<dyn Store>, Arc<dyn ClusterState>);

/// Opens the store in the PostgreSQL database at `url`, which must exist. Its tables are created or
/// migrated as needed. Also returns the state that all servers on that database share.
pub fn open_postgres(url: &Url) -> BoxFuture<'_, Result<SharedStore>> {
    Box::pin(open_unboxed(url))
}

async fn open_unboxed(url: &Url) -> Result<SharedStore> {
    let relay = Arc::new(PostgresRelay::start(url).context(Usage, "cannot read the store's URL")?);
    let options = relay.options();
    let name = format!("postgres://{}/{}", relay.address(), relay.database());
    let context = format!("cannot open the store {name}");
    // The first connection is made directly: a pool would keep retrying, and then report only a
    // timeout.
    let first = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let mut first = first.context(Storage, &context)?.context(Storage, &context)?;
    migrate(&mut first, MIGRATIONS, &context).await?;
    first.close().await.context(Storage, &context)?;
    let pool = PgPoolOptions::new()
        .max_connections(MOST_CONNECTIONS)
        .acquire_timeout(CONNECT_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(|connection, metadata| {
            Box::pin(async move {
                if metadata.idle_for > IDLE_TIME_BEFORE_PING {
                    connection.ping().await?;
                }
                Ok(true)
            })
        });
    let pool = pool.connect_lazy_with(options);
    let store = SqlStore::new(Backend { name, pool: pool.clone(), _relay: relay.clone() }).await?;
    Ok((Arc::new(store), Arc::new(PostgresClusterState::new(pool, relay))))
}

impl Backend {
    const SYNC_ON_AND_OFF: [&str; 2] = ["SET synchronous_commit = on", "RESET synchronous_commit"];
    const BEGIN_A_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
    const BEGIN_AN_IMPORT: [&str; 2] = ["BEGIN", "LOCK runs, chain, turns IN EXCLUSIVE MODE"];
    /// Imported turns keep their ids, since runs refer to them, so the sequence must move past
    /// those.
    const END_AN_IMPORT: &str =
        "SELECT setval(pg_get_serial_sequence('turns', 'id'), max(id)) FROM turns; COMMIT";
    const SKIP_LOCKED: &str = "FOR UPDATE SKIP LOCKED";
    const LINKS_IN_TRIGGER: bool = true;
    const RETRIES: u32 = MOST_CONNECTIONS + 1;

    async fn connection(&self, _is_for_a_long_read: bool) -> sqlx::Result<PoolConnection<Db>> {
        self.pool.acquire().await
    }

    /// Opens a connection outside the pool.
    async fn connect(&self) -> sqlx::Result<PgConnection> {
        self.pool.connect_options().connect().await
    }
}

/// The server manages its own disk, and its errors say when that is full, so these do nothing.
impl Backend {
    fn require_room(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    fn probe_the_disk(&self) -> Result<()> {
        Ok(())
    }

    fn as_full_disk(
        &self,
        _error: &(dyn std::error::Error + 'static),
    ) -> Option<abacist_types::Error> {
        None
    }

    async fn truncate_wal(&self) {}

    async fn make_room_to_delete(&self) -> sqlx::Result<()> {
        Ok(())
    }

    async fn compact(&self, _is_disk_full: bool) -> sqlx::Result<()> {
        Ok(())
    }
}
