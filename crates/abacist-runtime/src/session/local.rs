//! A session's sandbox on this machine. One process in it holds Python's state, and each attempt is a fork of that.
//!
//! Nothing in there is trusted to keep to this. If an attempt does not end when it is told to, or
//! anything runs between attempts, the sandbox is killed, and the engine restores what was saved.

use super::{RestoreResult, SavedVariable, Variable, sandbox_key};
use crate::{
    Host,
    channel::ToHarness,
    files::{self, MAX_ARTIFACT_BYTES},
    job::{JobStage, SandboxJob, SessionAttempt},
    outcome,
    pool::{Pool, ReadySandbox},
    queue::{IdleSession, Queue},
    supervise::attempt,
};
use abacist_sandbox::SCRATCH;
use abacist_toolchain::Cache;
use abacist_types::{
    Artifact, ErrorKind::Setup, ExecRequest, Execution, Failure, FailureKind, Isolation, Limits,
    Policy, Result, Style, harness::FromHarness,
};
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};
use tokio::{
    runtime::Handle,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
/// The time limit to save or restore all of a session's state.
const SAVE_TIMEOUT: Duration = Duration::from_secs(300);
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// Time for a turn's reply to go out before its sandbox is measured.
const PAUSE_BEFORE_COUNTING: Duration = Duration::from_millis(3);
/// The CPU time that an idle sandbox may use, since processes that are exiting take some.
const IDLE_CPU_MICROS: u64 = 2_000_000;
/// What a session takes beside what its sandbox measures: init, the kernel's own memory, and the fork
/// server's share of the pages.
const UNMEASURED_BYTES: u64 = 32 << 20;

/// The sandbox of a session and its forks. Its methods act on the active branch, and those that are
/// also [`SessionSandbox`](super::SessionSandbox)'s are described there.
pub(crate) struct LocalSession {
    idle: Option<IdleWatcher>,
    isolation: Isolation,
    queue: Arc<Queue>,
    cache: Cache,
    /// The request for which the sandbox was made.
    request: ExecRequest,
    ceiling: u64,
    attempts: u32,
    /// The attempts that have succeeded, and wait to be kept or discarded.
    candidates: Vec<u32>,
    /// How many branches wait beside the active one.
    pub parked: usize,
}

/// A session's sandbox, with the fork server that it alone uses.
struct OwnedSandbox {
    /// Declared first, so that the sandbox is dropped before its fork server.
    ready: ReadySandbox,
    _pool: Arc<Pool>,
}

/// The task that owns and watches a sandbox while nobody uses it. Cancelling `wanted` makes it
/// return the sandbox.
struct IdleWatcher {
    wanted: CancellationToken,
    watcher: AbortOnDropHandle<Option<OwnedSandbox>>,
}

/// A sandbox that is in use. Dropping this hands it back to a watcher, however the work with it
/// ends.
struct SandboxLease<'a> {
    sandbox: Option<OwnedSandbox>,
    /// Set once a turn is over. Until then the sandbox holds what is not saved, and must not sleep.
    between_turns: Option<IdleSession>,
    idle: &'a mut Option<IdleWatcher>,
    limits: Limits,
    /// The attempt that is under way.
    unfinished: Option<u32>,
}

impl Drop for SandboxLease<'_> {
    fn drop(&mut self) {
        if let (Some(sandbox), Ok(runtime)) = (self.sandbox.take(), Handle::try_current()) {
            let wanted = CancellationToken::new();
            let watcher = runtime.spawn(watch_idle(
                sandbox,
                self.limits,
                self.unfinished,
                self.between_turns.take(),
                wanted.clone(),
            ));
            *self.idle = Some(IdleWatcher { wanted, watcher: AbortOnDropHandle::new(watcher) });
        }
    }
}

