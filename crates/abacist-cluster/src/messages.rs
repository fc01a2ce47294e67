//! What fronts and workers say to each other. A change that an earlier release could not read needs
//! a new version in the broker's names.

use abacist_runtime::{RestoreResult, SavedVariable};
use abacist_types::{
    Artifact, Context, ErrorKind::Setup, ExecRequest, Execution, Failure, Isolation, OutputStream,
    Result, Value,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, io};
use tokio::io::{AsyncRead, AsyncReadExt};

/// A worker, as it announces itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerInfo {
    pub id: String,
    pub host: String,
    pub version: String,
    pub isolation: Isolation,
    /// The languages that the worker runs. They are text, since a later release may have more.
    pub languages: Vec<String>,
    /// How many programs the worker runs at once. One that is leaving has 0.
    pub capacity: usize,
    pub running: usize,
    pub sessions: usize,
}

/// What a front asks of a worker. It is the first message on a stream, and its one part is the
/// program's standard input.
#[derive(Serialize, Deserialize)]
pub(crate) struct WorkRequest {
    pub tenant: String,
    pub serves_another: bool,
    /// Whether the front wants the program's output as it is printed.
    #[serde(default)]
    pub watches_output: bool,
    pub order: WorkKind,
}

/// The work that a [`WorkRequest`] asks for.
#[derive(Serialize, Deserialize)]
pub(crate) enum WorkKind {
    /// Run a program in a fresh sandbox.
    Run(Box<WireRequest>),
    /// Make a sandbox for a session.
    Hold(Box<WireRequest>),
    /// Do something in a session's sandbox, whose state must have changed exactly `changes` times.
    Session {
        #[serde(rename = "holder")]
        sandbox: String,
        changes: u64,
        #[serde(rename = "chore")]
        op: SessionOp,
    },
}

/// An [`ExecRequest`] on its way to a worker, with the provisions that its own serialisation leaves
/// out.
#[derive(Serialize, Deserialize)]
pub(crate) struct WireRequest {
    request: ExecRequest,
    environment: Vec<(String, String)>,
    authority: Option<String>,
}

impl WireRequest {
    pub fn of(request: &ExecRequest) -> Box<Self> {
        let mut request = ExecRequest { stdin: Vec::new(), ..request.clone() };
        let provisions = std::mem::take(&mut request.provisions);
        Box::new(Self {
            request,
            environment: provisions.environment,
            authority: provisions.authority,
        })
    }

    pub fn with(self, stdin: Vec<u8>) -> ExecRequest {
        let mut request = ExecRequest { stdin, ..self.request };
        request.provisions.environment = self.environment;
        request.provisions.authority = self.authority;
        request
    }
}

/// A call of a method of a [`SessionSandbox`](abacist_runtime::SessionSandbox).
#[derive(Serialize, Deserialize)]
pub(crate) enum SessionOp {
    Rejoin,
    Attempt(Box<WireRequest>, Vec<(String, String)>),
    Keep(Option<u32>),
    Discard(u32),
    Save(BTreeMap<String, String>, Vec<String>),
    Restore(Vec<[String; 3]>),
    Export(String),
    End,
}

impl SessionOp {
    pub fn changes_the_state(&self) -> bool {
        matches!(self, Self::Keep(Some(_)) | Self::Restore(_))
    }
}

/// A message from a worker to the front whose request it is carrying out.
#[derive(Serialize, Deserialize)]
pub(crate) enum FromWorker {
    /// A request to the front. The worker waits for the [`FrontReply`] before it asks again.
    Ask(FrontRequest),
    /// The program has connected to its proxy. This is the address of a new stream for that
    /// connection.
    Connect(String),
    /// More of the program's output, which is the message's one part.
    Printed(OutputStream),
    Done(Result<WorkResult>),
}

/// What a worker needs from the front while it runs a program.
#[derive(Serialize, Deserialize)]
pub(crate) enum FrontRequest {
    /// Call this host function, with these arguments.
    Call(String, Vec<Value>),
    /// Upload this entry of the data cache to the broker.
    Input(String),
    /// Send this file of the session's state folder, as the reply's one part.
    Blob(String),
}

/// The front's reply to a [`FrontRequest`].
pub(crate) type FrontReply = Result<serde_json::Value, String>;

/// The result of a [`WorkRequest`]. The contents of its files travel as the message's parts.
#[derive(Serialize, Deserialize)]
pub(crate) enum WorkResult {
    Ran(Box<Execution>),
    /// A session's sandbox was made, or rejoined.
    Held {
        #[serde(rename = "holder")]
        sandbox: String,
        #[serde(rename = "fit")]
        sandbox_key: String,
    },
    /// There is no such session sandbox, or its state has changed since the front last used it.
    Gone,
    Attempted(u32, Box<Execution>),
    /// Whether a `Keep` or a `Discard` worked.
    Obeyed(bool),
    Saved(Result<Vec<SavedVariable>, Failure>),
    Restored(RestoreResult),
    Exported(Result<(Vec<String>, Vec<Artifact>), Failure>),
}

impl WorkResult {
    pub fn files(&mut self) -> Vec<&mut Artifact> {
        match self {
            Self::Ran(execution) | Self::Attempted(_, execution) => {
                execution.artifacts.iter_mut().collect()
            }
            Self::Saved(Ok(all)) => {
                all.iter_mut().flat_map(|one| one.pickle.iter_mut().chain(&mut one.datum)).collect()
            }
            Self::Exported(Ok((_, files))) => files.iter_mut().collect(),
            _ => Vec::new(),
        }
    }
}

/// Encodes a message with its parts, which are raw bytes: the number of parts, and then the JSON
/// and each part, each after its length.
pub(crate) fn encode(message: &impl Serialize, parts: &[&[u8]]) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(message).context(Setup, "cannot encode a message")?;
    let mut bytes = (parts.len() as u64).to_be_bytes().to_vec();
    for part in [&*json].iter().chain(parts) {
        bytes.extend_from_slice(&(part.len() as u64).to_be_bytes());
        bytes.extend_from_slice(part);
    }
    Ok(bytes)
}

/// Reads a message and its parts. `None` if the stream has ended.
pub(crate) async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
) -> Option<Result<(T, Vec<Vec<u8>>)>> {
    let count = stream.read_u64().await.ok()?;
    let (json, mut parts) = (part(stream).await.ok()?, Vec::new());
    for _ in 0..count {
        parts.push(part(stream).await.ok()?);
    }
    let message = serde_json::from_slice(&json).context(Setup, "cannot read a message");
    let unlike = "the fronts and the workers may be of different releases";
    Some(message.map(|message| (message, parts)).map_err(|error| error.or_hint(unlike)))
}

async fn part(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let (length, mut bytes) = (stream.read_u64().await?, Vec::new());
    let is_whole = stream.take(length).read_to_end(&mut bytes).await? as u64 == length;
    if is_whole { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::executor::block_on;
    use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), ..Default::default() })]

        #[test]
        fn a_message_arrives_whole_or_not_at_all(text: String, parts: Vec<Vec<u8>>, cut: Index) {
            let bytes = encode(&text, &parts.iter().map(|part| &**part).collect::<Vec<_>>()).unwrap();
            prop_assert_eq!(block_on(receive::<String>(&mut &bytes[..cut.index(bytes.len())])), None);
            prop_assert_eq!(block_on(receive(&mut &*bytes)), Some(Ok((text, parts))));
        }

        #[test]
        fn noise_is_no_message(noise: Vec<u8>) {
            prop_assert!(!matches!(block_on(receive::<WorkRequest>(&mut &*noise)), Some(Ok(_))));
        }
    }
}
