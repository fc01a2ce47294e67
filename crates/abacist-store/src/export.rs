//! The format of an export. `docs/runs.md` describes it.

use crate::chain::ChainLink;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, value::RawValue};

pub(crate) const FORMAT: u32 = 1;

/// One line of an export, as JSON that is tagged by `record`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub(crate) enum ExportLine {
    Header {
        format: u32,
        since: Option<Timestamp>,
        exported_at: Timestamp,
    },
    Blob {
        sha256: String,
        base64: String,
    },
    /// A run with its steps. Serde cannot keep a step's raw bytes inside a tagged enum, so
    /// [`ExportLine::parse`] reads this variant separately.
    #[serde(skip_deserializing)]
    Run(ExportedRun),
    Link(ChainLink),
    Row {
        table: String,
        fields: Map<String, Json>,
    },
    /// A piece of the JSON of a record that is too long for one line.
    Part {
        text: String,
        is_last: bool,
    },
    /// The last line, by which an export that was cut short is told from a whole one.
    End {
        runs: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ExportedRun {
    pub id: String,
    pub owner: String,
    pub started_at: String,
    pub is_right: Option<bool>,
    pub steps: Vec<Box<RawValue>>,
}

impl ExportLine {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Tag {
            record: String,
        }
        match &*serde_json::from_str::<Tag>(text)?.record {
            "run" => serde_json::from_str(text).map(Self::Run),
            _ => serde_json::from_str(text),
        }
    }
}

/// The SQL type of an exported column.
#[derive(Clone, Copy)]
pub(crate) enum SqlType {
    Text,
    Integer,
    Real,
    Boolean,
}

/// A table that is exported row by row. `order` is what its rows are sorted by.
pub(crate) struct ExportedTable {
    pub name: &'static str,
    pub order: &'static str,
    pub columns: &'static [(&'static str, SqlType)],
}

/// The tables that cannot be rebuilt from the runs. A test fails if the store has a table that is
/// neither listed here nor rebuilt.
pub(crate) const TABLES: &[ExportedTable] = {
    use SqlType::{Boolean, Integer, Real, Text};
    const fn table(
        name: &'static str,
        order: &'static str,
        columns: &'static [(&'static str, SqlType)],
    ) -> ExportedTable {
        ExportedTable { name, order, columns }
    }
    &[
        table("programs", "position", &[("run_id", Text), ("key", Text), ("body", Text)]),
        table("writes", "run_id", &[("run_id", Text), ("is_done", Boolean), ("by_run", Text)]),
        table("examples", "position", &[("run_id", Text), ("owner", Text), ("body", Text)]),
        table("glossary", "position", &[("id", Text), ("owner", Text), ("body", Text)]),
        table(
            "session_titles",
            "owner, session",
            &[("owner", Text), ("session", Text), ("title", Text)],
        ),
        table("reviews", "position", &[("run_id", Text), ("decision", Text)]),
        table("flows", "identity", &[("identity", Text), ("run_id", Text)]),
        table("replies", "key", &[("key", Text), ("body", Text)]),
        table("eval_days", "key", &[("key", Text), ("day", Text)]),
        table("evals", "position", &[("id", Text), ("summary", Text), ("results", Text)]),
        table(
            "tokens",
            "name",
            &[("name", Text), ("sha256", Text), ("created_at", Text), ("body", Text)],
        ),
        table(
            "spending",
            "owner, period",
            &[("owner", Text), ("period", Text), ("tokens", Integer), ("cost", Real)],
        ),
        table(
            "turns",
            "id",
            &[
                ("id", Integer),
                ("owner", Text),
                ("session", Text),
                ("ended_at", Text),
                ("parent", Integer),
                ("is_undone", Boolean),
                ("body", Text),
                ("state", Text),
            ],
        ),
        table(
            "jobs",
            "position",
            &[
                ("id", Text),
                ("owner", Text),
                ("key", Text),
                ("kind", Text),
                ("language", Text),
                ("created_at", Text),
                ("status", Text),
                ("request", Text),
                ("request_sha256", Text),
                ("holder", Text),
                ("held_until", Integer),
                ("deliveries", Integer),
                ("run_id", Text),
                ("output", Text),
            ],
        ),
    ]
};

impl ExportedTable {
    pub fn column_list(&self) -> String {
        self.columns.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ")
    }
}
