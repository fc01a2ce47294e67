//! Takes the place of `postgres/` in a build without the `postgres` feature, so that callers need
//! no `#[cfg]`. Every function fails with an error that names the feature.

use crate::database::ServerConnection;
use abacist_types::{Error, ErrorKind::Usage, Result};
use std::time::Duration;
use url::Url;

/// Always fails: this build has no PostgreSQL driver.
pub async fn connect_to_postgres(
    _url: &Url,
    _may_write: bool,
    _time_limit: Duration,
) -> Result<ServerConnection> {
    Err(missing_feature())
}

/// Always fails: this build has no PostgreSQL driver.
pub async fn was_committed_to_postgres(
    _url: &Url,
    _time_limit: Duration,
    _transaction: i64,
    _server_started: &str,
) -> Result<Option<bool>> {
    Err(missing_feature())
}

fn missing_feature() -> Error {
    Usage
        .error("this build of abacist cannot query PostgreSQL: it lacks the cargo feature \"postgres\"")
        .or_hint("build abacist with that feature, which is on by default")
}
