//! The front's side of one work request, from its ticket to its result.

use super::FrontState;
use crate::{
    broker::{REPLY_HEADER, Route, subject_of},
    is_a_file_name,
    messages::{
        FromWorker, FrontReply, FrontRequest, WorkKind, WorkRequest, WorkResult, encode, receive,
    },
    nats_stream::{self, NatsStream, PendingStream, SILENCE_TIMEOUT},
};
use abacist_runtime::{ExecEvent, Host, ProxyConnection};
use abacist_types::{Artifact, Error, ErrorKind::WorkerLost, OutputStream, Result};
use async_nats::HeaderMap;
use futures::{
    FutureExt, StreamExt,
    channel::mpsc,
    future::pending,
    stream::{self, FuturesUnordered},
};
use std::{path::Path, pin::pin, time::Duration};
use tokio::{
    io::{AsyncWriteExt, split},
    time::{sleep, timeout},
};
use tokio_util::bytes::Bytes;

/// A request up to this size travels in its ticket. A longer one follows on the stream.
const MAX_TICKET_BYTES: usize = 16 << 10;
/// An unanswered ticket is posted again after this long, in case a server of the broker has lost it
/// while this front's connection has held.
const TIME_TO_POST_AGAIN: Duration = Duration::from_secs(15);
const PAUSE_AFTER_A_REFUSAL: Duration = Duration::from_millis(200);

/// Where a ticket goes: to any worker of a route, or to one worker.
#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Queue(Route),
    Worker(&'a str),
}

/// Sends a work request to a worker, and serves the program's calls until the result arrives.
pub(super) struct WorkerCall<'a> {
    pub shared: &'a FrontState,
    pub host: &'a dyn Host,
    pub state_folder: Option<&'a Path>,
}

/// Why a request has no result. The program has done nothing outside its sandbox, so it can run
/// again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallLoss {
    /// No worker took the request, or the broker was lost.
    Transport,
    /// The worker was lost while it had the request.
    Worker,
}

