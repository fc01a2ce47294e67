//! What has been said in one sample: each reply of the model, and what came of it.

use crate::rules::{History, LoopRules};
use abacist_types::{AttemptError, Message, Program, Reply, Role, shorten};
use serde_json::json;

#[derive(Default)]
pub(crate) struct Transcript {
    pub entries: Vec<Entry>,
}

/// One reply that did not end the sample.
pub(crate) struct Entry {
    /// The reply, as the model is shown it again. Its secrets are not masked yet.
    pub said: Message,
    /// The program that the reply was read as, if it was one.
    pub program: Option<Program>,
    pub observation: Observation,
}

/// What the model learns from an action.
pub(crate) enum Observation {
    /// The action went well, and gave this.
    Output(String),
    Rejected(Box<Rejection>),
}

/// Why a reply came to nothing.
#[derive(Clone)]
pub(crate) struct Rejection {
    /// The error, for the record and the user. For a repeated program, it is that of the first time.
    pub error: AttemptError,
    /// What the model is told. Under `--private`, it holds no value of the data.
    pub feedback: String,
    /// The traceback, where the model is shown one.
    pub trace: Option<String>,
    /// Whether the program had failed before, and so was not run again.
    pub is_repeat: bool,
}

impl Rejection {
    /// The model is told `told` in place of `error`.
    pub fn told_as(error: AttemptError, told: AttemptError) -> Self {
        let trace = match &told {
            AttemptError::Failed(failure) => Some(failure.trace.clone()),
            _ => None,
        };
        Self { error, feedback: told.to_string(), trace, is_repeat: false }
    }
}

impl From<Rejection> for Observation {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(Box::new(rejection))
    }
}

/// For an error that quotes no value of the data, and so can be told as it is.
impl From<AttemptError> for Observation {
    fn from(error: AttemptError) -> Self {
        Rejection::told_as(error.clone(), error).into()
    }
}

impl Entry {
    pub fn new(
        rules: &LoopRules,
        reply: Reply,
        program: Option<Program>,
        observation: Observation,
    ) -> Self {
        let mut said = Role::Assistant.says(shorten(reply.text.trim(), rules.longest_reply_shown));
        match (rules.history, &program) {
            // The program is all that a repair needs.
            (History::LastAttempt, Some(Program { language, source, .. }))
                if matches!(observation, Observation::Rejected(_)) =>
            {
                said.content = format!("```{language}\n{source}\n```");
            }
            (History::LastAttempt, _) => {}
            (History::Whole, _) => {
                said.function_call = reply.function_call;
                // Providers refuse an empty message, and arguments that are no object.
                match &mut said.function_call {
                    Some(call) if !call.arguments.is_object() => call.arguments = json!({}),
                    None if said.content.is_empty() => said.content = "(no reply)".into(),
                    _ => {}
                }
            }
        }
        Self { said, program, observation }
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        match &self.observation {
            Observation::Rejected(rejection) => Some(rejection),
            Observation::Output(_) => None,
        }
    }
}

impl Transcript {
    /// The number of the next call, from 1.
    pub fn next_call(&self) -> u32 {
        self.entries.len() as u32 + 1
    }

    pub fn rejections(&self) -> impl DoubleEndedIterator<Item = &Rejection> {
        self.entries.iter().filter_map(Entry::rejection)
    }

    /// How many actions have gone well.
    pub fn outputs_count(&self) -> u32 {
        (self.entries.len() - self.rejections().count()) as u32
    }

    /// All that the actions which went well have shown the model.
    pub fn outputs(&self) -> String {
        let mut outputs = Vec::new();
        for entry in &self.entries {
            if let Observation::Output(output) = &entry.observation {
                outputs.push(output.as_str());
            }
        }
        outputs.join("\n")
    }

    /// Each program that was rejected, with the reason.
    pub fn rejected_programs(&self) -> impl Iterator<Item = (&Program, &Rejection)> {
        self.entries.iter().filter_map(|entry| entry.program.as_ref().zip(entry.rejection()))
    }

    /// Whether repair is getting nowhere, or there is nothing to repair, so that a fresh start does better.
    pub fn is_stuck(&self) -> bool {
        let mut newest_first = self.rejections().rev();
        let Some(last) = newest_first.next() else { return false };
        let is_like_the_one_before =
            newest_first.next().is_some_and(|before| match (&before.error, &last.error) {
                (AttemptError::Failed(before), AttemptError::Failed(last)) => {
                    before.name == last.name
                }
                (before, last) => before == last,
            });
        let said_nothing = self.entries.last().is_some_and(|entry| entry.said.content.is_empty());
        is_like_the_one_before
            || said_nothing
            || last.is_repeat
            || matches!(last.error, AttemptError::Truncated | AttemptError::Looped)
    }
}
