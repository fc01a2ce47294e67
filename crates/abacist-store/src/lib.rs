//! The record of runs. It only stores.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod feedback;
mod sessions;
mod sqlite;

pub use feedback::{Decision, Example, Feedback, Rated};
pub use sessions::{SessionSummary, Sessions};
pub use sqlite::SqliteStore;

use abacist_types::{Program, Reply, Result, Run, Step};
use async_trait::async_trait;
use jiff::civil::Date;
use serde::Serialize;

/// One line of `runs list`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunSummary {
    pub id: String,
    pub started_at: jiff::Timestamp,
    /// `ask`, `exec` or `flow`.
    pub command: String,
    /// The start of the question or the program.
    pub subject: String,
    /// `unfinished` until the last step is written.
    pub status: String,
    /// The start of the value's text.
    pub result: Option<String>,
}

#[async_trait]
pub trait Store: Feedback + Sessions {
    /// Writes the run's steps after the first `written`, all or none. The first one makes the run.
    async fn append(&self, run: &Run, written: usize) -> Result<()>;

    /// The newest runs, newest first, whose ids start with `prefix`.
    async fn list(&self, prefix: &str, limit: u32) -> Result<Vec<RunSummary>>;

    async fn steps(&self, id: &str) -> Result<Vec<Step>>;

    /// Keeps `content`, and returns the hash by which to get it.
    async fn put_blob(&self, content: &[u8]) -> Result<String>;

    async fn blob(&self, sha256: &str) -> Result<Vec<u8>>;

    /// Offers a run's program for reuse under `key`.
    async fn keep_program(&self, run: &str, key: &str, program: &Program) -> Result<()>;

    /// The newest under `key`, with its run, of those that no run rated wrong has used.
    async fn kept_program(&self, key: &str) -> Result<Option<(String, Program)>>;

    /// Notes that the run `by` is about to make the writes of `run`. Returns whether this is the first time.
    async fn begin_write(&self, run: &str, by: &str) -> Result<bool>;

    /// The run that has begun them.
    async fn writer_of(&self, run: &str) -> Result<Option<String>>;

    /// If they were not committed after all, they can be begun again.
    async fn end_write(&self, run: &str, is_done: bool) -> Result<()>;

    /// `Some(false)` if they were begun, and their fate is not known.
    async fn is_write_done(&self, run: &str) -> Result<Option<bool>>;

    /// The day on which an eval first put this question, or with `is_fresh` today from now on.
    async fn eval_day(&self, key: &str, today: Date, is_fresh: bool) -> Result<Date>;

    async fn cache_reply(&self, key: &str, reply: &Reply) -> Result<()>;

    async fn cached_reply(&self, key: &str) -> Result<Option<Reply>>;
}
