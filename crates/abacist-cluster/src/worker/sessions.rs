//! The sessions' sandboxes that a worker keeps. One that is evicted is restored at its next turn.

use super::work_request::RemoteHost;
use crate::{
    is_a_file_name, locked,
    messages::{FrontRequest, SessionOp, WorkResult},
    unique_name,
};
use abacist_disk::TempDir;
use abacist_runtime::{Host, SessionSandbox};
use abacist_types::{Context, ErrorKind::Storage, ExecRequest, Result};
use std::{
    cmp::Reverse,
    collections::HashMap,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

const FAILING: &str = "cannot keep the session's contents";
/// Sessions in the middle of a turn are evicted only when the worker has this many times its limit.
const OVERLOAD: usize = 8;
/// How long a draining worker waits for a turn's next operation, such as the save after an attempt.
const TIME_TO_THE_NEXT_OP: Duration = Duration::from_secs(2);
/// How long a session in the middle of a turn is spared from eviction, since its front may be
/// waiting for a model.
const TIME_FOR_A_MODEL: Duration = Duration::from_secs(120);

/// The session sandboxes on one worker, by id.
pub(super) struct WorkerSessions {
    most: usize,
    idle: Duration,
    live: Mutex<HashMap<String, SessionEntry>>,
}

struct SessionEntry {
    hosted: Arc<tokio::sync::Mutex<HostedSession>>,
    tenant: String,
    used_at: Instant,
    is_in_a_turn: bool,
}

/// A session's sandbox, with the count of its state's changes.
struct HostedSession {
    sandbox: Box<dyn SessionSandbox>,
    changes: u64,
    /// The files of the session's saved state that its sandbox has needed so far.
    state_folder: TempDir,
}

impl SessionEntry {
    /// Whether the session is in a turn, and was used within `longest`. The bound is there because
    /// its front may have died.
    fn is_in_a_turn_since(&self, longest: Duration) -> bool {
        self.is_in_a_turn && self.used_at.elapsed() < longest
    }

    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.hosted) > 1
    }
}

