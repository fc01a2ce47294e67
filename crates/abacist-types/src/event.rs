//! What a caller can watch while work is under way.

use crate::{Run, Step};
use std::sync::Arc;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// One line that the user should see.
    Notice(&'a str),
    /// A long task, with the bytes done and due where they are known.
    Progress {
        task: &'a str,
        bytes: Option<(u64, u64)>,
    },
    ProgressEnded,
    /// More of the model's reply.
    ReplyText(&'a str),
    /// A step has joined the run's record.
    Step(&'a Step),
    /// This run has had its last step.
    Ended(&'a Run),
}

#[derive(Clone)]
pub struct Observer(Arc<dyn Fn(Event<'_>) + Send + Sync>);

impl Observer {
    pub fn new(watch: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(watch))
    }

    pub fn silent() -> Self {
        Self::new(|_| {})
    }

    pub fn emit(&self, event: Event<'_>) {
        (self.0)(event);
    }

    pub fn notice(&self, text: impl AsRef<str>) {
        self.emit(Event::Notice(text.as_ref()));
    }

    /// Announces a task whose size is not known.
    pub fn working(&self, task: &str) {
        self.emit(Event::Progress { task, bytes: None });
    }
}
