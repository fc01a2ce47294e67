//! The record of runs. It only stores.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod chain;
mod cluster_state;
mod export;
mod feedback;
mod jobs;
pub mod key;
mod lines;
mod migrate;
#[cfg_attr(not(feature = "postgres"), path = "postgres_disabled.rs")]
mod postgres;
mod sessions;
mod sqlite;
mod store;
mod text;
mod tokens;

pub use chain::{AuditTrail, ChainLink, ChainVerification, RowFilter};
pub use cluster_state::{ClusterLock, ClusterState, SharedFile};
pub use feedback::{Decision, Example, FeedbackStore, GlossaryEntry, RatedRun};
pub use jobs::{JobDelivery, JobFilter, JobOutcome, JobQueue, JobRecord, JobStatus, NewJob};
pub use postgres::open_postgres;
pub use sessions::{LatestFlowRun, NewTurn, SessionStore, SessionSummary};
pub use sqlite::SqliteStore;
pub use store::{RatingFilter, ReusableProgram, RunFilter, RunSummary, Store};
pub use tokens::{Spending, TokenRecord, TokenStore};
