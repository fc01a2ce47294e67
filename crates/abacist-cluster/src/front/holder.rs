//! A session's sandbox on a worker. Each method is an errand of its own, so any front can go on with it.

use super::{
    RemoteExecutor, Shared, out_of_turn,
    visit::{Destination, Visit},
};
use crate::messages::{Chore, Order, Outcome, Sent};
use abacist_runtime::{Holder, Host, Restored, Saved};
use abacist_types::{
    Artifact, ErrorKind::WorkerLost, ExecRequest, Execution, Failure, FailureKind, Result,
};
use async_trait::async_trait;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

pub(super) struct RemoteHolder {
    shared: Arc<Shared>,
    worker: String,
    holder: String,
    changes: u64,
    fit: String,
    vault: Option<PathBuf>,
    is_alive: bool,
}

fn lost(ended: Result<Outcome>) -> Failure {
    let why = ended.err().map_or("the session's worker has gone".into(), |error| error.message);
    Failure::new(FailureKind::Runtime, "Lost", why)
}

impl RemoteHolder {
    pub fn new(
        shared: Arc<Shared>,
        worker: String,
        holder: String,
        fit: String,
        vault: Option<PathBuf>,
    ) -> Self {
        Self { shared, worker, holder, changes: 0, fit, vault, is_alive: true }
    }

    pub async fn at(executor: &RemoteExecutor, address: &str, vault: &Path) -> Option<Self> {
        let [worker, holder, changes] = Vec::from_iter(address.split('.')).try_into().ok()?;
        let (shared, vault) = (executor.shared.clone(), Some(vault.into()));
        shared.roster.tier_of(worker).filter(|tier| executor.tiers.contains(tier))?;
        let mut own = Self::new(shared, worker.into(), holder.into(), String::new(), vault);
        own.changes = changes.parse().ok()?;
        let Outcome::Held { fit, .. } = own.ask(Chore::Rejoin, &()).await.ok()? else {
            return None;
        };
        Some(Self { fit, ..own })
    }

    async fn ask(&mut self, chore: Chore, host: &dyn Host) -> Result<Outcome> {
        let visit = Visit { shared: &self.shared, host, vault: self.vault.as_deref() };
        let (holder, changes) = (self.holder.clone(), self.changes);
        self.changes += u64::from(chore.changes_the_state());
        let errand = visit.errand(Order::Session { holder, changes, chore }, &[])?;
        let outcome = visit.make(Destination::Worker(&self.worker), &errand).await?;
        let outcome = outcome.unwrap_or(Outcome::Gone);
        self.is_alive = !matches!(outcome, Outcome::Gone);
        Ok(outcome)
    }
}

#[async_trait]
impl Holder for RemoteHolder {
    fn fit(&self) -> String {
        self.fit.clone()
    }

    fn is_alive(&self) -> bool {
        self.is_alive
    }

    fn address(&self) -> Option<String> {
        Some(format!("{}.{}.{}", self.worker, self.holder, self.changes))
    }

    async fn attempt(
        &mut self,
        request: &ExecRequest,
        files: &[(String, String)],
        host: &dyn Host,
    ) -> Result<Option<(u32, Execution)>> {
        match self.ask(Chore::Attempt(Sent::of(request), files.into()), host).await? {
            Outcome::Attempted(number, execution) => Ok(Some((number, *execution))),
            Outcome::Gone => Ok(None),
            _ => Err(out_of_turn()),
        }
    }

    async fn keep(&mut self, attempt: Option<u32>) -> bool {
        matches!(self.ask(Chore::Keep(attempt), &()).await, Ok(Outcome::Obeyed(true)))
    }

    async fn discard(&mut self, attempt: u32) {
        // The next `keep` ends it all the same.
        let _ = self.ask(Chore::Discard(attempt), &()).await;
    }

    async fn save(
        &mut self,
        known: &BTreeMap<String, String>,
        ignored: &[String],
    ) -> Result<Vec<Saved>, Failure> {
        match self.ask(Chore::Save(known.clone(), ignored.into()), &()).await {
            Ok(Outcome::Saved(saved)) => saved,
            other => Err(lost(other)),
        }
    }

    async fn restore(&mut self, variables: &[[&str; 3]]) -> Result<Restored> {
        let variables = variables.iter().map(|one| one.map(String::from)).collect();
        match self.ask(Chore::Restore(variables), &()).await? {
            Outcome::Restored(failed) => Ok(failed),
            _ => Err(WorkerLost.error("the session's worker was lost while it restored the state")),
        }
    }

    async fn export(&mut self, name: &str) -> Result<(Vec<String>, Vec<Artifact>), Failure> {
        match self.ask(Chore::Export(name.into()), &()).await {
            Ok(Outcome::Exported(table)) => table,
            other => Err(lost(other)),
        }
    }

    async fn end(mut self: Box<Self>) {
        // Else its worker ends it once it has been idle.
        let _ = self.ask(Chore::End, &()).await;
    }
}
