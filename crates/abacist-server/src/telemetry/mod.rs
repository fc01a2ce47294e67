//! Metrics, traces and logs. None holds a question, a program or a value.

mod metrics;
mod traces;

pub(crate) use metrics::Metrics;
pub(crate) use traces::{RunTrace, Traces};

use std::io::{IsTerminal, stderr};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Logs to standard error: as JSON lines, unless that is a terminal and `json` is off. If its reader
/// stalls, lines are dropped and the server goes on. Dropping the guard writes the last ones.
pub(crate) fn start_logs(json: bool) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(10_000).finish(stderr());
    let layer = fmt::layer().with_writer(writer).with_target(false);
    let layer = if json || !stderr().is_terminal() {
        layer.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
    } else {
        layer.compact().boxed()
    };
    // Libraries log what passes through them, which is users' text.
    let own = Targets::new().with_target("abacist_server", Level::INFO);
    // An embedder may have its own already.
    let _ = tracing_subscriber::registry().with(layer).with(own).try_init();
    guard
}
