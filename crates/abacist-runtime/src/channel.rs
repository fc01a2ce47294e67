//! The two-way channel to a program's harness: JSON, each message behind a 32-bit length.
//!
//! The program can write to it too, so what arrives is bounded and may be anything.

use crate::{
    grants,
    job::{JobStage, SandboxJob, SessionAttempt},
};
use abacist_types::{
    Policy, Style, Value, ValueType, distinct_names,
    harness::{FromHarness, MAX_MESSAGE_BYTES},
};
use futures::{SinkExt, StreamExt};
use serde::Serialize;
use serde_json::{Map, Value as Json};
use std::io;
use tokio::{io::AsyncWriteExt, net::UnixStream};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

/// A message from the supervisor to a harness.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "a message is sent at once, and never stored")]
pub(crate) enum ToHarness<'a> {
    /// Check and run this program.
    Run {
        source: &'a str,
        args: &'a [String],
        seed: Option<u64>,
        policy: Policy,
        allow_imports: &'a [String],
        allow_commands: &'a [String],
        functions: &'a [String],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        callbacks: &'a [String],
        #[serde(skip_serializing_if = "Map::is_empty")]
        variables: &'a Map<String, Json>,
        /// Each table as its name and then its columns' types, between spaces.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tables: Vec<String>,
        /// The name of the program's only table, not counting side tables.
        #[serde(skip_serializing_if = "Option::is_none")]
        lone_table: Option<&'a str>,
        /// Whether the program may reach a table without naming it, so that all must be loaded.
        uses_reflection: bool,
        answering: bool,
        explains: bool,
        plots_as_svg: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        style: Option<Style>,
        memory_bytes: u64,
        is_first_try: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        compiled: Option<&'a str>,
        /// The rules of the static check that the request's grants turn off.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        lifted: Vec<&'static str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        values: Vec<(&'a str, ValueType, Json)>,
        #[serde(flatten)]
        attempt: Option<SessionAttempt<'a>>,
    },
    /// Become a session's sandbox.
    Hold {},
    /// In a session: make this attempt's state the session's, and end the other attempts.
    Keep(Option<u32>),
    /// In a session: end this attempt.
    Discard(u32),
    /// In a session: copy the active branch's state to a new branch with this number.
    Fork(u32),
    /// In a session: make this branch the active one.
    Switch(u32),
    /// In a session: end this branch, which is not the active one.
    EndBranch(u32),
    /// Warm up by running a fixed program, and say `ReadySandbox` again.
    Rehearse {},
    /// The result of the program's call of a host function.
    Returned(Json),
    /// The error of the program's call of a host function.
    Raised(String),
}

impl<'a> From<&SandboxJob<'a>> for ToHarness<'a> {
    fn from(job: &SandboxJob<'a>) -> Self {
        let request = job.request;
        let own_tables: Vec<_> = request.tables.iter().filter(|table| !table.is_aside).collect();
        Self::Run {
            source: &request.program.source,
            args: &request.args,
            seed: request.seed,
            policy: request.policy,
            allow_imports: &request.allow_imports,
            functions: &request.grants.functions,
            callbacks: &request.grants.callbacks,
            variables: &request.variables,
            allow_commands: &request.allow_commands,
            tables: request
                .tables
                .iter()
                .map(|table| {
                    table
                        .columns
                        .iter()
                        .fold(table.name.clone(), |text, column| text + " " + column.harness_type())
                })
                .collect(),
            lone_table: match &own_tables[..] {
                [only] => Some(&only.name),
                _ => None,
            },
            uses_reflection: !request.tables.is_empty()
                && job.profile.uses_reflection(&request.program.source),
            answering: request.answering,
            is_first_try: matches!(job.stage, JobStage::FirstTry(_)),
            explains: request.explains,
            plots_as_svg: request.plots_as_svg,
            style: if request.style.is_usual() || job.profile.reads_fields {
                None
            } else {
                Some(request.style)
            },
            memory_bytes: job.stated_limits.memory_bytes,
            compiled: job.binary().map(|binary| &*binary.compiled),
            lifted: grants::lifted(&request.grants),
            values: request
                .values
                .iter()
                .map(|(name, value)| (&**name, value.value_type(), content(value)))
                .collect(),
            attempt: job.attempt(),
        }
    }
}

/// An earlier result, as a harness is sent it. All but a table go as JSON text, which keeps every
/// digit.
fn content(value: &Value) -> Json {
    if value.value_type() == ValueType::Table {
        with_keys(value.json().clone())
    } else {
        value.exact_json().into()
    }
}

/// Gives each column of a table a `key` that no other has, for its name in a program.
pub fn with_keys(mut table: Json) -> Json {
    if let Some(columns) = table.get_mut("columns").and_then(Json::as_array_mut) {
        let name = |column: &Json| column["name"].as_str().unwrap_or_default().to_owned();
        let keys = distinct_names(&columns.iter().map(name).collect::<Vec<_>>());
        for (column, key) in columns.iter_mut().filter_map(Json::as_object_mut).zip(keys) {
            column.insert("key".into(), key.into());
        }
    }
    table
}

/// Encodes a message for a harness that has no JSON parser: each field's name and then its text,
/// each ended by a byte that UTF-8 never has. A list repeats its name.
fn as_fields(message: Json) -> Vec<u8> {
    let mut fields = Vec::new();
    for (name, value) in message["run"].as_object().into_iter().flatten() {
        for item in value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .filter(|item| !item.is_null())
        {
            let text = item.as_str().map_or_else(|| item.to_string(), String::from);
            fields.extend([name.as_bytes(), b"\xff", text.as_bytes(), b"\xff"].concat());
        }
    }
    fields
}

/// The supervisor's end of the channel to one harness.
pub(crate) struct Channel {
    frames: Framed<UnixStream, LengthDelimitedCodec>,
    sends_fields: bool,
}

impl Channel {
    pub fn new(socket: UnixStream, sends_fields: bool) -> Self {
        let frames =
            LengthDelimitedCodec::builder().max_frame_length(MAX_MESSAGE_BYTES).new_framed(socket);
        Self { frames, sends_fields }
    }

    pub async fn send(&mut self, message: &ToHarness<'_>) -> io::Result<()> {
        let body = if self.sends_fields {
            as_fields(serde_json::to_value(message)?)
        } else {
            serde_json::to_vec(message)?
        };
        self.frames.send(tokio_util::bytes::Bytes::from(body)).await
    }

    /// Whether a send was given up halfway.
    pub fn is_mid_message(&self) -> bool {
        !self.frames.write_buffer().is_empty()
    }

    /// The content that follows [`FromHarness::File`].
    pub async fn receive_content(&mut self, length: u64) -> Option<Vec<u8>> {
        let mut content = Vec::new();
        while (content.len() as u64) < length {
            content.extend_from_slice(&self.frames.next().await?.ok()?);
        }
        if content.len() as u64 == length { Some(content) } else { None }
    }

    pub async fn close(&mut self) {
        // It fails only if the program has gone.
        let _ = self.frames.get_mut().shutdown().await;
    }

    /// The next message, or `None` once the program has closed its end.
    pub async fn receive(&mut self) -> io::Result<Option<FromHarness>> {
        match self.frames.next().await {
            Some(Ok(frame)) => {
                Ok(Some(FromHarness::decode(&frame).ok_or(io::ErrorKind::InvalidData)?))
            }
            Some(Err(error)) if error.kind() == io::ErrorKind::InvalidData => Err(error),
            // A program that is killed may leave half a message, or ours unread.
            Some(Err(_)) | None => Ok(None),
        }
    }
}
