//! A server's metrics, traces and logs. None holds a question, a program or a value.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod logs;
mod metrics;
mod traces;

pub use logs::{Progress, logging_observer, start_logs};
pub use metrics::Metrics;
pub use traces::{RunTrace, Traces};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, even if a thread has panicked with it.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
