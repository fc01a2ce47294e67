//! What the strict policy's check finds. Each language reads its own syntax tree, and the words for
//! what it finds are the same in all.

use crate::{Failure, FailureKind, shorten};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rule {
    Import,
    Command,
    Eval,
    Subprocess,
    Network,
    Write,
    Unquoted,
    EndlessLoop,
    Allocation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    rule: Rule,
    /// The module, call, path or count in question.
    subject: String,
    pub line: u32,
}

impl Finding {
    /// The failure, if this keeps the program from running.
    pub fn blockage(&self) -> Option<Failure> {
        let subject = shorten(&self.subject, 200);
        let (name, what, remedy) = match self.rule {
            Rule::Import => (
                "BlockedImport",
                format!("the module `{subject}`"),
                "the allow_imports setting or ",
            ),
            Rule::Command => (
                "BlockedCommand",
                format!("the command `{subject}`"),
                "the allow_commands setting or ",
            ),
            Rule::Eval => ("BlockedCall", format!("`{subject}`"), ""),
            Rule::Subprocess => {
                ("BlockedSubprocess", format!("starting a process, as `{subject}` does,"), "")
            }
            Rule::Unquoted => (
                "UnquotedData",
                format!("a command that is built from `{subject}`"),
                "quoting it as an argument or ",
            ),
            Rule::Network | Rule::Write => return Some(self.ungranted(&subject)),
            Rule::EndlessLoop | Rule::Allocation => return None,
        };
        let message =
            format!("{what} is blocked by the strict policy; {remedy}--policy open allows it");
        Some(Failure::new(FailureKind::Blocked, name, message))
    }

    /// No policy would help: the sandbox refuses these too.
    fn ungranted(&self, subject: &str) -> Failure {
        let (name, why) = match self.rule {
            Rule::Network => (
                "BlockedNetwork",
                "is blocked: it needs the network, and no host was granted with --allow-host",
            ),
            _ => (
                "BlockedWrite",
                "is blocked: it is outside the scratch folder; use a relative path",
            ),
        };
        Failure::new(FailureKind::Blocked, name, format!("`{subject}` {why}"))
    }

    pub fn warning(&self) -> Option<String> {
        let count = self.subject.parse::<f64>().unwrap_or(f64::INFINITY);
        match self.rule {
            Rule::EndlessLoop => Some(format!("the loop on line {} has no exit", self.line)),
            Rule::Allocation => Some(format!(
                "line {} asks for {count:.1e} items, which is unlikely to fit",
                self.line
            )),
            _ => None,
        }
    }
}
