//! The sessions' sandboxes that a worker keeps. One that is evicted is restored at its next turn.

use super::errand::Front;
use crate::{
    is_a_file_name, locked,
    messages::{Chore, Outcome, Question},
    unique_name,
};
use abacist_disk::TempDir;
use abacist_runtime::{Holder, Host};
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
/// Those in the middle of a turn give way only when there are this many times too many.
const OVERLOAD: usize = 8;
/// Between an attempt and its save, unless a model is called.
const TIME_TO_THE_NEXT_CHORE: Duration = Duration::from_secs(2);
const TIME_FOR_A_MODEL: Duration = Duration::from_secs(120);

pub(super) struct Sessions {
    most: usize,
    idle: Duration,
    live: Mutex<HashMap<String, Entry>>,
}

struct Entry {
    held: Arc<tokio::sync::Mutex<Held>>,
    tenant: String,
    used_at: Instant,
    is_in_a_turn: bool,
}

struct Held {
    holder: Box<dyn Holder>,
    changes: u64,
    /// The contents that its sandbox has needed.
    vault: TempDir,
}

impl Entry {
    /// Its front may have died.
    fn is_in_a_turn_since(&self, longest: Duration) -> bool {
        self.is_in_a_turn && self.used_at.elapsed() < longest
    }

    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.held) > 1
    }
}

impl Sessions {
    pub fn new(most: usize, idle: Duration) -> Self {
        Self { most, idle, live: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        locked(&self.live).len()
    }

    pub fn awaits_a_chore(&self) -> bool {
        let awaits = |one: &Entry| one.is_in_a_turn_since(TIME_TO_THE_NEXT_CHORE);
        locked(&self.live).values().any(awaits)
    }

    pub async fn hold(&self, mut request: ExecRequest, front: &Front<'_>) -> Result<Outcome> {
        let vault = front.worker.inputs.cache.temporary()?;
        // Root's sandboxes run as nobody. The folder above keeps other users out.
        std::fs::set_permissions(&vault, Permissions::from_mode(0o755))
            .context(Storage, FAILING)?;
        request.provisions.vault = Some(vault.path().into());
        let holder = front.worker.executor.hold(&request, front.tenant()).await?;
        let (name, fit, tenant) = (unique_name(), holder.fit(), front.tenant().into());
        let held = Arc::new(Held { holder, changes: 0, vault }.into());
        let mut live = locked(&self.live);
        live.insert(
            name.clone(),
            Entry { held, tenant, used_at: Instant::now(), is_in_a_turn: true },
        );
        self.trim(&mut live);
        Ok(Outcome::Held { holder: name, fit })
    }

    pub async fn carry_out(
        &self,
        name: &str,
        changes: u64,
        chore: Chore,
        front: &Front<'_>,
    ) -> Result<Outcome> {
        let Some(held) = locked(&self.live).get(name).map(|one| one.held.clone()) else {
            return Ok(Outcome::Gone);
        };
        let mut held = held.lock().await;
        if held.changes != changes {
            return Ok(Outcome::Gone);
        }
        held.changes += u64::from(chore.changes_the_state());
        let is_in_a_turn = !matches!(chore, Chore::Rejoin | Chore::Keep(None) | Chore::Save(..));
        let outcome = held.carry_out(name, chore, front).await;
        let mut live = locked(&self.live);
        if let Ok(Outcome::Gone) = outcome {
            live.remove(name);
        } else if let Some(entry) = live.get_mut(name) {
            (entry.used_at, entry.is_in_a_turn) = (Instant::now(), is_in_a_turn);
        }
        outcome
    }

    /// The tenant that has the most gives way, so that one cannot evict all the others'.
    fn trim(&self, live: &mut HashMap<String, Entry>) {
        while live.len() > self.most {
            let is_overloaded = live.len() > self.most.max(1) * OVERLOAD;
            let is_spared = |one: &Entry| one.is_in_a_turn_since(TIME_FOR_A_MODEL);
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

    /// It never ends.
    pub async fn evict_the_idle(&self) {
        loop {
            tokio::time::sleep((self.idle / 4).min(Duration::from_secs(10))).await;
            let mut live = locked(&self.live);
            live.retain(|_, one| one.is_in_use() || one.used_at.elapsed() < self.idle);
            self.trim(&mut live);
        }
    }
}

impl Held {
    async fn carry_out(&mut self, name: &str, chore: Chore, front: &Front<'_>) -> Result<Outcome> {
        // The data cache removes a folder that has long been left alone.
        let touch = |folder: std::fs::File| folder.set_modified(std::time::SystemTime::now());
        if std::fs::File::open(&self.vault).and_then(touch).is_err() || !self.holder.is_alive() {
            return Ok(Outcome::Gone);
        }
        Ok(match chore {
            Chore::Rejoin => Outcome::Held { holder: name.into(), fit: self.holder.fit() },
            Chore::Attempt(sent, files) => {
                for (_, blob) in &files {
                    self.fetch(blob, front).await?;
                }
                let mut request = sent.with(Vec::new());
                request.provisions.vault = Some(self.vault.path().into());
                match self.holder.attempt(&request, &files, front).await? {
                    Some((number, execution)) => Outcome::Attempted(number, execution.into()),
                    None => Outcome::Gone,
                }
            }
            Chore::Keep(attempt) => Outcome::Obeyed(self.holder.keep(attempt).await),
            Chore::Discard(attempt) => {
                self.holder.discard(attempt).await;
                Outcome::Obeyed(true)
            }
            Chore::Save(known, ignored) => Outcome::Saved(self.holder.save(&known, &ignored).await),
            Chore::Restore(variables) => {
                for [_, pickle, _] in &variables {
                    // The harness then names the variable as one that could not be restored.
                    let _ = self.fetch(pickle, front).await;
                }
                let borrowed = variables.iter().map(|one| one.each_ref().map(|text| &**text));
                Outcome::Restored(self.holder.restore(&Vec::from_iter(borrowed)).await?)
            }
            Chore::Export(name) => Outcome::Exported(self.holder.export(&name).await),
            Chore::End => Outcome::Gone,
        })
    }

    async fn fetch(&self, blob: &str, front: &Front<'_>) -> Result<()> {
        let (path, partial) = (self.vault.path().join(blob), self.vault.path().join(unique_name()));
        if !is_a_file_name(blob) || path.exists() {
            return Ok(());
        }
        let asked = front.ask(Question::Blob(blob.into())).await;
        let (_, content) = asked.map_err(|why| Storage.error(format!("{FAILING}: {why}")))?;
        let write = async {
            tokio::fs::write(&partial, content).await?;
            std::fs::set_permissions(&partial, Permissions::from_mode(0o444))?;
            std::fs::rename(&partial, path)
        };
        write.await.context(Storage, FAILING)
    }
}
