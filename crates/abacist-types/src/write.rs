//! The types with which a run records its writes to databases, hosts, tools and mounts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The state of a run's writes at one step. [`WriteStatus`] is their state now.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    /// The writes wait for `runs apply`.
    Staged,
    /// The writes have begun. The steps that follow, and the folder or database itself, say how far
    /// they got.
    Begun,
    /// The writes have begun, and the record has no evidence of how far they got.
    Committing,
    /// All the writes were made.
    Committed,
    /// Some writes were made, and `runs apply` can make the rest.
    Partial,
    /// The writes were tried, and nothing was changed.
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
    /// The combined status of two sets of writes.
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
    /// The write got a reply, whatever that said.
    Answered,
    /// No connection could be made.
    NeverLeft,
    /// The write may have been sent, and got no reply.
    NoReply,
    /// An earlier run sent the write. This run finishes that one, and is given the same reply.
    AnsweredEarlier,
}

/// What lets a later command ask a database whether a commit took place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "database", rename_all = "snake_case")]
pub enum CommitEvidence {
    Postgres {
        transaction: i64,
        /// When the server started, in Unix seconds. After a crash, a server may reuse a
        /// transaction's id.
        server_started: String,
    },
    Sqlite {
        /// The schema version before the commit, which raises it.
        schema_version: i64,
        /// Some of the blocks of the file that the commit changes.
        blocks: Vec<ChangedBlock>,
    },
    /// The SHA-256 of the whole file, before the commit and after it.
    Duckdb { before: String, after: String },
    /// MySQL keeps nothing by which to find a transaction later. An XA transaction could be found,
    /// but one that a kill left prepared would hold its locks until someone ended it.
    Mysql,
}

/// One block of a file, with the start of its SHA-256 before a commit and after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChangedBlock {
    pub offset: u64,
    pub before: String,
    pub after: String,
}

/// A run's writing requests and tool calls, grouped by what became of them.
#[derive(Debug, Default)]
pub struct Deliveries<'a> {
    /// Writes that got a reply, including those that an earlier run sent.
    pub answered: Vec<&'a str>,
    /// Writes that could not be sent, and were not sent later either.
    pub never_left: Vec<&'a str>,
    /// Writes that got no reply, including those that were under way when the record ended.
    pub unanswered: Vec<&'a str>,
}

impl Deliveries<'_> {
    /// The status of these writes, given that their program did not finish successfully.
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
