//! What people say of runs, and what follows from it.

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
pub struct Rated {
    pub id: String,
    pub started_at: jiff::Timestamp,
    pub is_right: Option<bool>,
    pub digest: Option<String>,
}

#[async_trait]
pub trait Feedback: Send + Sync {
    async fn rate(&self, run: &str, is_right: bool) -> Result<()>;

    async fn rating(&self, run: &str) -> Result<Option<bool>>;

    async fn add_example(&self, example: &Example) -> Result<()>;

    async fn remove_example(&self, id: &str) -> Result<()>;

    /// Newest first.
    async fn examples(&self, limit: u32) -> Result<Vec<Example>>;

    async fn open_review(&self, run: &str) -> Result<()>;

    /// Each referred run with its decision, oldest first.
    async fn reviews(&self) -> Result<Vec<(String, Option<Decision>)>>;

    /// Returns whether the run was still waiting.
    async fn decide_review(&self, run: &str, decision: &Decision) -> Result<bool>;

    async fn finished_questions(&self, since: jiff::Timestamp) -> Result<Vec<Rated>>;

    /// Both are JSON, which the engine reads.
    async fn keep_eval(&self, id: &str, summary: &str, results: &str) -> Result<()>;

    /// The summaries, oldest first. A token has none.
    async fn evals(&self) -> Result<Vec<String>>;

    async fn eval_results(&self, id: &str) -> Result<Option<String>>;

    async fn keep_digest(&self, run: &str, digest: &str) -> Result<()>;
}
