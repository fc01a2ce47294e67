//! A session as one process holds it: its state, its folder and its sandbox.

use super::{quota::Quota, snapshot::SessionSnapshot, storage::SessionStorage};
use crate::file_share::Lock;
use abacist_redact::Redactor;
use abacist_runtime::{Executor, SessionSandbox};
use abacist_store::Store;
use abacist_types::{Observer, Result};
use std::{
    collections::{BTreeSet, HashSet},
    sync::{Arc, Weak},
};

pub(super) const NOT_SAVED: &str = "The variables and files of the session's last turn could not be restored: its command was stopped before they were saved, or they did not fit. Its result is kept.";

/// A session that this process has open. It has its own handles to the store and the executor, and
/// no `RunContext`, since a save in the background outlasts its turn.
pub struct OpenSession {
    pub name: String,
    pub owner: String,
    pub storage: SessionStorage,
    /// The owner's limit on stored bytes. Only a server has one.
    pub quota: Option<Quota>,
    pub snapshot: SessionSnapshot,
    /// The Python sandbox that has the variables as the last turn left them, if one is running.
    pub sandbox: Option<Box<dyn SessionSandbox>>,
    /// Saved variables that could not be restored into the sandbox. They stay saved.
    pub unrestored: BTreeSet<String>,
    /// The contents that checkpoints and branches need, which stay on the disk while those live.
    pub pins: Vec<Weak<HashSet<String>>>,
    pub store: Arc<dyn Store>,
    pub executor: Arc<dyn Executor>,
    pub redactor: Arc<Redactor>,
    pub observer: Observer,
}

impl OpenSession {
    /// Locks the session against other commands, and loads any turns that they have added.
    pub async fn lock_and_refresh(&mut self) -> Result<Lock> {
        let lock = self
            .storage
            .lock(|| {
                self.observer.notice(format!(
                    "Waiting for another command's turn in the session {}",
                    self.name
                ))
            })
            .await?;
        let last = self.store.last_turn(&self.name).await?;
        if last != self.snapshot.last {
            (self.sandbox, self.snapshot) = (None, SessionSnapshot::at(&*self.store, last).await?);
            if !self.snapshot.state.is_saved {
                self.observer.notice(NOT_SAVED);
            }
        }
        self.storage.fetch_shared(self.snapshot.state.contents()).await?;
        self.rejoin().await;
        Ok(lock)
    }

    /// Goes back, in this process alone, to before the turn of `run`, but keeps the files that were
    /// attached since. Returns false if no turn is of that run. The store changes only if the next turn
    /// is kept, and otherwise [`lock_and_refresh`](Self::lock_and_refresh) loads it again.
    pub async fn go_back_before(&mut self, run: &str) -> Result<bool> {
        let Some(later) = self.snapshot.turns.iter().rev().position(|turn| turn.run == run) else {
            return Ok(false);
        };
        let mut before = self.snapshot.last;
        for _ in 0..=later {
            before = self.store.parent_turn(before.unwrap_or_default()).await?;
        }
        self.ensure_state_exists(before, "the turn cannot be edited").await?;
        let mut then = SessionSnapshot::at(&*self.store, before).await?;
        let now = &self.snapshot.state;
        (then.state.sources, then.state.context) = (now.sources.clone(), now.context.clone());
        (then.state.is_private, then.state.sandbox) = (now.is_private, None);
        self.storage.fetch_shared(then.state.contents()).await?;
        if let Some(sandbox) = self.sandbox.take() {
            sandbox.end().await;
        }
        self.snapshot = then;
        Ok(true)
    }

    /// Reconnects to the session's sandbox on a cluster's worker. Another front may have started
    /// it, and it may have gone since it was last used.
    pub async fn rejoin(&mut self) {
        let address = match (&self.sandbox, &self.snapshot.state.sandbox) {
            (Some(sandbox), _) => sandbox.address(),
            (None, Some(saved)) => {
                self.unrestored.clone_from(&saved.unrestored);
                Some(saved.address.clone())
            }
            (None, None) => None,
        };
        if let Some(address) = address {
            self.sandbox = self.executor.rejoin(&address, &self.storage.blobs()).await;
        }
    }
}
