//! What a harness sends from inside a sandbox.
//!
//! The program can send it too, so it may be anything, and decoding it must not panic. `fuzz/` runs
//! this module, which is why it stands here with no I/O around it.

use crate::{Datum, Failure, FailureKind, Value, ValueType, from_printed, shorten};
use serde::Deserialize;

pub const LONGEST_MESSAGE: usize = 16 << 20;
const LONGEST_REASON: usize = 1000;
const MOST_WARNINGS: usize = 20;
/// Each is looked for in the value, which may be long.
const MOST_CAUGHT: usize = 20;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHarness {
    /// Sent before any program is, and so the only message that can be believed.
    Ready {
        toolchain: String,
    },
    Call {
        name: String,
        arguments: Vec<Datum>,
    },
    Done(Report),
}

impl FromHarness {
    pub fn decode(frame: &[u8]) -> Option<Self> {
        serde_json::from_slice(frame).ok()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Report {
    /// What the harness will exit with.
    pub exit_code: u8,
    value: Option<Datum>,
    error: Option<Failure>,
    /// Errors that the program caught, whose text must not pass for an answer.
    caught: Vec<Failure>,
    warnings: Vec<String>,
}

impl Report {
    pub fn failure(&self) -> Option<Failure> {
        self.error.as_ref().map(bounded)
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.iter().take(MOST_WARNINGS).map(|text| shorten(text, 500)).collect()
    }

    /// The value of a program that did not fail.
    pub fn value(&self, stdout: &str) -> Result<Option<Value>, Failure> {
        let invalid = |why: String| {
            Failure::new(FailureKind::Runtime, "InvalidValue", shorten(&why, LONGEST_REASON))
        };
        let value = match &self.value {
            Some(datum) => Some(datum.to_value().map_err(invalid)?),
            None => from_printed(stdout),
        };
        let text = value.as_ref().filter(|value| value.value_type() == ValueType::Text);
        let is_quoted = |caught: &&Failure| {
            !caught.message.is_empty()
                && text.is_some_and(|text| text.text().contains(&caught.message))
        };
        let quoted = self.caught.iter().take(MOST_CAUGHT).find(is_quoted);
        quoted.map_or(Ok(value), |caught| Err(bounded(caught)))
    }
}

fn bounded(failure: &Failure) -> Failure {
    Failure {
        name: shorten(&failure.name, 100),
        message: shorten(&failure.message, LONGEST_REASON),
        trace: shorten(&failure.trace, 4000),
        ..*failure
    }
}
