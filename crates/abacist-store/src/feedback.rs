//! Ratings and reviews of runs, the examples that come of them, glossaries, and eval results.

use abacist_types::{Program, Result};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A question with a program that is known to answer it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Example {
    /// That of its run.
    pub id: String,
    pub question: String,
    pub program: Program,
    pub day: jiff::civil::Date,
    /// The names of the tables and files that the program had.
    pub data: Vec<String>,
}

/// A term, a unit, a code or a rule that a user keeps with some data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GlossaryEntry {
    pub id: String,
    pub text: String,
    /// The names of the database or the files with which it was added.
    pub data: Vec<String>,
    /// What identifies that data: a hash of the database's address, or of each table's columns.
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Decision {
    /// `answer` is the run that holds the answer.
    Accepted {
        answer: String,
    },
    Edited {
        answer: String,
    },
    Rejected,
}

/// A finished run, as `stats` reads it.
pub struct RatedRun {
    pub id: String,
    pub started_at: jiff::Timestamp,
    pub is_right: Option<bool>,
    /// The summary of the run that `stats` cached with [`FeedbackStore::save_digest`], if any.
    pub digest: Option<String>,
}

/// Stores ratings, examples, glossaries, reviews and eval results.
#[async_trait]
pub trait FeedbackStore: Send + Sync {
    /// Records whether a run's answer was right, in place of any earlier rating.
    async fn rate(&self, run: &str, is_right: bool) -> Result<()>;

    async fn clear_rating(&self, run: &str) -> Result<()>;

    /// Whether the run was rated right. `None` if it has no rating.
    async fn rating(&self, run: &str) -> Result<Option<bool>>;

    async fn add_example(&self, example: &Example) -> Result<()>;

    async fn remove_example(&self, id: &str) -> Result<()>;

    /// Up to `limit` of the owner's examples, newest first.
    async fn examples(&self, limit: u32) -> Result<Vec<Example>>;

    async fn add_glossary_entry(&self, entry: &GlossaryEntry) -> Result<()>;

    async fn remove_glossary_entry(&self, id: &str) -> Result<()>;

    /// All of the owner's entries, oldest first.
    async fn glossary(&self) -> Result<Vec<GlossaryEntry>>;

    /// Refers a run to a person for review.
    async fn open_review(&self, run: &str) -> Result<()>;

    /// The id of each run that was referred for review, with any decision, oldest first.
    async fn reviews(&self) -> Result<Vec<(String, Option<Decision>)>>;

    /// Records the decision on a referred run. Returns false if the run was not waiting for one.
    async fn decide_review(&self, run: &str, decision: &Decision) -> Result<bool>;

    /// Takes back the decision on a referred run.
    async fn reopen_review(&self, run: &str) -> Result<()>;

    /// The finished `ask` runs that started at or after `since`, oldest first.
    async fn finished_questions(&self, since: jiff::Timestamp) -> Result<Vec<RatedRun>>;

    /// Saves an eval. `summary` and `results` are JSON, which the store does not interpret.
    async fn save_eval(&self, id: &str, summary: &str, results: &str) -> Result<()>;

    /// The summaries of all evals, oldest first. Only the operator sees any.
    async fn evals(&self) -> Result<Vec<String>>;

    /// The results of the eval with this id. Only the operator sees any.
    async fn eval_results(&self, id: &str) -> Result<Option<String>>;

    /// Caches a summary of the run, so that `stats` need not read its steps again.
    async fn save_digest(&self, run: &str, digest: &str) -> Result<()>;
}
