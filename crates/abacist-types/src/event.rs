//! What a caller can watch while work is under way.

use crate::{Run, Step};
use std::sync::Arc;

/// Something that has happened during a run, for progress displays and streams.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// One line that the user should see.
    Notice(&'a str),
    /// A long task is under way, with its bytes done and its total bytes where they are known.
    Progress { task: &'a str, bytes: Option<(u64, u64)> },
    /// A long task that is not measured in bytes has done so many of its steps.
    Counted { task: &'a str, done: u64, total: u64 },
    /// The long task has ended.
    ProgressEnded,
    /// More of the model's reply.
    ReplyText(&'a str),
    /// The model starts on several replies at once, which are not streamed.
    WritingUnseen,
    /// A step has been added to the run's record.
    Step(&'a Step),
    /// This run has had its last step.
    Ended(&'a Run),
}

/// One of a program's two streams of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum OutputStream {
    Stdout,
    Stderr,
}

/// A callback that is given each [`Event`].
#[derive(Clone)]
pub struct Observer(Arc<dyn Fn(Event<'_>) + Send + Sync>);

impl Observer {
    pub fn new(watch: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(watch))
    }

    /// An observer that ignores every event.
    pub fn silent() -> Self {
        Self::new(|_| {})
    }

    pub fn emit(&self, event: Event<'_>) {
        (self.0)(event);
    }

    /// Sends one line for the user to see.
    pub fn notice(&self, text: impl AsRef<str>) {
        self.emit(Event::Notice(text.as_ref()));
    }

    /// Announces a task whose size is not known.
    pub fn working(&self, task: &str) {
        self.emit(Event::Progress { task, bytes: None });
    }
}