impl WorkerSessions {
    pub fn new(most: usize, idle: Duration) -> Self {
        Self { most, idle, live: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        locked(&self.live).len()
    }

    /// Whether any session is in a turn, and is likely to get its next operation soon.
    pub fn awaits_an_op(&self) -> bool {
        let awaits = |one: &SessionEntry| one.is_in_a_turn_since(TIME_TO_THE_NEXT_OP);
        locked(&self.live).values().any(awaits)
    }

    pub async fn open_session(
        &self,
        mut request: ExecRequest,
        front: &RemoteHost<'_>,
    ) -> Result<WorkResult> {
        let state_folder = front.worker.inputs.cache.temporary()?;
        // Root's sandboxes run as nobody. The folder above keeps other users out.
        std::fs::set_permissions(&state_folder, Permissions::from_mode(0o755))
            .context(Storage, FAILING)?;
        request.provisions.state_folder = Some(state_folder.path().into());
        let sandbox = front.worker.executor.open_session(&request, front.tenant()).await?;
        let (name, sandbox_key, tenant) =
            (unique_name(), sandbox.sandbox_key(), front.tenant().into());
        let hosted = Arc::new(HostedSession { sandbox, changes: 0, state_folder }.into());
        let mut live = locked(&self.live);
        live.insert(
            name.clone(),
            SessionEntry { hosted, tenant, used_at: Instant::now(), is_in_a_turn: true },
        );
        self.trim(&mut live);
        Ok(WorkResult::Held { sandbox: name, sandbox_key })
    }

    pub async fn carry_out(
        &self,
        name: &str,
        changes: u64,
        op: SessionOp,
        front: &RemoteHost<'_>,
    ) -> Result<WorkResult> {
        let Some(hosted) = locked(&self.live).get(name).map(|one| one.hosted.clone()) else {
            return Ok(WorkResult::Gone);
        };
        let mut hosted = hosted.lock().await;
        if hosted.changes != changes {
            return Ok(WorkResult::Gone);
        }
        hosted.changes += u64::from(op.changes_the_state());
        let is_in_a_turn =
            !matches!(op, SessionOp::Rejoin | SessionOp::Keep(None) | SessionOp::Save(..));
        let outcome = hosted.carry_out(name, op, front).await;
        let mut live = locked(&self.live);
        if let Ok(WorkResult::Gone) = outcome {
            live.remove(name);
        } else if let Some(entry) = live.get_mut(name) {
            (entry.used_at, entry.is_in_a_turn) = (Instant::now(), is_in_a_turn);
        }
        outcome
    }

    /// Evicts sessions until there are few enough. The tenant that has the most gives way first, so
    /// that one cannot evict all the others'.
    fn trim(&self, live: &mut HashMap<String, SessionEntry>) {
        while live.len() > self.most {
            let is_overloaded = live.len() > self.most.max(1) * OVERLOAD;
            let is_spared = |one: &SessionEntry| one.is_in_a_turn_since(TIME_FOR_A_MODEL);
            let count = |tenant: &str| live.values().filter(|one| one.tenant == tenant).count();
            let evicted = (live.iter())
                .filter(|(_, one)| !one.is_in_use() && (is_overloaded || !is_spared(one)))
                .max_by_key(|&(_, one)| {
                    (!is_spared(one), count(&one.tenant), Reverse(one.used_at))
                });
            let Some(name) = evicted.map(|(name, _)| name.clone()) else { return };
            live.remove(&name);
        }
    }

    /// Evicts the sessions that have been idle for too long. It never returns.
    pub async fn evict_the_idle(&self) {
        loop {
            tokio::time::sleep((self.idle / 4).min(Duration::from_secs(10))).await;
            let mut live = locked(&self.live);
            live.retain(|_, one| one.is_in_use() || one.used_at.elapsed() < self.idle);
            self.trim(&mut live);
        }
    }
}

impl HostedSession {
    async fn carry_out(
        &mut self,
        name: &str,
        op: SessionOp,
        front: &RemoteHost<'_>,
    ) -> Result<WorkResult> {
        // The data cache removes a folder that has long been left alone.
        let touch = |folder: std::fs::File| folder.set_modified(std::time::SystemTime::now());
        if std::fs::File::open(&self.state_folder).and_then(touch).is_err()
            || !self.sandbox.is_alive()
        {
            return Ok(WorkResult::Gone);
        }
        Ok(match op {
            SessionOp::Rejoin => {
                WorkResult::Held { sandbox: name.into(), sandbox_key: self.sandbox.sandbox_key() }
            }
            SessionOp::Attempt(sent, files) => {
                for (_, blob) in &files {
                    self.fetch(blob, front).await?;
                }
                let mut request = sent.with(Vec::new());
                request.provisions.state_folder = Some(self.state_folder.path().into());
                match self.sandbox.attempt(&request, &files, front).await? {
                    Some((number, execution)) => WorkResult::Attempted(number, execution.into()),
                    None => WorkResult::Gone,
                }
            }
            SessionOp::Keep(attempt) => WorkResult::Obeyed(self.sandbox.keep(attempt).await),
            SessionOp::Discard(attempt) => {
                self.sandbox.discard(attempt).await;
                WorkResult::Obeyed(true)
            }
            SessionOp::Save(known, ignored) => {
                WorkResult::Saved(self.sandbox.save(&known, &ignored).await)
            }
            SessionOp::Restore(variables) => {
                // A small pickle is in the request itself.
                for [_, pickle, _] in variables.iter().filter(|one| !one[1].starts_with("data:")) {
                    // The harness then names the variable as one that could not be restored.
                    let _ = self.fetch(pickle, front).await;
                }
                let borrowed = variables.iter().map(|one| one.each_ref().map(|text| &**text));
                WorkResult::Restored(self.sandbox.restore(&Vec::from_iter(borrowed)).await?)
            }
            SessionOp::Export(name) => WorkResult::Exported(self.sandbox.export(&name).await),
            SessionOp::End => WorkResult::Gone,
        })
    }

    /// Gets a file of the session's state from the front, unless it is here already.
    async fn fetch(&self, blob: &str, front: &RemoteHost<'_>) -> Result<()> {
        let (path, partial) =
            (self.state_folder.path().join(blob), self.state_folder.path().join(unique_name()));
        if !is_a_file_name(blob) || path.exists() {
            return Ok(());
        }
        let asked = front.ask(FrontRequest::Blob(blob.into())).await;
        let (_, content) = asked.map_err(|why| Storage.error(format!("{FAILING}: {why}")))?;
        let write = async {
            tokio::fs::write(&partial, content).await?;
            std::fs::set_permissions(&partial, Permissions::from_mode(0o444))?;
            std::fs::rename(&partial, path)
        };
        write.await.context(Storage, FAILING)
    }
}
