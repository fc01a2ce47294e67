//! Takes the place of `mysql/` in a build without the `mysql` feature, so that callers need no
//! `#[cfg]`.

use crate::database::ServerConnection;
use abacist_types::{ErrorKind::Usage, Result};
use std::time::Duration;
use url::Url;

/// Always fails: this build has no MySQL driver.
pub async fn connect_to_mysql(
    _url: &Url,
    _may_write: bool,
    _time_limit: Duration,
) -> Result<ServerConnection> {
    Err(Usage
        .error("this build of abacist cannot query MySQL: it lacks the cargo feature \"mysql\"")
        .or_hint("build abacist with that feature, which is on by default"))
}
