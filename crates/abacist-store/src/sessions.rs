//! The turns of sessions, and the latest run of each flow.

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

/// The latest run of a flow or a plan.
pub struct LatestFlowRun {
    pub identity: String,
    pub run: String,
    /// The run's status, as in [`RunSummary`](crate::RunSummary).
    pub status: String,
}

/// A turn to add to a session. Its body and its state are JSON, which the store does not interpret.
pub struct NewTurn {
    pub session: String,
    /// The id of the turn whose state this one started from.
    pub parent: Option<i64>,
    /// Whether the turns after `parent` are undone, so that this one takes their place.
    pub replaces_later_turns: bool,
    pub body: String,
    pub state: String,
}

/// Stores sessions as chains of turns, and remembers the latest run of each flow.
#[async_trait]
pub trait SessionStore: Send + Sync {
    /// Adds a turn and returns its id. It is refused unless its `parent` is the session's last
    /// turn.
    async fn add_turn(&self, turn: &NewTurn) -> Result<i64>;

    /// Makes a new session of `turns`, each a body and a state, in one transaction. Returns the last
    /// one's id.
    async fn add_session(&self, name: &str, turns: Vec<(String, String)>) -> Result<Option<i64>>;

    /// Does [`Store::append`](crate::Store::append) and [`add_turn`](Self::add_turn) in one
    /// transaction.
    async fn append_with_turn(&self, run: &Run, written: usize, turn: &NewTurn) -> Result<i64>;

    async fn set_state(&self, turn: i64, state: &str) -> Result<()>;

    async fn state(&self, turn: i64) -> Result<Option<String>>;

    /// The id of the session's newest turn that has not been undone.
    async fn last_turn(&self, session: &str) -> Result<Option<i64>>;

    /// The turn whose state this one started from.
    async fn parent_turn(&self, turn: i64) -> Result<Option<i64>>;

    /// The bodies of the turns that lead to this one, and then its own.
    async fn history(&self, turn: i64) -> Result<Vec<String>>;

    /// The states of the session's newest turns: `count` of those that lead to its present state,
    /// newest first, and then any that were undone among its last `count`.
    async fn recent_states(&self, session: &str, count: u32) -> Result<Vec<String>>;

    async fn undo_turn(&self, turn: i64) -> Result<()>;

    /// The owner's sessions, the most recently used first.
    async fn sessions(&self) -> Result<Vec<SessionSummary>>;

    /// The title that a user gave the session.
    async fn session_title(&self, session: &str) -> Result<Option<String>>;

    /// Sets the session's title, or with an empty one removes it.
    async fn set_session_title(&self, session: &str, title: &str) -> Result<()>;

    async fn delete_session(&self, session: &str) -> Result<()>;

    /// Records `run` as the latest run of the flow or plan with this identity.
    async fn set_flow_run(&self, identity: &str, run: &str) -> Result<()>;

    /// The id of the latest run of the flow or plan with this identity.
    async fn flow_run(&self, identity: &str) -> Result<Option<String>>;

    /// The last run of each flow and each plan, the newest first.
    async fn flow_runs(&self) -> Result<Vec<LatestFlowRun>>;
}