/// Watches an idle sandbox, and returns it when it is `wanted`. Kills it, and returns `None`, if it
/// uses resources meanwhile or the memory budget has no room for it.
async fn watch_idle(
    mut sandbox: OwnedSandbox,
    limits: Limits,
    unfinished: Option<u32>,
    between_turns: Option<IdleSession>,
    wanted: CancellationToken,
) -> Option<OwnedSandbox> {
    let ready = &mut sandbox.ready;
    if let Some(number) = unfinished {
        attempt::abandon(&mut ready.streams, number).await?;
    }
    ready.process.set_kill_timer(None);
    let process = &ready.process;
    let misbehaves = async {
        let mut least = u64::MAX;
        loop {
            sleep(IDLE_INTERVAL).await;
            let now = process.measure(&limits);
            // Under gVisor, the first reading is empty.
            if now.tasks > 0 {
                least = least.min(now.cpu_micros);
            }
            if now.cpu_micros.saturating_sub(least) > IDLE_CPU_MICROS
                || now.memory_bytes > limits.memory_bytes
                || now.disk_bytes > limits.disk_bytes.next_multiple_of(64 << 10)
            {
                return;
            }
        }
    };
    let must_sleep = async {
        let Some(session) = &between_turns else { return std::future::pending().await };
        let count_its_memory = async {
            sleep(PAUSE_BEFORE_COUNTING).await;
            let bytes_with = |memory_bytes| {
                let used = process.measure(&Limits { memory_bytes, ..limits });
                used.memory_bytes + used.disk_bytes + UNMEASURED_BYTES
            };
            // Past the limit that it is given, a measurement counts shared pages once. That is
            // slow, and would hold up a turn that follows at once.
            let (at_most, exact) = (|| bytes_with(u64::MAX), || bytes_with(0));
            if session.resize_if_there_is_room(at_most()) {
                sleep(IDLE_INTERVAL).await;
            }
            let mut counted_at = None;
            loop {
                let size = Some(at_most());
                if size != counted_at {
                    counted_at = size;
                    session.resize(exact());
                }
                sleep(IDLE_INTERVAL).await;
            }
        };
        session.must_sleep.run_until_cancelled(count_its_memory).await;
    };
    tokio::select! {
        () = wanted.cancelled() => {}
        () = must_sleep => return None,
        _ = process.ended() => return None,
        () = misbehaves => return None,
    }
    Some(sandbox)
}

impl LocalSession {
    pub(crate) async fn new(
        mut ready: ReadySandbox,
        pool: Arc<Pool>,
        queue: Arc<Queue>,
        cache: Cache,
        job: &SandboxJob<'_>,
        ceiling: u64,
    ) -> Result<Self> {
        ready
            .streams
            .channel
            .send(&ToHarness::Hold {})
            .await
            .map_err(|_| Setup.error("the session's sandbox did not start"))?;
        let mut idle = None;
        let isolation = pool.isolation;
        drop(SandboxLease {
            sandbox: Some(OwnedSandbox { ready, _pool: pool }),
            between_turns: None,
            idle: &mut idle,
            limits: job.limits,
            unfinished: None,
        });
        Ok(Self {
            idle,
            isolation,
            queue,
            cache,
            request: ExecRequest { variables: Default::default(), ..job.request.clone() },
            ceiling,
            attempts: 0,
            candidates: Vec::new(),
            parked: 0,
        })
    }

