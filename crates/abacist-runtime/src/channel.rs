//! The two-way channel to a program's harness: JSON, each message behind a 32-bit length.
//!
//! The program can write to it too, so what arrives is bounded and may be anything.

use abacist_types::{
    ExecRequest, Policy,
    harness::{FromHarness, LONGEST_MESSAGE},
};
use futures::{SinkExt, StreamExt};
use serde::Serialize;
use std::io;
use tokio::{io::AsyncWriteExt, net::UnixStream};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToHarness<'a> {
    Run {
        source: &'a str,
        args: &'a [String],
        seed: Option<u64>,
        policy: Policy,
        allow_imports: &'a [String],
        functions: &'a [String],
        answering: bool,
    },
    /// Touch what a program will need, and say `Ready` again.
    Rehearse {},
    Returned(serde_json::Value),
    Raised(String),
}

impl<'a> From<&'a ExecRequest> for ToHarness<'a> {
    fn from(request: &'a ExecRequest) -> Self {
        Self::Run {
            source: &request.program.source,
            args: &request.args,
            seed: request.seed,
            policy: request.policy,
            allow_imports: &request.allow_imports,
            functions: &request.grants.functions,
            answering: request.answering,
        }
    }
}

pub(crate) struct Channel(Framed<UnixStream, LengthDelimitedCodec>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(LengthDelimitedCodec::builder().max_frame_length(LONGEST_MESSAGE).new_framed(socket))
    }

    pub async fn send(&mut self, message: &ToHarness<'_>) -> io::Result<()> {
        self.0.send(tokio_util::bytes::Bytes::from(serde_json::to_vec(message)?)).await
    }

    pub async fn close(&mut self) {
        // It fails only if the program has gone.
        let _ = self.0.get_mut().shutdown().await;
    }

    /// `None` once the program has closed its end.
    pub async fn receive(&mut self) -> io::Result<Option<FromHarness>> {
        match self.0.next().await {
            Some(Ok(frame)) => {
                Ok(Some(FromHarness::decode(&frame).ok_or(io::ErrorKind::InvalidData)?))
            }
            Some(Err(error)) if error.kind() == io::ErrorKind::InvalidData => Err(error),
            // A program that is killed may leave half a message, or ours unread.
            Some(Err(_)) | None => Ok(None),
        }
    }
}
