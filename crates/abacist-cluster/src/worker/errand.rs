//! The worker's end of one line.

use super::{Slot, Worker};
use crate::{
    line::{Invitation, LONGEST_SILENCE, Line},
    messages::{Answer, Errand, FromWorker, Order, Outcome, Question, encode, receive},
};
use abacist_runtime::{Connection, Host};
use abacist_types::{
    ErrorKind::{Storage, Usage},
    ExecRequest, Result, Value,
};
use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use tokio::{
    io::{AsyncWriteExt, copy_bidirectional, split},
    sync::{Mutex, mpsc},
    time::timeout,
};

/// As many as the proxy serves at once.
const MOST_CONNECTIONS: usize = 64;

/// The front, as a program's host.
pub(super) struct Front<'a> {
    pub worker: &'a Worker,
    tenant: String,
    serves_another: bool,
    /// A message is queued whole, so that a caller which is dropped cuts none in two.
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    answers: Mutex<mpsc::UnboundedReceiver<(Answer, Vec<Vec<u8>>)>>,
}

/// If the line ends first, the program is killed.
pub(super) async fn serve(worker: &Worker, line: Line, slot: Option<Slot>) -> Option<()> {
    let (mut reader, mut writer) = split(line);
    let errand = receive::<Errand>(&mut reader).await?;
    let ((outgoing, mut to_send), (answered, answers)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let work = async move {
        let mut front = Front {
            worker,
            tenant: String::new(),
            serves_another: false,
            outgoing,
            answers: answers.into(),
        };
        let mut outcome = async {
            let (Errand { tenant, serves_another, order }, mut parts) = errand?;
            (front.tenant, front.serves_another) = (tenant, serves_another);
            front.carry_out(order, parts.pop().unwrap_or_default()).await
        }
        .await;
        drop(slot);
        let files = outcome.iter_mut().flat_map(Outcome::files).map(|file| file.clone());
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

impl Front<'_> {
    async fn carry_out(&self, order: Order, stdin: Vec<u8>) -> Result<Outcome> {
        let Worker { executor, sessions, .. } = self.worker;
        match order {
            Order::Run(sent) => {
                let request = self.with_its_inputs(sent.with(stdin)).await?;
                Ok(Outcome::Ran(executor.execute(&request, self).await?.into()))
            }
            Order::Hold(sent) => {
                sessions.hold(self.with_its_inputs(sent.with(stdin)).await?, self).await
            }
            Order::Session { holder, changes, chore } => {
                sessions.carry_out(&holder, changes, chore, self).await
            }
        }
    }

    async fn with_its_inputs(&self, request: ExecRequest) -> Result<ExecRequest> {
        for input in &request.inputs {
            let get = || self.worker.inputs.get(&input.content);
            if get().await.unwrap_or(false) {
                continue;
            }
            let put = self.ask(Question::Input(input.content.clone())).await;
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
        // Its reader lives as long as this does.
        let _ = encode(message, parts).map(|bytes| self.outgoing.send(bytes));
    }

    /// With the answer's part.
    pub async fn ask(&self, question: Question) -> Result<(serde_json::Value, Vec<u8>), String> {
        let mut answers = self.answers.lock().await;
        self.tell(&FromWorker::Ask(question), &[]);
        let (answer, mut parts) = answers.recv().await.ok_or("the front has gone")?;
        Ok((answer?, parts.pop().unwrap_or_default()))
    }

    async fn tunnel(&self, mut connection: Box<dyn Connection>) -> Option<()> {
        let invitation = Invitation::new(&self.worker.broker).await.ok()?;
        self.tell(&FromWorker::Connect(invitation.address.to_string()), &[]);
        let mut line = timeout(LONGEST_SILENCE, invitation.answered(0)).await.ok()??;
        copy_bidirectional(&mut connection, &mut line).await.ok().map(drop)
    }
}

#[async_trait]
impl Host for Front<'_> {
    fn tenant(&self) -> &str {
        &self.tenant
    }

    fn serves_another(&self) -> bool {
        self.serves_another
    }

    async fn carry(&self, connections: BoxStream<'_, Box<dyn Connection>>) {
        let tunnel = |connection| async move { _ = self.tunnel(connection).await };
        connections.for_each_concurrent(MOST_CONNECTIONS, tunnel).await;
    }

    async fn call(&self, name: &str, arguments: Vec<Value>) -> Result<serde_json::Value, String> {
        self.ask(Question::Call(name.into(), arguments)).await.map(|(answer, _)| answer)
    }
}
