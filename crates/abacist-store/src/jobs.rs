//! Work that a server has accepted, and must do even if it is killed first.

use abacist_types::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobStatus {
    Queued,
    Running,
    Done,
}

pub struct NewJob<'a> {
    pub id: &'a str,
    /// An owner has one job for each key.
    pub key: Option<&'a str>,
    pub kind: &'a str,
    /// Empty if it is yet to be chosen.
    pub language: &'a str,
    pub request: &'a str,
    pub request_sha256: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobRecord {
    pub id: String,
    pub status: JobStatus,
    pub created_at: Timestamp,
    pub request_sha256: String,
    pub output: Option<String>,
}

/// A job, as one server has taken it.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub id: String,
    pub owner: String,
    pub request: String,
    /// How many were cut short before this one.
    pub earlier: i64,
    /// The run that the last of those, or one that was given back, began.
    pub run_id: Option<String>,
}

/// Which jobs a server can take now.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    pub kind: &'a str,
    pub last_owner: &'a str,
    /// Those that can start no more work.
    pub busy_owners: &'a [String],
    /// Those that no worker runs.
    pub missing_languages: &'a [String],
}

/// How a delivery ends.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// With its output.
    Done(String),
    /// It is queued again, and this delivery does not count.
    Postponed,
    /// It is queued again, as after a server's death.
    CutShort,
}

/// The first four are the owner's. The rest are for a server. Each delivery has a `holder` of its own,
/// which can do nothing to a job that it no longer holds. Holds go by the store's clock.
#[async_trait]
pub trait Jobs: Send + Sync {
    /// The job, or the earlier one with its key. `None` if the owner has `most_queued` already.
    async fn add_job(&self, job: NewJob<'_>, most_queued: u32) -> Result<Option<JobRecord>>;

    async fn job(&self, id: &str) -> Result<Option<JobRecord>>;

    async fn job_with_key(&self, key: &str) -> Result<Option<JobRecord>>;

    /// Gives it this output, unless it is done.
    async fn cancel_job(&self, id: &str, output: &str) -> Result<()>;

    /// The oldest of the first owner that comes after the last, round and round.
    async fn take_job(
        &self,
        holder: &str,
        time: Duration,
        choice: Choice<'_>,
    ) -> Result<Option<Delivery>>;

    /// Notes the run that is about to start.
    async fn begin_job(&self, holder: &str, id: &str, run: &str) -> Result<bool>;

    /// From now on, no step can be added to this run: its server may only seem to have died.
    async fn abandon_run(&self, run: &str) -> Result<()>;

    async fn end_job(&self, holder: &str, id: &str, ending: &Ending) -> Result<()>;

    /// Returns those of `holders` that still have their jobs, and so hold them longer.
    async fn renew_jobs(&self, holders: &[String], time: Duration) -> Result<Vec<String>>;

    /// Queues again the jobs whose hold has lapsed.
    async fn requeue_jobs(&self) -> Result<()>;

    /// How many are queued, and how many run.
    async fn job_counts(&self) -> Result<(i64, i64)>;
}
