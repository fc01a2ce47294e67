//! The worker's side of one work request.

use super::{Slot, Worker};
use crate::{
    messages::{
        FromWorker, FrontReply, FrontRequest, WorkKind, WorkRequest, WorkResult, encode, receive,
    },
    nats_stream::{NatsStream, PendingStream, SILENCE_TIMEOUT},
};
use abacist_runtime::{ExecEvent, Host, ProxyConnection};
use abacist_types::{
    ErrorKind::{Storage, Usage},
    ExecRequest, OutputStream, Result, Value,
};
use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use tokio::{
    io::{AsyncWriteExt, copy_bidirectional, split},
    sync::{Mutex, mpsc},
    time::timeout,
};

/// How many of a program's connections are tunnelled at once: as many as the proxy serves.
const MAX_CONNECTIONS: usize = 64;

/// The [`Host`] of a program on a worker, which passes its calls and connections to the front.
pub(super) struct RemoteHost<'a> {
    pub worker: &'a Worker,
    tenant: String,
    serves_another: bool,
    watches_output: bool,
    /// A message is queued whole, so that a caller which is dropped cuts none in two.
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    answers: Mutex<mpsc::UnboundedReceiver<(FrontReply, Vec<Vec<u8>>)>>,
}

/// Reads a work request from the stream, carries it out, and sends the result. If the stream ends
/// first, the program is killed.
pub(super) async fn serve(
    worker: &Worker,
    nats_stream: NatsStream,
    slot: Option<Slot>,
) -> Option<()> {
    let (mut reader, mut writer) = split(nats_stream);
    let work_request = receive::<WorkRequest>(&mut reader).await?;
    let ((outgoing, mut to_send), (answered, answers)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let work = async move {
        let mut front = RemoteHost {
            worker,
            tenant: String::new(),
            serves_another: false,
            watches_output: false,
            outgoing,
            answers: answers.into(),
        };
        let mut outcome = async {
            let (WorkRequest { tenant, serves_another, watches_output, order }, mut parts) =
                work_request?;
            front.watches_output = watches_output;
            (front.tenant, front.serves_another) = (tenant, serves_another);
            front.carry_out(order, parts.pop().unwrap_or_default()).await
        }
        .await;
        drop(slot);
        let files = outcome.iter_mut().flat_map(WorkResult::files).map(|file| file.clone());
        let files: Vec<_> = files.collect();
        let contents: Vec<_> = files.iter().map(|file| file.content()).collect();
        front.tell(&FromWorker::Done(outcome), &contents);
    };
    let send = async {
        while let Some(bytes) = to_send.recv().await {
            writer.write_all(&bytes).await.ok()?;
        }
        Some(())
    };
    let listen = async {
        while let Some(Ok(answer)) = receive(&mut reader).await {
            let _ = answered.send(answer);
        }
    };
    tokio::select! {
        ((), sent) = async { tokio::join!(work, send) } => sent,
        () = listen => None,
    }
}

impl RemoteHost<'_> {
    async fn carry_out(&self, order: WorkKind, stdin: Vec<u8>) -> Result<WorkResult> {
        let Worker { executor, sessions, .. } = self.worker;
        match order {
            WorkKind::Run(sent) => {
                let request = self.with_its_inputs(sent.with(stdin)).await?;
                Ok(WorkResult::Ran(executor.execute(&request, self).await?.into()))
            }
            WorkKind::Hold(sent) => {
                sessions.open_session(self.with_its_inputs(sent.with(stdin)).await?, self).await
            }
            WorkKind::Session { sandbox, changes, op } => {
                sessions.carry_out(&sandbox, changes, op, self).await
            }
        }
    }

    /// Brings the request's inputs into this worker's cache, and asks the front for any that the
    /// broker lacks.
    async fn with_its_inputs(&self, request: ExecRequest) -> Result<ExecRequest> {
        for input in &request.inputs {
            let get = || self.worker.inputs.get(&input.content);
            if get().await.unwrap_or(false) {
                continue;
            }
            let put = self.ask(FrontRequest::Input(input.content.clone())).await;
            put.map_err(|why| Storage.error(why))?;
            // Another front may be putting it at the same time.
            if !get().await.unwrap_or(false) && !get().await? {
                let name = input.path.trim_start_matches("work/");
                return Err(Usage.error(format!("the input {name} is no longer in the cache")));
            }
        }
        Ok(request)
    }

    fn tell(&self, message: &FromWorker, parts: &[&[u8]]) {
        // The send cannot fail: the receiver lives as long as this host does.
        let _ = encode(message, parts).map(|bytes| self.outgoing.send(bytes));
    }

    /// Sends the front a request. Returns its reply, and the reply's one part.
    pub async fn ask(
        &self,
        question: FrontRequest,
    ) -> Result<(serde_json::Value, Vec<u8>), String> {
        let mut answers = self.answers.lock().await;
        self.tell(&FromWorker::Ask(question), &[]);
        let (answer, mut parts) = answers.recv().await.ok_or("the front has gone")?;
        Ok((answer?, parts.pop().unwrap_or_default()))
    }

    async fn tunnel(&self, mut connection: Box<dyn ProxyConnection>) -> Option<()> {
        let pending_stream = PendingStream::new(&self.worker.broker).await.ok()?;
        self.tell(&FromWorker::Connect(pending_stream.address.to_string()), &[]);
        let mut nats_stream = timeout(SILENCE_TIMEOUT, pending_stream.answered(0)).await.ok()??;
        copy_bidirectional(&mut connection, &mut nats_stream).await.ok().map(drop)
    }
}

#[async_trait]
impl Host for RemoteHost<'_> {
    fn on_event(&self, event: ExecEvent<'_>) {
        let (stream, bytes) = match event {
            ExecEvent::Stdout(bytes) => (OutputStream::Stdout, bytes),
            ExecEvent::Stderr(bytes) => (OutputStream::Stderr, bytes),
        };
        if self.watches_output && !bytes.is_empty() {
            self.tell(&FromWorker::Printed(stream), &[bytes]);
        }
    }

    fn tenant(&self) -> &str {
        &self.tenant
    }

    fn serves_another(&self) -> bool {
        self.serves_another
    }

    async fn serve_connections(&self, connections: BoxStream<'_, Box<dyn ProxyConnection>>) {
        let tunnel = |connection| async move { _ = self.tunnel(connection).await };
        connections.for_each_concurrent(MAX_CONNECTIONS, tunnel).await;
    }

    async fn call(&self, name: &str, arguments: Vec<Value>) -> Result<serde_json::Value, String> {
        self.ask(FrontRequest::Call(name.into(), arguments)).await.map(|(answer, _)| answer)
    }
}
