//! What fronts and workers say to each other. A change that an earlier release could not read needs
//! a new version in the broker's names.

use abacist_runtime::{Restored, Saved};
use abacist_types::{
    Artifact, Context, ErrorKind::Setup, ExecRequest, Execution, Failure, Isolation, Result, Value,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, io};
use tokio::io::{AsyncRead, AsyncReadExt};

/// A worker, as it announces itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    pub host: String,
    pub version: String,
    pub isolation: Isolation,
    /// As text, since a later release may have more.
    pub languages: Vec<String>,
    /// How many programs it runs at once. One that is leaving has 0.
    pub capacity: usize,
    pub running: usize,
    pub sessions: usize,
}

/// The first message on a line. Its one part is the program's standard input.
#[derive(Serialize, Deserialize)]
pub(crate) struct Errand {
    pub tenant: String,
    pub serves_another: bool,
    pub order: Order,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Run(Box<Sent>),
    Hold(Box<Sent>),
    /// For a holder whose state has changed `changes` times.
    Session {
        holder: String,
        changes: u64,
        chore: Chore,
    },
}

/// A request, with the provisions that no record holds.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sent {
    request: ExecRequest,
    environment: Vec<(String, String)>,
    authority: Option<String>,
}

impl Sent {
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

/// The methods of a [`Holder`](abacist_runtime::Holder).
#[derive(Serialize, Deserialize)]
pub(crate) enum Chore {
    Rejoin,
    Attempt(Box<Sent>, Vec<(String, String)>),
    Keep(Option<u32>),
    Discard(u32),
    Save(BTreeMap<String, String>, Vec<String>),
    Restore(Vec<[String; 3]>),
    Export(String),
    End,
}

impl Chore {
    pub fn changes_the_state(&self) -> bool {
        matches!(self, Self::Keep(Some(_)) | Self::Restore(_))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromWorker {
    /// It waits for an [`Answer`] before it asks again.
    Ask(Question),
    /// The program has connected to its proxy, and this is an invitation to that connection's line.
    Connect(String),
    Done(Result<Outcome>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    Call(String, Vec<Value>),
    /// To put this entry of the data cache in the broker.
    Input(String),
    /// For this content of the session's vault, as the answer's one part.
    Blob(String),
}

pub(crate) type Answer = Result<serde_json::Value, String>;

/// The contents of its files are its message's parts.
#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome {
    Ran(Box<Execution>),
    Held {
        holder: String,
        fit: String,
    },
    /// There is no such holder, or it has moved on.
    Gone,
    Attempted(u32, Box<Execution>),
    Obeyed(bool),
    Saved(Result<Vec<Saved>, Failure>),
    Restored(Restored),
    Exported(Result<(Vec<String>, Vec<Artifact>), Failure>),
}

impl Outcome {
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

/// The number of its parts, and then its JSON and each part, with their lengths.
pub(crate) fn encode(message: &impl Serialize, parts: &[&[u8]]) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(message).context(Setup, "cannot encode a message")?;
    let mut bytes = (parts.len() as u64).to_be_bytes().to_vec();
    for part in [&*json].iter().chain(parts) {
        bytes.extend_from_slice(&(part.len() as u64).to_be_bytes());
        bytes.extend_from_slice(part);
    }
    Ok(bytes)
}

/// `None` if the line has ended.
pub(crate) async fn receive<T: DeserializeOwned>(
    line: &mut (impl AsyncRead + Unpin),
) -> Option<Result<(T, Vec<Vec<u8>>)>> {
    let count = line.read_u64().await.ok()?;
    let (json, mut parts) = (part(line).await.ok()?, Vec::new());
    for _ in 0..count {
        parts.push(part(line).await.ok()?);
    }
    let message = serde_json::from_slice(&json).context(Setup, "cannot read a message");
    let unlike = "the fronts and the workers may be of different releases";
    Some(message.map(|message| (message, parts)).map_err(|error| error.or_hint(unlike)))
}

async fn part(line: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let (length, mut bytes) = (line.read_u64().await?, Vec::new());
    let is_whole = line.take(length).read_to_end(&mut bytes).await? as u64 == length;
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
            prop_assert!(!matches!(block_on(receive::<Errand>(&mut &*noise)), Some(Ok(_))));
        }
    }
}
