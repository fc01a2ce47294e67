//! The `Store` trait, with the methods for runs, blobs, reusable programs, writes and cached replies.

use crate::{
    chain::AuditTrail, feedback::FeedbackStore, jobs::JobQueue, sessions::SessionStore,
    tokens::TokenStore,
};
use abacist_types::{Program, Reply, Result, Run, Step};
use async_trait::async_trait;
use jiff::civil::Date;
use serde::Serialize;
use std::sync::Arc;
use utoipa::ToSchema;

/// One line of `runs list`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct RunSummary {
    pub id: String,
    pub started_at: jiff::Timestamp,
    /// The name of the token that made it, if one did.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub owner: String,
    /// `ask`, `exec` or `flow`.
    pub command: String,
    /// The start of the question or the program.
    pub subject: String,
    /// `unfinished` until the last step is written.
    pub status: String,
    /// The start of the value's text.
    pub result: Option<String>,
    /// Whether it was rated right, or null if it has no rating.
    pub is_right: Option<bool>,
    /// If it was referred to a person: `waiting`, `accepted`, `edited` or `rejected`.
    pub review: Option<&'static str>,
}

/// Which rating a listed run must have.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum RatingFilter {
    Right,
    Wrong,
    None,
}

/// A stored program that a later run with the same key may reuse.
pub struct ReusableProgram {
    /// The id of the last run that used the program.
    pub run: String,
    pub key: String,
    pub program: Program,
}

/// Which runs to list. They come newest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunFilter<'a> {
    /// Only runs whose id starts with this.
    pub prefix: &'a str,
    /// Only runs older than the one with this id.
    pub before: Option<&'a str>,
    /// Only runs that have each word of this in their id, question, program or value, in any case.
    pub text: Option<&'a str>,
    pub command: Option<&'a str>,
    pub status: Option<&'a str>,
    pub rating: Option<RatingFilter>,
    pub limit: u32,
}

/// The record of runs, and all else that abacist stores.
///
/// A newly opened store is the operator's view: it reads every owner's runs, reviews and stats, and
/// for everything else acts as the owner `""`.
#[async_trait]
pub trait Store: FeedbackStore + SessionStore + AuditTrail + TokenStore + JobQueue {
    /// A view of the same store that sees only this owner's data.
    fn for_owner(&self, owner: &str) -> Arc<dyn Store>;

    /// Fails if a new run could not be recorded now, and says why.
    async fn check_writable(&self) -> Result<()>;

    /// Writes the run's steps after the first `written`, all or none. The first step creates the
    /// run.
    async fn append(&self, run: &Run, written: usize) -> Result<()>;

    /// The newest runs, newest first, whose ids start with `prefix`.
    async fn list(&self, prefix: &str, limit: u32) -> Result<Vec<RunSummary>> {
        self.search(RunFilter { prefix, limit, ..RunFilter::default() }).await
    }

    /// The runs that match the filter, newest first.
    async fn search(&self, filter: RunFilter<'_>) -> Result<Vec<RunSummary>>;

    /// All the steps of the run with this id, in order.
    async fn steps(&self, id: &str) -> Result<Vec<Step>>;

    /// Keeps `content` for as long as the run, and returns the hash by which to get it.
    async fn put_blob(&self, run: &str, content: &[u8]) -> Result<String>;

    /// The content that has this hash.
    async fn blob(&self, sha256: &str) -> Result<Vec<u8>>;

    /// Offers a run's program for reuse under `key`.
    async fn save_program(&self, run: &str, key: &str, program: &Program) -> Result<()>;

    /// The newest program under any of `keys`, leaving out any that a run rated wrong has used.
    async fn reusable_program(&self, keys: &[String]) -> Result<Option<ReusableProgram>>;

    /// The ids of the later runs that start from the program of `run`, such as those that apply its
    /// writes.
    async fn runs_that_reuse(&self, run: &str) -> Result<Vec<String>>;

    /// Records that the run `by` is about to make the writes of `run`. Returns false if they are
    /// done, or if a run other than `after` has begun them. The record is synced to disk, so it and
    /// all that was stored before it survive a loss of power.
    async fn begin_write(&self, run: &str, by: &str, after: &str) -> Result<bool>;

    /// The id of the run that has begun the writes of `run`, if any has.
    async fn writer_of(&self, run: &str) -> Result<Option<String>>;

    /// Ends the writes of `run` that `by` has begun. Without `is_done`, none was made, and they can
    /// be begun again.
    async fn end_write(&self, run: &str, by: &str, is_done: bool) -> Result<()>;

    /// Whether the writes of `run` are done. `Some(false)` if they have begun and not ended, and
    /// `None` if they have not begun.
    async fn is_write_done(&self, run: &str) -> Result<Option<bool>>;

    /// The day on which an eval first asked the question with this key. With `is_fresh`, that day
    /// is reset to `today`.
    async fn eval_day(&self, key: &str, today: Date, is_fresh: bool) -> Result<Date>;

    /// Caches a model's reply under the key of its request.
    async fn cache_reply(&self, key: &str, reply: &Reply) -> Result<()>;

    async fn cached_reply(&self, key: &str) -> Result<Option<Reply>>;
}
