//! The HTTP API, MCP and other products' protocols, each a thin layer over the engine.
//!
//! A request is authenticated (`gate`), becomes a `Call` with a view of the engine that is its
//! token's alone, and has its `RunOptions` checked against what the server offers.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod access;
mod api;
mod api_error;
mod app;
mod call;
mod callbacks;
mod connections;
mod extract;
mod gate;
mod host_paths;
mod job_leases;
mod jobs;
mod linger;
mod listen;
mod mcp;
mod options;
mod pace;
mod page;
mod protocols;
mod routes;
mod sessions;
mod uploads;

pub use abacist_telemetry::{logging_observer, start_logs};
pub use access::{OperatorAuth, Rights, Scope, TokenSummary, create_token, list_tokens};
pub use listen::Server;
pub use mcp::serve_on_stdio;

use abacist_engine::is_plain;
use abacist_types::{Context, ErrorKind, Result};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even if it is poisoned, so that one request's panic does not fail all the rest.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn to_json(record: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(record).context(ErrorKind::Storage, "cannot encode the record")
}
