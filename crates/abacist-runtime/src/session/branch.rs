//! A session's share of a sandbox on this machine.
//!
//! A process cannot move to another sandbox, so a live session's forks stay in its own, each as a
//! process that shares its memory until one of them writes. They take turns. A branch that cannot
//! be served there leaves, and its session is restored from the disk into a sandbox of its own.

use super::{LocalSession, RestoreResult, SavedVariable, SessionSandbox};
use crate::{Host, channel::ToHarness};
use abacist_types::{
    Artifact,
    ErrorKind::{Setup, Usage},
    ExecRequest, Execution, Failure, FailureKind, Result,
};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{
    runtime::Handle,
    sync::{Mutex, OwnedMutexGuard},
    time::timeout,
};

/// How many forks may share a sandbox with the session that they come from.
const MAX_FORKS: usize = 64;
/// A branch waits this long for one turn of another, which is about what it costs to leave.
const WAIT: Duration = Duration::from_secs(1);
/// How long it waits if to leave would lose a variable that cannot be saved.
const LONG_WAIT: Duration = Duration::from_secs(60);
/// The most bytes of a fork's files that are sent with each program. The sandbox can read only the
/// first branch's state folder.
const MAX_SENT_BYTES: u64 = 8 << 20;

/// A sandbox, and the numbers of the branches in it.
struct SharedSandbox {
    session: LocalSession,
    branches: BTreeSet<u32>,
    active: u32,
    newest: u32,
}

impl SharedSandbox {
    /// Makes a branch the active one. Returns false if its process has gone.
    async fn switch_to(&mut self, number: u32) -> bool {
        if self.active != number && self.session.order(ToHarness::Switch(number)).await {
            self.active = number;
        }
        self.active == number
    }

    async fn end_branch(&mut self, number: u32) {
        self.branches.remove(&number);
        // A branch is ended by another. The last one goes with the sandbox.
        for other in self.branches.clone() {
            if self.active != number || self.switch_to(other).await {
                self.session.order(ToHarness::EndBranch(number)).await;
                self.session.parked -= 1;
                return;
            }
        }
    }
}

/// A [`SessionSandbox`] on this machine.
pub(crate) struct Branch {
    /// `None` once this branch has left.
    shared: Option<Arc<Mutex<SharedSandbox>>>,
    /// Held from a turn's first attempt to its end.
    turn: Option<OwnedMutexGuard<SharedSandbox>>,
    /// Counts the turns of all the branches, so that one which waits can see the queue move.
    turns_begun: Arc<AtomicU64>,
    number: u32,
    sandbox_key: String,
    /// Where a fork's files are. `None` for the first branch.
    state_folder: Option<PathBuf>,
    is_all_saved: bool,
}

impl Branch {
    pub fn first(session: LocalSession) -> Self {
        let sandbox_key = session.sandbox_key();
        let shared = SharedSandbox { session, branches: [0].into(), active: 0, newest: 0 };
        Self {
            shared: Some(Arc::new(shared.into())),
            turn: None,
            turns_begun: Arc::default(),
            number: 0,
            sandbox_key,
            state_folder: None,
            is_all_saved: true,
        }
    }

    /// Waits for the sandbox, and makes this branch the active one. `None` if it cannot be.
    async fn take_turn(&mut self) -> Option<&mut SharedSandbox> {
        if self.turn.is_none() {
            let mut turn = self.wait_for_the_others().await?;
            self.turns_begun.fetch_add(1, Relaxed);
            if !turn.switch_to(self.number).await {
                return None;
            }
            self.turn = Some(turn);
        }
        self.turn.as_deref_mut()
    }

    async fn wait_for_the_others(&self) -> Option<OwnedMutexGuard<SharedSandbox>> {
        let patience = if self.is_all_saved { WAIT } else { LONG_WAIT };
        let mut locking = pin!(self.shared.clone()?.lock_owned());
        loop {
            let before = self.turns_begun.load(Relaxed);
            match timeout(patience, &mut locking).await {
                Ok(turn) => return Some(turn),
                Err(_) if self.turns_begun.load(Relaxed) == before => return None,
                Err(_) => {}
            }
        }
    }

    /// Gives up this branch's share of the sandbox. Its process is ended in the background.
    fn leave(&mut self) {
        let (turn, number) = (self.turn.take(), self.number);
        let Some(shared) = self.shared.take() else { return };
        // The last branch drops the sandbox here and now.
        if Arc::strong_count(&self.turns_begun) > 1
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                match turn {
                    Some(mut turn) => {
                        turn.session.keep(None).await;
                        turn.end_branch(number).await;
                    }
                    None => shared.lock().await.end_branch(number).await,
                }
            });
        }
    }

    /// The contents of a fork's files, in base64. `None` if they are too large, or cannot be read.
    async fn contents_of(&self, files: &[(String, String)]) -> Option<BTreeMap<String, String>> {
        let (mut contents, mut room) = (BTreeMap::new(), MAX_SENT_BYTES);
        let Some(folder) = &self.state_folder else { return Some(contents) };
        for (_, blob) in files {
            let path = folder.join(blob);
            room = room.checked_sub(path.metadata().ok()?.len())?;
            contents
                .insert(blob.clone(), BASE64_STANDARD.encode(tokio::fs::read(path).await.ok()?));
        }
        Some(contents)
    }
}

