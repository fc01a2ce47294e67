//! The format of an export. `docs/runs.md` describes it.

use crate::Link;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, value::RawValue};

pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub(crate) enum Line {
    Header {
        format: u32,
        since: Option<Timestamp>,
        exported_at: Timestamp,
    },
    Blob {
        sha256: String,
        base64: String,
    },
    /// Serde cannot keep a step's bytes inside a tagged enum, so a reader takes this by itself.
    #[serde(skip_deserializing)]
    Run(ExportedRun),
    Link(Link),
    Row {
        table: String,
        fields: Map<String, Json>,
    },
    /// A piece of the JSON of a record that is too long for one line.
    Part {
        text: String,
        is_last: bool,
    },
    /// So that an export which was cut short is not taken for a whole one.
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

impl Line {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Kind {
            record: String,
        }
        match &*serde_json::from_str::<Kind>(text)?.record {
            "run" => serde_json::from_str(text).map(Self::Run),
            _ => serde_json::from_str(text),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Integer,
    Real,
    Boolean,
}

/// A table beside the trail, with the column that orders its rows.
pub(crate) struct Table {
    pub name: &'static str,
    pub order: &'static str,
    pub columns: &'static [(&'static str, Kind)],
}

/// All that cannot be made again from the runs. A test fails if the store has a table that is in neither.
pub(crate) const TABLES: &[Table] = {
    use Kind::{Boolean, Integer, Real, Text};
    const fn table(
        name: &'static str,
        order: &'static str,
        columns: &'static [(&'static str, Kind)],
    ) -> Table {
        Table { name, order, columns }
    }
    &[
        table("programs", "position", &[("run_id", Text), ("key", Text), ("body", Text)]),
        table("writes", "run_id", &[("run_id", Text), ("is_done", Boolean), ("by_run", Text)]),
        table("examples", "position", &[("run_id", Text), ("owner", Text), ("body", Text)]),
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

impl Table {
    pub fn column_list(&self) -> String {
        self.columns.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ")
    }
}
