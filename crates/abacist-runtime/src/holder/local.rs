//! A session's sandbox on this machine. One process in it holds Python's state, and each attempt is a fork of that.
//!
//! Nothing in there is trusted to keep to this. If an attempt does not end when it is told to, or
//! anything runs between attempts, the sandbox is killed, and the engine restores what was saved.

use super::{Holder, Restored, Saved, Variable, fit};
use crate::{
    Host,
    channel::ToHarness,
    files::{self, MOST_ARTIFACT_BYTES},
    job::{Attempt, Job, Stage},
    pool::{Pool, Ready},
    queue::Queue,
    supervise::attempt,
    verdict,
};
use abacist_sandbox::SCRATCH;
use abacist_toolchain::Cache;
use abacist_types::{
    Artifact, ErrorKind::Setup, ExecRequest, Execution, Failure, FailureKind, Limits, Policy,
    Result, Style, harness::FromHarness,
};
use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};
use tokio::{
    runtime::Handle,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// The first process, the one that holds the state, and those of a vote's samples.
pub(crate) const OWN_PROCESSES: u64 = 2 + 100;
const TIME_TO_OBEY: Duration = Duration::from_secs(10);
/// To save or restore all of a state.
const TIME_FOR_A_CHORE: Duration = Duration::from_secs(300);
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// Processes that are on their way out take some.
const IDLE_CPU_MICROS: u64 = 2_000_000;

pub(crate) struct LocalHolder {
    /// First, so that its sandbox goes before the fork server does.
    idle: Option<Idle>,
    pool: Arc<Pool>,
    queue: Arc<Queue>,
    cache: Cache,
    /// That for which it was made.
    request: ExecRequest,
    ceiling: u64,
    attempts: u32,
    /// Those that have gone well, and wait to be kept.
    candidates: Vec<u32>,
}

struct Idle {
    wanted: CancellationToken,
    guard: AbortOnDropHandle<Option<Ready>>,
}

/// Gives the sandbox back to its guard, however the work with it ends.
struct Lent<'a> {
    ready: Option<Ready>,
    idle: &'a mut Option<Idle>,
    limits: Limits,
    /// The attempt that is under way.
    unfinished: Option<u32>,
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        if let (Some(ready), Ok(runtime)) = (self.ready.take(), Handle::try_current()) {
            let wanted = CancellationToken::new();
            let guard = runtime.spawn(guard(ready, self.limits, self.unfinished, wanted.clone()));
            *self.idle = Some(Idle { wanted, guard: AbortOnDropHandle::new(guard) });
        }
    }
}

/// Returns the sandbox when it is `wanted`, if it has kept still.
async fn guard(
    mut ready: Ready,
    limits: Limits,
    unfinished: Option<u32>,
    wanted: CancellationToken,
) -> Option<Ready> {
    if let Some(number) = unfinished {
        attempt::abandon(&mut ready.streams, number).await?;
    }
    ready.process.set_fuse(None);
    let process = &ready.process;
    let misbehaves = async {
        let mut least = u64::MAX;
        loop {
            sleep(IDLE_INTERVAL).await;
            let now = process.measure(&limits);
            // Under gVisor, the first reading is empty.
            least = least.min(Some(now.cpu_micros).filter(|_| now.tasks > 0).unwrap_or(least));
            if now.cpu_micros.saturating_sub(least) > IDLE_CPU_MICROS
                || now.memory_bytes > limits.memory_bytes
                || now.disk_bytes > limits.disk_bytes.next_multiple_of(64 << 10)
            {
                return;
            }
        }
    };
    tokio::select! {
        () = wanted.cancelled() => {}
        _ = process.ended() => return None,
        () = misbehaves => return None,
    }
    Some(ready)
}

impl LocalHolder {
    pub(crate) async fn new(
        mut ready: Ready,
        pool: Arc<Pool>,
        queue: Arc<Queue>,
        cache: Cache,
        job: &Job<'_>,
        ceiling: u64,
    ) -> Result<Self> {
        ready
            .streams
            .channel
            .send(&ToHarness::Hold {})
            .await
            .map_err(|_| Setup.error("the session's sandbox did not start"))?;
        let mut idle = None;
        drop(Lent { ready: Some(ready), idle: &mut idle, limits: job.limits, unfinished: None });
        Ok(Self {
            idle,
            pool,
            queue,
            cache,
            request: job.request.clone(),
            ceiling,
            attempts: 0,
            candidates: Vec::new(),
        })
    }

