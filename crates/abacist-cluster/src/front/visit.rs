//! One errand to a worker, from its ticket to its outcome.

use super::Shared;
use crate::{
    broker::{LINE, Route, subject_of},
    is_a_file_name,
    line::{self, Invitation, LONGEST_SILENCE, Line},
    messages::{Answer, Errand, FromWorker, Order, Outcome, Question, encode, receive},
};
use abacist_runtime::{Connection, Host};
use abacist_types::{Artifact, Error, ErrorKind::WorkerLost, Result};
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

/// A longer errand follows on the line.
const LONGEST_TICKET: usize = 16 << 10;
/// In case a server of the broker has lost it, while this front's connection has held.
const TIME_TO_POST_AGAIN: Duration = Duration::from_secs(15);
const PAUSE_AFTER_A_REFUSAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Queue(Route),
    Worker(&'a str),
}

pub(super) struct Visit<'a> {
    pub shared: &'a Shared,
    pub host: &'a dyn Host,
    pub vault: Option<&'a Path>,
}

/// Why there is no outcome. The program has done nothing outside its sandbox.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    /// No worker took the errand, or the broker was lost.
    Way,
    Worker,
}

impl Visit<'_> {
    pub fn errand(&self, order: Order, stdin: &[u8]) -> Result<Bytes> {
        let (tenant, serves_another) = (self.host.tenant().into(), self.host.serves_another());
        encode(&Errand { tenant, serves_another, order }, &[stdin]).map(Bytes::from)
    }

    pub async fn make(&self, to: Destination<'_>, errand: &Bytes) -> Result<Result<Outcome, Loss>> {
        let interrupted = self.shared.broker.interrupted();
        let early = if errand.len() <= LONGEST_TICKET { errand.clone() } else { Bytes::new() };
        let Some(mut line) = self.reach(to, early.clone()).await? else {
            return Ok(Err(Loss::Way));
        };
        // If the line has ended, that shows when it is read.
        let _ = line.write_all(&errand[early.len()..]).await;
        let mut has_reached_out = false;
        Ok(match self.converse(line, &mut has_reached_out).await {
            Some(outcome) => Ok(outcome?),
            None if has_reached_out => return Err(lost_after_reaching_out()),
            None if interrupted.now_or_never().is_some() => Err(Loss::Way),
            None => Err(Loss::Worker),
        })
    }

    async fn reach(&self, to: Destination<'_>, early: Bytes) -> Result<Option<Line>> {
        let (broker, mut headers) = (&self.shared.broker, HeaderMap::new());
        let invitation = Invitation::new(broker).await?;
        let address = invitation.address.clone();
        headers.insert(LINE, address.as_str());
        let answered = invitation.answered(early.len());
        match to {
            Destination::Worker(id) => {
                let client = &broker.client;
                let sent =
                    client.publish_with_reply_and_headers(subject_of(id), address, headers, early);
                broker.using(sent.await)?;
                let line = timeout(LONGEST_SILENCE, answered).await.ok().flatten();
                line.is_none().then(|| self.shared.roster.forget(id));
                Ok(line)
            }
            Destination::Queue(route) => tokio::select! {
                biased;
                line = answered => Ok(line),
                refusal = self.post(route, headers, early) => refusal.map(|()| None),
            },
        }
    }

    /// It ends only if the route has lost its workers, or the broker takes no ticket.
    async fn post(&self, route: Route, headers: HeaderMap, early: Bytes) -> Result<()> {
        let Shared { broker, roster, .. } = self.shared;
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
            roster.lane(&[route.tier], route.language).await?;
        }
    }

    /// `None` if the line ends first.
    async fn converse(&self, line: Line, has_reached_out: &mut bool) -> Option<Result<Outcome>> {
        let (reader, mut writer) = split(line);
        let mut messages = pin!(stream::unfold(reader, |mut reader| async move {
            receive(&mut reader).await.map(|message| (message, reader))
        }));
        let (connect, connections) = mpsc::unbounded::<Box<dyn Connection>>();
        let mut carrying = pin!(self.host.carry(connections.boxed()).then(|()| pending()));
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
                    *has_reached_out |= matches!(question, Question::Call(..));
                    answers.push(self.answer(question));
                }
                Ok((FromWorker::Connect(address), _)) => {
                    *has_reached_out = true;
                    let line = line::answer(&self.shared.broker, &address, Bytes::new()).await;
                    // A host with no proxy takes none.
                    let _ = connect.unbounded_send(Box::new(line.ok()?));
                }
                Ok((FromWorker::Done(outcome), parts)) => {
                    return Some(outcome.map(|outcome| with_contents(outcome, parts)));
                }
                Err(error) => return Some(Err(error)),
            }
        }
    }

    async fn answer(&self, question: Question) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        let answer: Answer = match question {
            Question::Call(name, arguments) => self.host.call(&name, arguments).await,
            Question::Input(key) => Ok(self.shared.inputs.put(&key).await?.into()),
            Question::Blob(name) => match self.vault.filter(|_| is_a_file_name(&name)) {
                Some(vault) => (tokio::fs::read(vault.join(name)).await)
                    .map(|read| content = read)
                    .map(Into::into)
                    .map_err(|why| why.to_string()),
                None => Err("it is no content of the session's".into()),
            },
        };
        encode(&answer, &[&content])
    }
}

fn with_contents(mut outcome: Outcome, contents: Vec<Vec<u8>>) -> Outcome {
    for (file, content) in outcome.files().into_iter().zip(contents) {
        *file = Artifact::new(file.name.clone(), file.media_type.clone(), content);
    }
    outcome
}

fn lost_after_reaching_out() -> Error {
    WorkerLost
        .error("the worker was lost after the program had used a host, a tool or a database")
        .or_hint("the run's record has any write that it made")
}