impl WorkerCall<'_> {
    /// Encodes a work request for this call's host.
    pub fn work_request(&self, order: WorkKind, stdin: &[u8]) -> Result<Bytes> {
        let (tenant, serves_another) = (self.host.tenant().into(), self.host.serves_another());
        let watches_output = self.host.watches_output();
        encode(&WorkRequest { tenant, serves_another, watches_output, order }, &[stdin])
            .map(Bytes::from)
    }

    /// Sends an encoded request, and waits for its result. A program that is lost after it has
    /// reached the outside is an outer `Err`, since it must not run again.
    pub async fn send(
        &self,
        to: Destination<'_>,
        work_request: &Bytes,
    ) -> Result<Result<WorkResult, CallLoss>> {
        let interrupted = self.shared.broker.interrupted();
        let early = if work_request.len() <= MAX_TICKET_BYTES {
            work_request.clone()
        } else {
            Bytes::new()
        };
        let Some(mut nats_stream) = self.reach(to, early.clone()).await? else {
            return Ok(Err(CallLoss::Transport));
        };
        // If the line has ended, that shows when it is read.
        let _ = nats_stream.write_all(&work_request[early.len()..]).await;
        let mut has_reached_out = false;
        Ok(match self.converse(nats_stream, &mut has_reached_out).await {
            Some(outcome) => Ok(outcome?),
            None if has_reached_out => return Err(lost_after_reaching_out()),
            None if interrupted.now_or_never().is_some() => Err(CallLoss::Transport),
            None => Err(CallLoss::Worker),
        })
    }

    /// Posts a ticket, and waits for a worker to answer it. `early` is the part of the request that
    /// travels in the ticket.
    async fn reach(&self, to: Destination<'_>, early: Bytes) -> Result<Option<NatsStream>> {
        let (broker, mut headers) = (&self.shared.broker, HeaderMap::new());
        let pending_stream = PendingStream::new(broker).await?;
        let address = pending_stream.address.clone();
        headers.insert(REPLY_HEADER, address.as_str());
        let answered = pending_stream.answered(early.len());
        match to {
            Destination::Worker(id) => {
                let client = &broker.client;
                let sent =
                    client.publish_with_reply_and_headers(subject_of(id), address, headers, early);
                broker.context(sent.await)?;
                let nats_stream = timeout(SILENCE_TIMEOUT, answered).await.ok().flatten();
                if nats_stream.is_none() {
                    self.shared.registry.forget(id);
                }
                Ok(nats_stream)
            }
            Destination::Queue(route) => tokio::select! {
                biased;
                nats_stream = answered => Ok(nats_stream),
                refusal = self.post(route, headers, early) => refusal.map(|()| None),
            },
        }
    }

    /// Posts a ticket again and again. It returns only if the route has lost its workers, or the
    /// broker takes no ticket.
    async fn post(&self, route: Route, headers: HeaderMap, early: Bytes) -> Result<()> {
        let FrontState { broker, registry, .. } = self.shared;
        loop {
            let posting = broker.jetstream.publish_with_headers(
                route.subject(),
                headers.clone(),
                early.clone(),
            );
            if async { posting.await?.await }.await.is_err() {
                // A broker that has restarted has no stream yet.
                sleep(PAUSE_AFTER_A_REFUSAL).await;
                let _ = broker.work_stream().await;
                return Ok(());
            }
            sleep(TIME_TO_POST_AGAIN).await;
            registry.route_queue(&[route.tier], route.language).await?;
        }
    }

    /// Answers the worker's requests until it sends the result. `None` if the stream ends first.
    async fn converse(
        &self,
        nats_stream: NatsStream,
        has_reached_out: &mut bool,
    ) -> Option<Result<WorkResult>> {
        let (reader, mut writer) = split(nats_stream);
        let mut messages = pin!(stream::unfold(reader, |mut reader| async move {
            receive(&mut reader).await.map(|message| (message, reader))
        }));
        let (connect, connections) = mpsc::unbounded::<Box<dyn ProxyConnection>>();
        let mut carrying =
            pin!(self.host.serve_connections(connections.boxed()).then(|()| pending()));
        let mut answers = FuturesUnordered::new();
        loop {
            let message = tokio::select! {
                biased;
                never = &mut carrying => never,
                message = messages.next() => message?,
                Some(answer) = answers.next() => {
                    let answer: Result<Vec<u8>> = answer;
                    match answer {
                        Ok(bytes) => _ = writer.write_all(&bytes).await,
                        Err(error) => return Some(Err(error)),
                    }
                    continue;
                }
            };
            match message {
                Ok((FromWorker::Ask(question), _)) => {
                    *has_reached_out |= matches!(question, FrontRequest::Call(..));
                    answers.push(self.answer(question));
                }
                Ok((FromWorker::Connect(address), _)) => {
                    *has_reached_out = true;
                    let nats_stream =
                        nats_stream::answer(&self.shared.broker, &address, Bytes::new()).await;
                    // A host with no proxy takes no connection.
                    let _ = connect.unbounded_send(Box::new(nats_stream.ok()?));
                }
                Ok((FromWorker::Printed(stream), parts)) => {
                    // The caller has seen it, so the program cannot be run again unnoticed.
                    *has_reached_out = true;
                    let bytes = parts.concat();
                    self.host.on_event(match stream {
                        OutputStream::Stdout => ExecEvent::Stdout(&bytes),
                        OutputStream::Stderr => ExecEvent::Stderr(&bytes),
                    });
                }
                Ok((FromWorker::Done(outcome), parts)) => {
                    return Some(outcome.map(|outcome| with_contents(outcome, parts)));
                }
                Err(error) => return Some(Err(error)),
            }
        }
    }

    async fn answer(&self, question: FrontRequest) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        let answer: FrontReply = match question {
            FrontRequest::Call(name, arguments) => self.host.call(&name, arguments).await,
            FrontRequest::Input(key) => Ok(self.shared.inputs.put(&key).await?.into()),
            FrontRequest::Blob(name) => match self.state_folder {
                Some(state_folder) if is_a_file_name(&name) => {
                    (tokio::fs::read(state_folder.join(name)).await)
                        .map(|read| content = read)
                        .map(Into::into)
                        .map_err(|why| why.to_string())
                }
                _ => Err("it is no content of the session's".into()),
            },
        };
        encode(&answer, &[&content])
    }
}

/// Puts the contents that came as a message's parts back into the result's files.
fn with_contents(mut outcome: WorkResult, contents: Vec<Vec<u8>>) -> WorkResult {
    for (file, content) in outcome.files().into_iter().zip(contents) {
        *file = Artifact::new(file.name.clone(), file.media_type.clone(), content);
    }
    outcome
}

fn lost_after_reaching_out() -> Error {
    WorkerLost
        .error("the worker was lost after the program had used a host, a tool or a database, or streamed its output")
        .or_hint("the run's record has any write that it made")
}
