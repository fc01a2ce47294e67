//! Where the writes that a run has staged are kept, and the lock under which they are made.

use crate::{context::RunContext, replies::ReplyStore};
use abacist_config::Folders;
use abacist_staging::{Changes, WriteLock};
use abacist_types::{ErrorKind::Usage, Result};
use std::{path::PathBuf, time::Duration};
use tokio::time::{Instant, sleep};

/// How long to wait for another command that is applying the same run.
const APPLY_LOCK_TIMEOUT: Duration = Duration::from_secs(15);

/// Waits until no other command on this machine is making the writes of the run with this id.
pub async fn lock_writes_of(cx: &RunContext, run: &str) -> Result<WriteLock> {
    let deadline = Instant::now() + APPLY_LOCK_TIMEOUT;
    while Instant::now() < deadline {
        if let Some(lock) = WriteLock::try_take(&cx.config.folders.staged(), run)? {
            return Ok(lock);
        }
        sleep(Duration::from_millis(20)).await;
    }
    Err(Usage.error(format!("another command is applying {run}")))
}

/// Where the changes to files of the run with this id are kept, until they are made.
pub fn staged_files(cx: &RunContext, run: &str) -> PathBuf {
    cx.config.folders.staged().join(run)
}

/// Removes all that is kept for making the writes of the run with this id.
pub fn discard_staged(folders: &Folders, run: &str) {
    Changes::discard(&folders.staged().join(run));
    ReplyStore::of(folders, run).discard();
}