    /// Takes the sandbox back from its watcher.
    async fn borrow(idle: &mut Option<IdleWatcher>, limits: Limits) -> SandboxLease<'_> {
        let mut sandbox = None;
        if let Some(IdleWatcher { wanted, watcher }) = idle.take() {
            wanted.cancel();
            sandbox = watcher.await.ok().flatten();
        }
        SandboxLease { sandbox, between_turns: None, idle, limits, unfinished: None }
    }

    /// Ends a turn. From now until its next use, the sandbox counts toward the memory budget, and
    /// may be put to sleep.
    async fn end_turn(&mut self) {
        let limits = self.limits();
        let mut lease = Self::borrow(&mut self.idle, limits).await;
        lease.between_turns = Some(self.queue.add_idle_session());
    }

    fn limits(&self) -> Limits {
        SandboxJob::new(&self.request, JobStage::Hold, self.isolation).limits
    }

    async fn run(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        contents: &BTreeMap<String, String>,
        state_function: Option<&str>,
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>> {
        self.attempts += 1;
        let (number, isolation, limits) = (self.attempts, self.isolation, self.limits());
        let others = (2 + self.candidates.len() + self.parked) as u64;
        let max_bytes = state_function.map_or(MAX_ARTIFACT_BYTES, |_| request.limits.memory_bytes);
        let attempt = SessionAttempt { number, files, contents, max_bytes, state_function, others };
        let job = SandboxJob::new(request, JobStage::Attempt(attempt), isolation);
        // The attempt's reservation takes in the state, which must not be put to sleep to make room for it.
        drop(Self::borrow(&mut self.idle, limits).await);
        let _admitted = self.queue.admit(host.tenant(), self.ceiling, &job.stated_limits).await?;
        let mut lease = Self::borrow(&mut self.idle, limits).await;
        let Some(OwnedSandbox { ready, .. }) = &mut lease.sandbox else { return Ok(None) };
        lease.unfinished = Some(number);
        let (observed, collected, has_survived) =
            attempt::supervise(ready, &job, number, host, &self.cache).await?;
        lease.unfinished = None;
        let paths =
            Vec::from_iter(ready.process.host_folder().map(|folder| (folder, Path::new(SCRATCH))));
        let mut execution = outcome::build_execution(observed, &job, isolation, &paths);
        let had_room = files::blame_a_full_disk(&execution, ready.process.host_folder());
        execution.toolchain.clone_from(&ready.toolchain);
        if execution.error.is_none() {
            files::add_artifacts(&mut execution, collected, max_bytes);
            self.candidates.push(number);
        } else {
            let _ = ready.streams.channel.send(&ToHarness::Discard(number)).await;
        }
        if !has_survived {
            lease.sandbox = None;
        }
        had_room.map(|()| Some((number, execution)))
    }

    /// Calls a function of the harness's `state` module, as an attempt.
    async fn call_state_function<T: DeserializeOwned>(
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
        request.grants.callbacks.clear();
        (request.limits.timeout_ms, request.limits.cpu_ms) =
            (SAVE_TIMEOUT.as_millis() as u64, None);
        let ran = self
            .run(&request, &[], &BTreeMap::new(), Some(function), &())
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

    pub fn sandbox_key(&self) -> String {
        sandbox_key(&self.request)
    }

    pub fn is_alive(&self) -> bool {
        self.idle.as_ref().is_some_and(|idle| !idle.watcher.is_finished())
    }

    pub async fn attempt(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        contents: &BTreeMap<String, String>,
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>> {
        self.run(request, files, contents, None, host).await
    }

    pub async fn keep(&mut self, attempt: Option<u32>) -> bool {
        self.candidates.clear();
        self.order(ToHarness::Keep(attempt)).await
    }

    /// Gives an order to the process that holds the state. Returns whether it was carried out.
    pub async fn order(&mut self, order: ToHarness<'_>) -> bool {
        let limits = self.limits();
        let mut lease = Self::borrow(&mut self.idle, limits).await;
        // The sandbox goes back to the lease only if the exchange completes. Otherwise it is
        // killed.
        let Some(mut sandbox) = lease.sandbox.take() else { return false };
        let channel = &mut sandbox.ready.streams.channel;
        let exchange = async { channel.send(&order).await.and(channel.receive().await) };
        let Ok(Ok(Some(FromHarness::Ended(status)))) = timeout(COMMAND_TIMEOUT, exchange).await
        else {
            return false;
        };
        lease.sandbox = Some(sandbox);
        // An attempt that is kept has yet to be saved.
        if !matches!(order, ToHarness::Keep(Some(_))) {
            lease.between_turns = Some(self.queue.add_idle_session());
        }
        status == 0
    }

    pub async fn discard(&mut self, attempt: u32) {
        self.candidates.retain(|&own| own != attempt);
        let limits = self.limits();
        if let Some(OwnedSandbox { ready, .. }) =
            &mut Self::borrow(&mut self.idle, limits).await.sandbox
        {
            let _ =
                timeout(COMMAND_TIMEOUT, ready.streams.channel.send(&ToHarness::Discard(attempt)))
                    .await;
        }
    }

    pub async fn save(
        &mut self,
        known: &BTreeMap<String, String>,
        ignored: &[String],
    ) -> Result<Vec<SavedVariable>, Failure> {
        let saved =
            self.call_state_function::<Vec<(Variable, usize)>>("save", (known, ignored)).await;
        if let Ok((number, ..)) = saved {
            self.discard(number).await;
        }
        self.end_turn().await;
        let (_, variables, files) = saved?;
        let file = |name: String| files.iter().find(|file| file.name == name).cloned();
        // Variables that share an object have one pickle, so each comes with the number of its own.
        let saved = |(index, (variable, pickle))| SavedVariable {
            variable,
            pickle: file(format!("{pickle}.pickle")),
            datum: file(format!("{index}.json")),
        };
        Ok(variables.into_iter().enumerate().map(saved).collect())
    }

    pub async fn restore(&mut self, variables: &[[&str; 3]]) -> Result<RestoreResult> {
        let gone = || Failure::new(FailureKind::Runtime, "Lost", "the session's sandbox has gone");
        Ok(match self.call_state_function("restore", variables).await {
            Ok((number, failed, _)) => {
                if self.keep(Some(number)).await {
                    Ok(failed)
                } else {
                    Err(gone())
                }
            }
            Err(failure) => Err(failure),
        })
    }

    pub async fn export(&mut self, name: &str) -> Result<(Vec<String>, Vec<Artifact>), Failure> {
        let (number, types, files) = self.call_state_function("export", name).await?;
        self.discard(number).await;
        Ok((types, files))
    }
}
