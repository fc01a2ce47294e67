//! The plain types that every other crate shares. No I/O happens here.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod answer;
mod chat;
mod coerce;
mod confidence;
mod data;
mod datum;
mod error;
mod event;
mod execution;
mod finding;
mod from_datum;
mod grants;
pub mod harness;
mod interpolation;
mod language;
mod mask;
mod non_finite;
mod number;
mod printed;
mod request;
mod row_set;
mod rows;
mod run;
mod run_writes;
mod same;
mod scalar;
mod value;
mod vote;
mod write;

pub use answer::{Agreement, Answer, AnswerStatus, Problem};
pub use chat::{
    Finish, FunctionCall, FunctionSpec, LocalOptions, Message, Prompt, Reply, Role, Usage,
};
pub use data::{
    Attachment, Citation, ColumnShape, DATA_FOLDER, DataShape, DatabaseShape, FileShape,
    MemberFile, TableShape,
};
pub use datum::distinct_names;
pub use error::{Context, Error, ErrorKind, Result};
pub use event::{Event, Observer, OutputStream};
pub use execution::{
    Artifact, ExecStatus, Execution, Failure, FailureKind, Isolation, Resources, Working,
};
pub use grants::{Change, ChangeKind, Grants, HttpRequest, Mount, Provisions, ToolCall};
pub use interpolation::interpolations_in;
pub use language::Language;
pub use mask::{Mask, Masker};
pub use printed::{from_printed, numbers_in};
pub use request::{ExecRequest, Input, Limits, Policy, Program, Style};
pub use row_set::{RowMatch, RowSet};
pub use run::{AttemptError, Job, Outcome, PASS_THROUGH, Run, Step, TemplateId, Timing};
pub use value::{Datum, Expression, TypedValue, Value, ValueType};
pub use vote::{Abstention, Candidate, Doubt, Tally};
pub use write::{ChangedBlock, CommitEvidence, Deliveries, Delivery, Write, WriteStatus};

use sha2::{Digest, Sha256};
use std::time::Duration;

/// The SHA-256 of `bytes` in hex, which names content everywhere in abacist.
pub fn content_hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A duration as records hold it: milliseconds, to the microsecond.
pub fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

/// At most `limit` characters of `text`, with a mark where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The last line that a failing process wrote, which is usually its reason.
pub fn last_line(said: &[u8]) -> Option<String> {
    String::from_utf8_lossy(said).trim().lines().last().map(|line| shorten(line, 500))
}

/// A byte count as flags spell it, such as `256M`.
pub fn size_text(bytes: u64) -> String {
    [(30, 'G'), (20, 'M'), (10, 'K')]
        .into_iter()
        .find(|(shift, _)| bytes > 0 && bytes.is_multiple_of(1 << shift))
        .map_or_else(
            || format!("{bytes} bytes"),
            |(shift, unit)| format!("{}{unit}", bytes >> shift),
        )
}

/// The text that replaces a secret.
pub const REDACTED: &str = "[redacted]";

/// Whether a provider's key is a real one. A short one is a placeholder, such as `none`, which
/// servers that want no key are given, and masking it would damage ordinary words.
pub fn is_a_secret(key: &str) -> bool {
    key.len() >= 8
}

/// Compiles a regular expression that is written in abacist's own source.
pub fn pattern(text: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(text).expect("the pattern is valid")
}
