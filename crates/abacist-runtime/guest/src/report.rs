//! What a harness tells the host. `harness.rs` in abacist-types reads it.

use serde::Serialize;
use serde_json::Value as Json;
use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

#[derive(Default, Serialize)]
pub struct Report {
    pub exit_code: u8,
    /// With none, the host reads what was printed.
    pub value: Option<Json>,
    pub error: Option<Raised>,
    pub compiled: Option<String>,
}

impl Report {
    /// The host words the failure from the findings.
    pub fn blocked() -> Self {
        Self { exit_code: 1, ..Self::default() }
    }

    pub fn ended(status: ExitStatus, error: Raised) -> Self {
        let exit_code = status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8;
        Self { exit_code, ..error.into() }
    }
}

#[derive(Serialize)]
pub struct Raised {
    pub kind: &'static str,
    pub name: String,
    pub message: String,
    /// Each line with its function, the outermost first.
    pub frames: Vec<(u32, String)>,
}

impl Raised {
    pub fn runtime(name: &str, message: impl Into<String>) -> Self {
        Self { kind: "runtime", name: name.into(), message: message.into(), frames: Vec::new() }
    }

    pub fn syntax(name: &str, message: impl Into<String>) -> Self {
        Self { kind: "syntax", ..Self::runtime(name, message) }
    }

    pub fn on_line(self, line: impl Into<Option<u32>>) -> Self {
        Self { frames: line.into().map(|line| (line, String::new())).into_iter().collect(), ..self }
    }
}

impl From<Raised> for Report {
    fn from(error: Raised) -> Self {
        Self { error: Some(error), ..Self::blocked() }
    }
}

/// The harness itself runs under the program's limits.
impl From<io::Error> for Raised {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::FileTooLarge => "disk",
            io::ErrorKind::OutOfMemory => "memory",
            io::ErrorKind::WouldBlock => "processes",
            _ => "runtime",
        };
        Self { kind, ..Self::runtime("Error", format!("the program could not start: {error}")) }
    }
}

#[derive(Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub subject: String,
    pub line: u32,
}

impl Finding {
    pub const ABSURD_COUNT: f64 = 1e9;

    pub(crate) fn is_a_warning(&self) -> bool {
        matches!(self.rule, "endless_loop" | "allocation")
    }
}

/// Whether a path that is written out leads away from the scratch folder.
pub fn is_outside(path: &str) -> bool {
    let is_own =
        ["/tmp/", "/scratch/", "/dev/"].iter().any(|own| format!("{path}/").starts_with(own));
    path.starts_with('/') && !is_own || path.split('/').any(|part| part == "..")
}
