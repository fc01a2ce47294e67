//! What a run's record says about its writes to the outside.

use crate::{ExecRequest, Run, Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How a run's writes stood at one step. [`WriteStatus`] says how they stand now.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    /// They wait for `runs apply`.
    Staged,
    /// They have begun. The steps that follow, and the folder or database itself, say how far they got.
    Begun,
    /// They have begun, and the record has no evidence of how far they got.
    Committing,
    Committed,
    /// Some were made, and `runs apply` can make the rest.
    Partial,
    /// They were tried, and nothing was changed.
    NotMade,
    /// A request has left the machine, and got no reply.
    Unknown,
}

/// What has become of a run's writes by now, whichever run made them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WriteStatus {
    #[strum(serialize = "made")]
    Made,
    #[strum(serialize = "not made")]
    NotMade,
    #[strum(serialize = "partly made")]
    PartlyMade,
    /// A request has left the machine, and got no reply.
    #[strum(serialize = "unknown")]
    Unknown,
}

impl WriteStatus {
    /// That of two sets of writes together.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            _ if self == other => self,
            _ => Self::PartlyMade,
        }
    }
}

/// What became of one request, or one call of a tool, that writes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// It got a reply, whatever that said.
    Answered,
    /// No connection could be made.
    NeverLeft,
    NoReply,
    /// An earlier run has sent it. This run finishes that one, and is given the same reply.
    AnsweredEarlier,
}

/// What lets a later command ask a database whether a commit took place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "database", rename_all = "snake_case")]
pub enum CommitEvidence {
    Postgres {
        transaction: i64,
        /// In Unix seconds. After a crash, a server may give a transaction's id to another.
        server_started: String,
    },
    Sqlite {
        /// As it was before. The commit raises it.
        schema_version: i64,
        /// Some of the blocks of the file that the commit changes.
        blocks: Vec<ChangedBlock>,
    },
    /// The SHA-256 of the whole file.
    Duckdb { before: String, after: String },
}

/// One block of a file, with the start of its SHA-256 before a commit and after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChangedBlock {
    pub offset: u64,
    pub before: String,
    pub after: String,
}

/// A run's requests and calls of tools that write, by what became of them.
#[derive(Debug, Default)]
pub struct Deliveries<'a> {
    /// With those that an earlier run has sent.
    pub answered: Vec<&'a str>,
    /// Those that could not be sent, and were not sent later either.
    pub never_left: Vec<&'a str>,
    /// With those that were under way when the record ended.
    pub unanswered: Vec<&'a str>,
}

impl Deliveries<'_> {
    /// That of a program which has not come to a good end.
    pub fn status(&self) -> WriteStatus {
        if !self.unanswered.is_empty() {
            WriteStatus::Unknown
        } else if !self.answered.is_empty() {
            WriteStatus::PartlyMade
        } else {
            WriteStatus::NotMade
        }
    }
}

impl Run {
    /// The last word on its writes to a database, to hosts and to tools.
    pub fn write(&self) -> Option<Write> {
        self.steps
            .iter()
            .rev()
            .find_map(|step| if let Step::Wrote { write } = step { Some(*write) } else { None })
    }

    /// The last word on its changes to mounts.
    pub fn files(&self) -> Option<Write> {
        self.steps
            .iter()
            .rev()
            .find_map(|step| if let Step::Changed { write } = step { Some(*write) } else { None })
    }

    /// Whether it, or a run that it has started, ended with writes that wait to be applied.
    pub fn is_staged(&self) -> bool {
        [self.write(), self.files()].contains(&Some(Write::Staged))
            || self
                .steps
                .iter()
                .any(|step| matches!(step, Step::Concluded { status, .. } if status == "staged"))
    }

    /// The run whose writes this one makes, or finishes.
    pub fn applies(&self) -> Option<&str> {
        match &self.steps[..] {
            [Step::Started { job: crate::Job::Exec { .. }, .. }, Step::Reused { run }, ..] => {
                Some(run)
            }
            _ => None,
        }
    }

    /// The write at which its last program was stopped.
    pub fn held(&self) -> Option<&str> {
        self.steps.iter().rev().find_map(|step| match step {
            Step::Held { what } => Some(&**what),
            _ => None,
        })
    }

    pub fn deliveries(&self) -> Deliveries<'_> {
        let mut all = Deliveries::default();
        for step in &self.steps {
            match step {
                Step::Sending { what } => all.unanswered.push(what),
                Step::Sent { what, delivery: Delivery::AnsweredEarlier } => all.answered.push(what),
                Step::Sent {
                    what,
                    delivery: ended @ (Delivery::Answered | Delivery::NeverLeft),
                } => {
                    if let Some(place) = all.unanswered.iter().position(|open| open == what) {
                        all.unanswered.remove(place);
                    }
                    match ended {
                        Delivery::Answered => {
                            all.never_left.retain(|tried| tried != what);
                            all.answered.push(what);
                        }
                        _ => all.never_left.push(what),
                    }
                }
                _ => {}
            }
        }
        all
    }

    /// That of a commit which was under way when the record ended, or which got no reply.
    pub fn open_commit(&self) -> Option<&CommitEvidence> {
        self.steps.iter().rev().find_map(|step| match step {
            Step::Prepared { evidence } => Some(Some(evidence)),
            Step::Wrote { write } if *write != Write::Unknown => Some(None),
            _ => None,
        })?
    }

    /// The request of the deciding program, or of one that was killed while it wrote.
    pub fn last_request(&self) -> Option<&ExecRequest> {
        self.deciding_steps().iter().rev().find_map(|step| match step {
            Step::Executed { request, .. } | Step::Writing { request } => Some(&**request),
            _ => None,
        })
    }
}