impl Drop for Branch {
    fn drop(&mut self) {
        self.leave();
    }
}

fn gone() -> Failure {
    Failure::new(FailureKind::Runtime, "Lost", "the session's sandbox has gone")
}

#[async_trait]
impl SessionSandbox for Branch {
    fn sandbox_key(&self) -> String {
        self.sandbox_key.clone()
    }

    fn is_alive(&self) -> bool {
        match (&self.turn, &self.shared) {
            (Some(turn), _) => turn.session.is_alive(),
            // If another branch is using the sandbox, it is alive.
            (None, Some(shared)) => shared.try_lock().map_or(true, |own| own.session.is_alive()),
            (None, None) => false,
        }
    }

    async fn attempt(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>> {
        if let Some(contents) = self.contents_of(files).await
            && let Some(SharedSandbox { session, .. }) = self.take_turn().await
        {
            let has_company = session.parked > 0;
            let attempted = session.attempt(request, files, &contents, host).await?;
            let failure = attempted.as_ref().and_then(|(_, execution)| execution.error.as_ref());
            let lacked_room = failure.is_some_and(|failure| {
                matches!(failure.kind, FailureKind::Memory | FailureKind::Disk)
            });
            // The other branches may have used the room up, so its next try gets the limits to itself.
            if lacked_room && has_company && self.is_all_saved {
                self.leave();
            }
            return Ok(attempted);
        }
        self.leave();
        Ok(None)
    }

    async fn keep(&mut self, attempt: Option<u32>) -> bool {
        // A sandbox that has run nothing must also be told that its turn is over.
        let unused = || self.shared.clone()?.try_lock_owned().ok();
        let Some(mut turn) = self.turn.take().or_else(unused) else { return attempt.is_none() };
        let is_kept = turn.session.keep(attempt).await;
        if is_kept && attempt.is_some() {
            self.turn = Some(turn);
        }
        is_kept
    }

    async fn discard(&mut self, attempt: u32) {
        if let Some(turn) = &mut self.turn {
            turn.session.discard(attempt).await;
        }
    }

    async fn save(
        &mut self,
        known: &BTreeMap<String, String>,
        ignored: &[String],
    ) -> Result<Vec<SavedVariable>, Failure> {
        let saved = self.take_turn().await.ok_or_else(gone)?.session.save(known, ignored).await;
        self.turn = None;
        let is_saved = |one: &SavedVariable| one.variable.problem.is_none();
        self.is_all_saved = saved.as_ref().is_ok_and(|all| all.iter().all(is_saved));
        saved
    }

    async fn restore(&mut self, variables: &[[&str; 3]]) -> Result<RestoreResult> {
        let shared = self.take_turn().await.ok_or_else(|| Setup.error(gone().message))?;
        shared.session.restore(variables).await
    }

    async fn export(&mut self, name: &str) -> Result<(Vec<String>, Vec<Artifact>), Failure> {
        // Nothing can be restored here, so it waits for as long as it may.
        let was_all_saved = std::mem::replace(&mut self.is_all_saved, false);
        let exported = match self.take_turn().await {
            Some(shared) => shared.session.export(name).await,
            None => Err(gone()),
        };
        self.is_all_saved = was_all_saved;
        exported
    }

    async fn fork(&mut self, state_folder: &Path) -> Result<Option<Box<dyn SessionSandbox>>> {
        self.take_turn().await;
        let Some(mut shared) = self.turn.take() else { return Ok(None) };
        if shared.branches.len() > MAX_FORKS && shared.session.is_alive() {
            return Err(Usage
                .error(format!(
                    "a session can have up to {MAX_FORKS} live forks, with those of its forks"
                ))
                .or_hint("delete the forks that you no longer need"));
        }
        shared.newest += 1;
        let number = shared.newest;
        if !shared.session.order(ToHarness::Fork(number)).await {
            return Ok(None);
        }
        shared.branches.insert(number);
        shared.session.parked += 1;
        Ok(Some(Box::new(Self {
            shared: self.shared.clone(),
            turn: None,
            turns_begun: self.turns_begun.clone(),
            number,
            sandbox_key: self.sandbox_key.clone(),
            state_folder: Some(state_folder.into()),
            is_all_saved: self.is_all_saved,
        })))
    }
}
