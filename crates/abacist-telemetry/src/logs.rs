//! The log, on standard error.

use abacist_types::{Event, Observer};
use serde::Serialize;
use std::{
    io::{IsTerminal, stderr},
    sync::Mutex,
};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};
use utoipa::ToSchema;

/// A download or an installation that is under way.
#[derive(Clone, Serialize, ToSchema)]
pub struct Progress {
    task: String,
    bytes_done: Option<u64>,
    bytes_due: Option<u64>,
}

/// An observer that logs each notice, and the start of each long task. It calls `show` with the
/// task's progress, and with `None` at its end.
pub fn logging_observer(show: impl Fn(Option<Progress>) + Send + Sync + 'static) -> Observer {
    let last_task = Mutex::new(String::new());
    let log_once = move |task: &str| {
        if std::mem::replace(&mut *crate::locked(&last_task), task.into()) != task {
            tracing::info!("{task}");
        }
    };
    Observer::new(move |event| match event {
        Event::Notice(text) => tracing::info!("{text}"),
        Event::Progress { task, bytes } => {
            log_once(task);
            let (bytes_done, bytes_due) = bytes.unzip();
            show(Some(Progress { task: task.into(), bytes_done, bytes_due }));
        }
        Event::Counted { task, done, total } => {
            log_once(task);
            let task = format!("{task} ({}%)", done * 100 / total.max(1));
            show(Some(Progress { task, bytes_done: None, bytes_due: None }));
        }
        Event::ProgressEnded => show(None),
        _ => {}
    })
}

/// Starts logging to standard error: as JSON lines, unless that is a terminal and `json` is off. If
/// its reader stalls, lines are dropped and the server goes on. Dropping the guard writes the last
/// ones.
pub fn start_logs(json: bool) -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(10_000).finish(stderr());
    let layer = fmt::layer().with_writer(writer).with_target(false);
    let layer = if json || !stderr().is_terminal() {
        layer.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
    } else {
        layer.compact().boxed()
    };
    // Only abacist's own events are logged, since libraries' events can hold users' text.
    let crates = ["abacist_cluster", "abacist_server", "abacist_telemetry"];
    let own = Targets::new().with_targets(crates.map(|own| (own, Level::INFO)));
    // This fails if a program that embeds the server has set a subscriber already.
    let _ = tracing_subscriber::registry().with(layer).with(own).try_init();
    guard
}
