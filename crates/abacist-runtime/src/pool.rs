//! One fork server, and the sandboxes that wait in it.

use crate::{
    channel::Channel,
    queue::{Reservation, SpareBudget},
};
use abacist_sandbox::{ForkServer, Process, Sandbox};
use abacist_types::{ErrorKind::Setup, Limits, Result, harness::FromHarness, last_line};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::{io::AsyncReadExt, net::unix::pipe, runtime::Handle};
use tokio_util::task::AbortOnDropHandle;

/// Long enough for a fork server to load its libraries from a slow disk.
const TIME_TO_START: Duration = Duration::from_secs(120);
/// Freeing a large program's memory takes the kernel a while.
pub(crate) const TIME_TO_DIE: Duration = Duration::from_secs(10);

/// The supervisor's ends of a program's streams.
pub(crate) struct Streams {
    pub channel: Channel,
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

/// A sandbox whose harness waits for a program.
pub(crate) struct Ready {
    pub streams: Streams,
    pub process: Process,
    pub toolchain: String,
}

struct Spare {
    limits: Limits,
    warming: AbortOnDropHandle<Result<Ready>>,
    _memory: Reservation,
}

pub(crate) struct Pool {
    waiting: Mutex<VecDeque<Spare>>,
    server: Arc<dyn ForkServer>,
    /// How many sandboxes to keep warm.
    spares: usize,
    budget: SpareBudget,
}

impl Pool {
    pub fn new(server: Box<dyn ForkServer>, spares: usize, budget: SpareBudget) -> Self {
        Self { waiting: Mutex::default(), server: server.into(), spares, budget }
    }

    pub fn is_alive(&self) -> bool {
        self.server.is_alive()
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<Spare>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts warming sandboxes with these limits, and at least `least`. Those with others go.
    pub fn fill(&self, limits: &Limits, least: usize) {
        let limits = at_fork(limits);
        let mut waiting = self.waiting();
        waiting.retain(|spare| spare.limits == limits);
        while waiting.len() < self.spares.max(least)
            && let Some(memory) = self.budget.reserve()
        {
            let server = self.server.clone();
            let warming = tokio::spawn(async move { warm(&*server, &limits).await });
            waiting.push_back(Spare {
                limits,
                warming: AbortOnDropHandle::new(warming),
                _memory: memory,
            });
        }
    }

    /// A sandbox that has run nothing, and never comes back.
    pub async fn take(&self, limits: &Limits) -> Result<Ready> {
        let spare = self.waiting().pop_front_if(|spare| spare.limits == at_fork(limits));
        // While another is left, the refill waits until the program has run, and does not slow it.
        if spare.is_none() || self.waiting().is_empty() {
            self.fill(limits, 0);
        }
        if let Some(spare) = spare
            && let Ok(Ok(ready)) = spare.warming.await
            && ready.process.is_alive()
        {
            return Ok(ready);
        }
        warm(&*self.server, limits).await
    }
}

/// A sandbox that has been given a program. Dropped, it is killed at once and cleared away later.
pub(crate) struct InUse {
    held: Option<(Process, Reservation)>,
    pool: Arc<Pool>,
    limits: Limits,
}

impl InUse {
    pub fn new(process: Process, memory: Reservation, pool: Arc<Pool>, limits: Limits) -> Self {
        Self { held: Some((process, memory)), pool, limits }
    }

    pub fn process(&self) -> &Process {
        &self.held.as_ref().expect("only `drop` takes it").0
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let Some((process, memory)) = self.held.take() else { return };
        process.stop();
        let (pool, limits) = (Arc::downgrade(&self.pool), self.limits);
        let Ok(runtime) = Handle::try_current() else { return };
        runtime.spawn(async move {
            let _ = tokio::time::timeout(TIME_TO_DIE, process.retire()).await;
            drop(memory);
            pool.upgrade().iter().for_each(|pool| pool.fill(&limits, 0));
        });
    }
}

/// The limits that are fixed when a sandbox is made. The supervisor holds the others.
fn at_fork(limits: &Limits) -> Limits {
    Limits { timeout_ms: 0, cpu_ms: None, output_bytes: 0, ..*limits }
}

async fn warm(server: &dyn ForkServer, limits: &Limits) -> Result<Ready> {
    let warming = async {
        let Sandbox { channel, stdin, stdout, stderr, mut process } = server.fork(limits).await?;
        let mut channel = Channel::new(channel);
        if let Ok(Some(FromHarness::Ready { toolchain })) = channel.receive().await {
            process.settle(limits).await;
            return Ok(Ready {
                streams: Streams { channel, stdin, stdout, stderr },
                process,
                toolchain,
            });
        }
        process.stop();
        let ending = process.ended().await?;
        let mut said = Vec::new();
        let _ = stderr.take(8192).read_to_end(&mut said).await;
        let reason = last_line(&said).unwrap_or(ending.status.to_string());
        Err(Setup.error(format!("the interpreter did not start in its sandbox: {reason}")))
    };
    let late = |_| Setup.error(format!("no sandbox was ready after {TIME_TO_START:?}"));
    tokio::time::timeout(TIME_TO_START, warming).await.map_err(late)?
}
