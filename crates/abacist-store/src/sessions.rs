//! The turns of sessions, and where each flow stands.

use abacist_types::{Result, Run};
use async_trait::async_trait;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct SessionSummary {
    pub name: String,
    pub turns: u32,
    pub used_at: jiff::Timestamp,
}

pub struct FlowRun {
    pub identity: String,
    pub run: String,
    /// As [`RunSummary`](crate::RunSummary) has it.
    pub status: String,
}

/// Its body and its state are JSON, which the engine reads.
pub struct NewTurn {
    pub session: String,
    /// The turn whose state it started from.
    pub parent: Option<i64>,
    pub body: String,
    pub state: String,
}

#[async_trait]
pub trait Sessions: Send + Sync {
    /// Returns its id. It is refused unless its `parent` is the last turn.
    async fn add_turn(&self, turn: &NewTurn) -> Result<i64>;

    /// As [`Store::append`](crate::Store::append) and then [`add_turn`](Self::add_turn), both or neither.
    async fn append_with_turn(&self, run: &Run, written: usize, turn: &NewTurn) -> Result<i64>;

    async fn set_state(&self, turn: i64, state: &str) -> Result<()>;

    async fn state(&self, turn: i64) -> Result<Option<String>>;

    /// The newest that has not been undone.
    async fn last_turn(&self, session: &str) -> Result<Option<i64>>;

    /// The turn whose state this one started from.
    async fn parent_turn(&self, turn: i64) -> Result<Option<i64>>;

    /// The bodies of the turns that lead to this one, and then its own.
    async fn history(&self, turn: i64) -> Result<Vec<String>>;

    /// The states of the session's newest turns: `count` of those that lead to its present state,
    /// newest first, and then any that were undone among its last `count`.
    async fn recent_states(&self, session: &str, count: u32) -> Result<Vec<String>>;

    async fn undo_turn(&self, turn: i64) -> Result<()>;

    /// The one that was used last comes first.
    async fn sessions(&self) -> Result<Vec<SessionSummary>>;

    async fn delete_session(&self, session: &str) -> Result<()>;

    async fn set_flow_run(&self, identity: &str, run: &str) -> Result<()>;

    async fn flow_run(&self, identity: &str) -> Result<Option<String>>;

    /// The last run of each flow and each plan, the newest first.
    async fn flow_runs(&self) -> Result<Vec<FlowRun>>;
}