    async fn borrow(idle: &mut Option<Idle>, limits: Limits) -> Lent<'_> {
        let mut ready = None;
        if let Some(Idle { wanted, guard }) = idle.take() {
            wanted.cancel();
            ready = guard.await.ok().flatten();
        }
        Lent { ready, idle, limits, unfinished: None }
    }

    fn limits(&self) -> Limits {
        Job::new(&self.request, Stage::Hold, self.pool.isolation).limits
    }

    async fn run(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        most_bytes: u64,
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>> {
        self.attempts += 1;
        let (number, isolation, limits) = (self.attempts, self.pool.isolation, self.limits());
        let attempt =
            Attempt { number, files, most_bytes, others: 2 + self.candidates.len() as u64 };
        let job = Job::new(request, Stage::Attempt(attempt), isolation);
        let _admitted = self.queue.admit(host.tenant(), self.ceiling, &job.stated_limits).await?;
        let mut lent = Self::borrow(&mut self.idle, limits).await;
        let Some(ready) = &mut lent.ready else { return Ok(None) };
        lent.unfinished = Some(number);
        let (observed, collected, has_survived) =
            attempt::supervise(ready, &job, number, host, &self.cache).await?;
        lent.unfinished = None;
        let paths =
            Vec::from_iter(ready.process.host_folder().map(|folder| (folder, Path::new(SCRATCH))));
        let mut execution = verdict::judge(observed, &job, isolation, &paths);
        execution.toolchain.clone_from(&ready.toolchain);
        if execution.error.is_none() {
            files::add_artifacts(&mut execution, collected, most_bytes);
            self.candidates.push(number);
        } else {
            let _ = ready.streams.channel.send(&ToHarness::Discard(number)).await;
        }
        if !has_survived {
            lent.ready = None;
        }
        Ok(Some((number, execution)))
    }

    /// Calls a function of the harness's `state` module, as an attempt.
    async fn chore<T: DeserializeOwned>(
        &mut self,
        function: &str,
        argument: impl Serialize,
    ) -> Result<(u32, T, Vec<Artifact>), Failure> {
        let lost = |why: &str| Failure::new(FailureKind::Runtime, "Lost", why);
        let mut request = ExecRequest {
            policy: Policy::Open,
            answering: false,
            explains: false,
            values: Vec::new(),
            style: Style::Usual,
            ..self.request.clone()
        };
        request.program.source = format!("__import__('_abacist.state').state.{function}()");
        request.args = vec![serde_json::json!(argument).to_string()];
        request.grants.functions.clear();
        (request.limits.timeout_ms, request.limits.cpu_ms) =
            (TIME_FOR_A_CHORE.as_millis() as u64, None);
        let ran = self
            .run(&request, &[], request.limits.memory_bytes, &())
            .await
            .map_err(|error| lost(&error.message))?;
        let (number, execution) = ran.ok_or_else(|| lost("the session's sandbox has gone"))?;
        if let Some(failure) = execution.error {
            return Err(Failure::new(failure.kind, &failure.name, failure.message));
        }
        let reply = execution.result.and_then(|reply| serde_json::from_str(reply.text()).ok());
        Ok((
            number,
            reply.ok_or_else(|| lost("the session's sandbox gave no account"))?,
            execution.artifacts,
        ))
    }
}

#[async_trait]
impl Holder for LocalHolder {
    fn fit(&self) -> String {
        fit(&self.request)
    }

    fn is_alive(&self) -> bool {
        self.idle.as_ref().is_some_and(|idle| !idle.guard.is_finished())
    }

    async fn attempt(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>> {
        self.run(request, files, MOST_ARTIFACT_BYTES, host).await
    }

    async fn keep(&mut self, attempt: Option<u32>) -> bool {
        self.candidates.clear();
        let limits = self.limits();
        let mut lent = Self::borrow(&mut self.idle, limits).await;
        // It is given back only if the exchange ends.
        let Some(mut ready) = lent.ready.take() else { return false };
        let channel = &mut ready.streams.channel;
        let exchange =
            async { channel.send(&ToHarness::Keep(attempt)).await.and(channel.receive().await) };
        let Ok(Ok(Some(FromHarness::Ended(status)))) = timeout(TIME_TO_OBEY, exchange).await else {
            return false;
        };
        lent.ready = Some(ready);
        status == 0
    }

    async fn discard(&mut self, attempt: u32) {
        self.candidates.retain(|&own| own != attempt);
        let limits = self.limits();
        if let Some(ready) = &mut Self::borrow(&mut self.idle, limits).await.ready {
            let _ = timeout(TIME_TO_OBEY, ready.streams.channel.send(&ToHarness::Discard(attempt)))
                .await;
        }
    }

    async fn save(
        &mut self,
        known: &BTreeMap<String, String>,
        ignored: &[String],
    ) -> Result<Vec<Saved>, Failure> {
        let (number, variables, files) =
            self.chore::<Vec<(Variable, usize)>>("save", (known, ignored)).await?;
        self.discard(number).await;
        let file = |name: String| files.iter().find(|file| file.name == name).cloned();
        // Variables that share an object have one pickle, so each comes with the number of its own.
        let saved = |(index, (variable, pickle))| Saved {
            variable,
            pickle: file(format!("{pickle}.pickle")),
            datum: file(format!("{index}.json")),
        };
        Ok(variables.into_iter().enumerate().map(saved).collect())
    }

    async fn restore(&mut self, variables: &[[&str; 3]]) -> Result<Restored> {
        let gone = || Failure::new(FailureKind::Runtime, "Lost", "the session's sandbox has gone");
        Ok(match self.chore("restore", variables).await {
            Ok((number, failed, _)) => {
                self.keep(Some(number)).await.then_some(failed).ok_or_else(gone)
            }
            Err(failure) => Err(failure),
        })
    }

    async fn export(&mut self, name: &str) -> Result<(Vec<String>, Vec<Artifact>), Failure> {
        let (number, types, files) = self.chore("export", name).await?;
        self.discard(number).await;
        Ok((types, files))
    }
}
