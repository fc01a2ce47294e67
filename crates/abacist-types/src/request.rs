//! What an executor is asked to run. It is serialisable, so that it can be recorded and queued.

use crate::{Attachment, Grants, Language, Provisions, TableShape, Value};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use std::time::Duration;
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// A program's source, and its language.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Program {
    pub language: Language,
    pub source: String,
}

impl Program {
    pub fn new(language: Language, source: impl Into<String>) -> Self {
        Self { language, source: source.into() }
    }
}

/// What the static check lets through. The sandbox is the same under both.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Policy {
    /// Modules and commands from an allow-list, no `eval`, no subprocess.
    Strict,
    /// Anything, inside the sandbox.
    Open,
}

/// The time, memory and other resources that one program may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Limits {
    pub timeout_ms: u64,
    /// Up to this much time does not count toward `timeout_ms`, if the program spends it waiting
    /// for a processor or the disk, or loading a library.
    #[serde(default)]
    pub max_wait_ms: u64,
    /// The limit on CPU time, for all processes together. Without it, the limit is twice
    /// `timeout_ms`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<u64>,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// The limit on standard output and standard error together.
    pub output_bytes: u64,
    /// The limit on processes and threads together.
    pub processes: u64,
    /// The limit on files, folders and links together.
    pub files: u64,
}

impl Limits {
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// These limits, raised to the time, memory and disk of `other` where those are higher.
    pub fn at_least(self, other: Self) -> Self {
        Self {
            timeout_ms: self.timeout_ms.max(other.timeout_ms),
            memory_bytes: self.memory_bytes.max(other.memory_bytes),
            disk_bytes: self.disk_bytes.max(other.disk_bytes),
            ..self
        }
    }

    pub fn cpu_time(&self) -> Duration {
        self.cpu_ms.map_or(self.timeout() * 2, Duration::from_millis)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_ms: 5000,
            max_wait_ms: 0,
            cpu_ms: None,
            memory_bytes: 1 << 30,
            disk_bytes: 256 << 20,
            output_bytes: 1 << 20,
            processes: 64,
            files: 10_000,
        }
    }
}

/// Content that a run was given, such as its standard input, named by its hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Input {
    pub name: String,
    pub sha256: String,
}

/// A program, with its inputs, limits and grants: all that an executor needs to run it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ExecRequest {
    pub program: Program,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stdin: Vec<u8>,
    pub args: Vec<String>,
    pub inputs: Vec<Attachment>,
    /// The tables that the harness loads. Each is among the inputs, as `NAME.csv` and
    /// `NAME.parquet`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<TableShape>,
    pub limits: Limits,
    pub grants: Grants,
    #[serde(skip)]
    pub provisions: Provisions,
    /// The session state in which the program starts, as `SESSION#TURN`.
    pub session: Option<String>,
    /// Earlier results, which a program finds in variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<(String, Value)>,
    /// The caller's own values, as tagged JSON, which a program finds in variables.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub variables: Map<String, Json>,
    pub seed: Option<u64>,
    pub policy: Policy,
    /// Modules that the strict policy allows beyond the language's own list.
    pub allow_imports: Vec<String>,
    /// Shell commands that the strict policy allows beyond the language's own list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_commands: Vec<String>,
    /// Whether the value will answer a question. If so, a value that quotes an error which the
    /// program caught counts as a failure.
    pub answering: bool,
    /// Whether to report the value after each step of the program.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub explains: bool,
    /// Whether plots that are shown, and not saved, come back as SVG instead of PNG.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plots_as_svg: bool,
    #[serde(default, skip_serializing_if = "Style::is_usual")]
    pub style: Style,
}

/// How much help a program gets, and what counts as its value.
///
/// abacist normally takes a value, calls `solution()` and supplies a missing import. A client of
/// another product's protocol, such as a grader that calls `/run_code`, wants none of that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    #[default]
    Usual,
    /// Run as the bare interpreter would: what the program prints is no value, and Python gets no
    /// help.
    Script,
    /// Run with no help, and take the last expression as the value, as a notebook does. In Python
    /// that value is an object of its forms (`text`, `html`, …), and the arguments are NAME=VALUE,
    /// for its environment.
    Cell,
}

impl Style {
    pub fn is_usual(&self) -> bool {
        *self == Self::Usual
    }
}

impl ExecRequest {
    /// A request with no inputs or grants, the default limits and the open policy.
    pub fn new(program: Program) -> Self {
        Self {
            program,
            stdin: Vec::new(),
            args: Vec::new(),
            inputs: Vec::new(),
            limits: Limits::default(),
            grants: Grants::default(),
            provisions: Provisions::default(),
            session: None,
            values: Vec::new(),
            variables: Map::new(),
            seed: None,
            policy: Policy::Open,
            allow_imports: Vec::new(),
            allow_commands: Vec::new(),
            answering: false,
            explains: false,
            plots_as_svg: false,
            style: Style::Usual,
            tables: Vec::new(),
        }
    }
}
