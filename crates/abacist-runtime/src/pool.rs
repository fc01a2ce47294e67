//! One fork server, and the sandboxes that wait in it.

use crate::{
    Profile,
    channel::{Channel, ToHarness},
    queue::{Reservation, SpareBudget},
};
use abacist_sandbox::{ForkServer, Process, Sandbox};
use abacist_types::{ErrorKind::Setup, Isolation, Limits, Result, harness::FromHarness, last_line};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, unix::pipe},
    runtime::Handle,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// Long enough for a fork server to load its libraries from a slow disk.
const TIME_TO_START: Duration = Duration::from_secs(120);
/// A sandbox that nobody has come for by then rehearses. Under load, that would only add work.
/// One that took long to start waits half that time, since its rehearsal takes long too.
const PAUSE_BEFORE_REHEARSAL: Duration = Duration::from_millis(1);
/// A program that has finished is killed this much later. To tear it down takes the kernel longer
/// than the run did, and would hold up the caller, whose core it tends to get.
const TIME_TO_ANSWER: Duration = Duration::from_millis(1);
/// Freeing a large program's memory takes the kernel a while.
pub(crate) const TIME_TO_DIE: Duration = Duration::from_secs(10);

/// The supervisor's ends of a program's streams.
pub(crate) struct Streams {
    pub channel: Channel,
    /// Closed once it has been fed.
    pub stdin: Option<pipe::Sender>,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
    pub proxy: Option<TcpListener>,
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
    wanted: CancellationToken,
    _memory: Reservation,
}

pub(crate) struct Pool {
    waiting: Mutex<VecDeque<Spare>>,
    server: Arc<dyn ForkServer>,
    profile: &'static Profile,
    pub isolation: Isolation,
    /// How many sandboxes to keep warm.
    spares: usize,
    budget: SpareBudget,
}

impl Pool {
    pub fn new(
        server: Box<dyn ForkServer>,
        profile: &'static Profile,
        isolation: Isolation,
        spares: usize,
        budget: SpareBudget,
    ) -> Self {
        Self {
            waiting: Mutex::default(),
            server: server.into(),
            profile,
            isolation,
            spares,
            budget,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.server.is_alive()
    }

    pub fn warm(&self) -> usize {
        self.waiting().iter().filter(|spare| spare.warming.is_finished()).count()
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
            let (server, wanted) = (self.server.clone(), CancellationToken::new());
            let (profile, unless_wanted) = (self.profile, Some(wanted.clone()));
            let warming =
                tokio::spawn(async move { warm(&*server, profile, &limits, unless_wanted).await });
            let warming = AbortOnDropHandle::new(warming);
            waiting.push_back(Spare { limits, warming, wanted, _memory: memory });
        }
    }

    pub fn discard_spares(&self) {
        self.waiting().clear();
    }

    /// A sandbox that has run nothing, and never comes back.
    pub async fn take(&self, limits: &Limits) -> Result<Ready> {
        let spare = {
            let mut waiting = self.waiting();
            // The one that rehearsed last is likeliest to be in the processor's cache.
            let best = waiting.iter().rposition(|spare| spare.warming.is_finished()).unwrap_or(0);
            let fits = waiting.get(best).is_some_and(|spare| spare.limits == at_fork(limits));
            fits.then(|| waiting.remove(best)).flatten()
        };
        spare.iter().for_each(|spare| spare.wanted.cancel());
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
        warm(&*self.server, self.profile, limits, None).await
    }
}

/// A sandbox that has been given a program. Dropped, it is killed, and cleared away in due course.
pub(crate) struct InUse {
    held: Option<(Ready, Option<Reservation>)>,
    pool: Arc<Pool>,
    limits: Limits,
    has_finished: bool,
}

impl InUse {
    pub fn new(ready: Ready, memory: Option<Reservation>, pool: Arc<Pool>, limits: Limits) -> Self {
        Self { held: Some((ready, memory)), pool, limits, has_finished: false }
    }

    pub fn sandbox(&mut self) -> &mut Ready {
        &mut self.held.as_mut().expect("only `drop` takes it").0
    }

    pub fn finish(mut self) {
        self.has_finished = true;
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let Some((Ready { streams, process, .. }, memory)) = self.held.take() else { return };
        if !(self.has_finished && process.set_fuse(Some(TIME_TO_ANSWER))) {
            process.stop();
        }
        let (pool, limits) = (Arc::downgrade(&self.pool), self.limits);
        let Ok(runtime) = Handle::try_current() else { return };
        runtime.spawn(async move {
            let _ = timeout(TIME_TO_DIE, process.retire()).await;
            drop((streams, memory));
            pool.upgrade().iter().for_each(|pool| pool.fill(&limits, 0));
        });
    }
}

/// The limits that are fixed when a sandbox is made. The supervisor holds the others.
fn at_fork(limits: &Limits) -> Limits {
    Limits { timeout_ms: 0, cpu_ms: None, output_bytes: 0, ..*limits }
}

/// A sandbox that is given `wanted` rehearses, unless that is cancelled first.
async fn warm(
    server: &dyn ForkServer,
    profile: &Profile,
    limits: &Limits,
    wanted: Option<CancellationToken>,
) -> Result<Ready> {
    let warming = async {
        let Sandbox { channel, stdin, stdout, stderr, mut process, proxy } =
            server.fork(limits).await?;
        let mut channel = Channel::new(channel, profile.reads_fields);
        let started = Instant::now();
        let mut greeting = channel.receive().await;
        if let Some(wanted) = wanted
            && timeout(PAUSE_BEFORE_REHEARSAL.max(started.elapsed() / 2), wanted.cancelled())
                .await
                .is_err()
            && channel.send(&ToHarness::Rehearse {}).await.is_ok()
        {
            greeting = channel.receive().await;
            // This brings its entries in `/proc` into the kernel's cache.
            process.glance(limits);
        }
        if let Ok(Some(FromHarness::Ready { toolchain })) = greeting {
            process.settle().await;
            let streams = Streams { channel, stdin: Some(stdin), stdout, stderr, proxy };
            return Ok(Ready { streams, process, toolchain });
        }
        process.stop();
        let ending = process.ended().await?;
        let mut said = Vec::new();
        let _ = stderr.take(8192).read_to_end(&mut said).await;
        let reason = last_line(&said).unwrap_or(ending.status.to_string());
        Err(Setup.error(format!("the interpreter did not start in its sandbox: {reason}")))
    };
    let late = |_| Setup.error(format!("no sandbox was ready after {TIME_TO_START:?}"));
    timeout(TIME_TO_START, warming).await.map_err(late)?
}
