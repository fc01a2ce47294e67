//! One fork server, and the sandboxes that wait in it.

use crate::channel::{Channel, FromHarness};
use abacist_sandbox::{ForkServer, Process, Sandbox};
use abacist_types::{ErrorKind::Setup, Limits, Result};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};
use tokio::{io::AsyncReadExt, net::unix::pipe};
use tokio_util::task::AbortOnDropHandle;

/// Long enough for a fork server to load its libraries from a slow disk.
const TIME_TO_START: Duration = Duration::from_secs(120);

/// A sandbox whose harness waits for a program.
pub(crate) struct Ready {
    pub channel: Channel,
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
    pub process: Process,
    pub toolchain: String,
}

type Warming = AbortOnDropHandle<Result<Ready>>;

pub(crate) struct Pool {
    waiting: Mutex<VecDeque<(Limits, Warming)>>,
    server: Arc<dyn ForkServer>,
}

impl Pool {
    pub fn new(server: Box<dyn ForkServer>) -> Self {
        Self { waiting: Mutex::default(), server: server.into() }
    }

    pub fn is_alive(&self) -> bool {
        self.server.is_alive()
    }

    /// Starts warming sandboxes until `count` wait with these limits. Those with others go.
    pub fn fill(&self, limits: &Limits, count: usize) {
        let limits = at_fork(limits);
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.retain(|(own, _)| *own == limits);
        while waiting.len() < count {
            let server = self.server.clone();
            let warming = tokio::spawn(async move { warm(&*server, &limits).await });
            waiting.push_back((limits, AbortOnDropHandle::new(warming)));
        }
    }

    /// A sandbox that has run nothing, and never comes back. `spares` are left warming.
    pub async fn take(&self, limits: &Limits, spares: usize) -> Result<Ready> {
        let warming = {
            let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.pop_front_if(|(own, _)| *own == at_fork(limits))
        };
        let ready = match warming {
            Some((_, warming)) => warming.await.ok().and_then(Result::ok),
            None => None,
        };
        self.fill(limits, spares);
        match ready.filter(|ready| ready.process.is_alive()) {
            Some(ready) => Ok(ready),
            None => warm(&*self.server, limits).await,
        }
    }
}

/// The limits that are fixed when a sandbox is made. The supervisor holds the others.
fn at_fork(limits: &Limits) -> Limits {
    Limits { timeout_ms: 0, output_bytes: 0, ..*limits }
}

async fn warm(server: &dyn ForkServer, limits: &Limits) -> Result<Ready> {
    let warming = async {
        let Sandbox { channel, stdin, stdout, stderr, process } = server.fork(limits).await?;
        let mut channel = Channel::new(channel);
        if let Ok(Some(FromHarness::Ready { toolchain })) = channel.receive().await {
            return Ok(Ready { channel, stdin, stdout, stderr, process, toolchain });
        }
        process.stop();
        let ending = process.ended().await?;
        let mut said = String::new();
        let _ = stderr.take(8192).read_to_string(&mut said).await;
        let reason = said.trim().lines().last().map_or(ending.status.to_string(), String::from);
        Err(Setup.error(format!("the interpreter did not start in its sandbox: {reason}")))
    };
    let late = |_| Setup.error(format!("no sandbox was ready after {TIME_TO_START:?}"));
    tokio::time::timeout(TIME_TO_START, warming).await.map_err(late)?
}
