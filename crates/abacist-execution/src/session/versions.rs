//! Bounds what a session keeps on the disk: the states of its last few turns, within its owner's
//! quota.

use super::{
    live::OpenSession,
    snapshot::{SessionSnapshot, TurnState},
};
use crate::{context::RunContext, runs::find_run, write_status::awaits_apply};
use abacist_types::{Error, ErrorKind::Usage, Result, size_text};
use std::collections::{HashMap, HashSet};

/// How many turns can be undone. The variables and files that only older turns had are removed.
const MAX_UNDOS: u32 = 10;
const DOES_NOT_FIT: &str = "the turn does not fit";

pub(super) fn is_quota_error(error: &Error) -> bool {
    error.message.starts_with(DOES_NOT_FIT)
}

fn bytes_of(names: &HashSet<String>, sizes: &HashMap<String, u64>) -> u64 {
    names.iter().filter_map(|name| sizes.get(name)).sum()
}

impl OpenSession {
    /// Refuses a state that has grown past the quota, even with all older versions removed. Returns
    /// how many bytes the session may hold.
    pub async fn check_quota(&self, previous: &TurnState, state: &TurnState) -> Result<u64> {
        let (mut before, mut after) = (previous.all_contents(), state.all_contents());
        let Some(quota) = &self.quota else { return Ok(u64::MAX) };
        if after.is_subset(&before) {
            return Ok(u64::MAX);
        }
        let sizes = self.storage.sizes().await?;
        let for_writes = self.needed_by_writes().await?;
        before.extend(for_writes.clone());
        after.extend(for_writes);
        let others = quota.used_by_others(&self.name).await?;
        let byte_limit = quota.max_bytes.saturating_sub(others);
        let needed = bytes_of(&after, &sizes);
        if needed > byte_limit && needed > bytes_of(&before, &sizes) {
            return Err(Usage
                .error(format!(
                    "{DOES_NOT_FIT}: with it the session {} would hold {needed} bytes, and \
                     max_stored lets a token keep {} in uploads and sessions, of which {byte_limit} bytes are left",
                    self.name,
                    size_text(quota.max_bytes),
                ))
                .or_hint("delete some uploads, sessions or variables"));
        }
        Ok(byte_limit)
    }

    /// Removes the contents that none of the last few turns has, and with them what a turn that
    /// failed or was killed has left. Fewer versions are kept if they would not fit in
    /// `byte_limit`.
    pub async fn remove_old_versions(&self, byte_limit: u64) {
        let remove = async {
            let sizes = self.storage.sizes().await?;
            let mut kept = self.needed_by_writes().await?;
            kept.extend(self.snapshot.state.all_contents());
            for pinned in self.pins.iter().filter_map(std::sync::Weak::upgrade) {
                kept.extend(pinned.iter().cloned());
            }
            if sizes.keys().all(|name| kept.contains(name)) {
                return Ok(());
            }
            for state in self.store.recent_states(&self.name, MAX_UNDOS + 1).await? {
                let with_it = &kept | &TurnState::decode(&state)?.all_contents();
                if bytes_of(&with_it, &sizes) > byte_limit {
                    break;
                }
                kept = with_it;
            }
            for name in sizes.keys().filter(|name| !kept.contains(*name)) {
                self.storage.remove(name).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = remove.await {
            self.observer
                .notice(format!("The session's old versions could not be removed: {error}"));
        }
    }

    /// Fails if some of what the session held after this turn has been removed since.
    pub async fn ensure_state_exists(&self, turn: Option<i64>, refusal: &str) -> Result<()> {
        let then = SessionSnapshot::state_at(&*self.store, turn).await?;
        if then.is_before_a_fork {
            return Err(Usage.error(format!("{refusal}: it came before the session was forked")));
        }
        let last = self.store.last_turn(&self.name).await?;
        let mut needed = &then.all_contents()
            - &SessionSnapshot::state_at(&*self.store, last).await?.all_contents();
        if !then.is_saved {
            // Its tables may never have been copied.
            then.sources.iter().for_each(|kept| _ = needed.remove(&kept.key));
        }
        let sizes = self.storage.sizes().await?;
        if needed.iter().all(|name| sizes.contains_key(name)) {
            return Ok(());
        }
        Err(Usage
            .error(format!("{refusal}: the session no longer has the variables and files of that time"))
            .or_hint(format!(
                "a session keeps enough to undo {MAX_UNDOS} turns, or fewer if a server's max_stored is short"
            )))
    }

    /// The contents of each state from which a write that waits to be applied would run again.
    async fn needed_by_writes(&self) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for (turn, _) in self.storage.waiting_writes().await? {
            names.extend(SessionSnapshot::state_at(&*self.store, Some(turn)).await?.all_contents());
        }
        Ok(names)
    }

    /// Stops keeping the states of staged writes that have since been applied or pruned. `own_run`
    /// is still under way, so its state stays.
    pub async fn forget_applied_writes(&self, cx: &RunContext, own_run: &str) {
        let forget = async {
            for (turn, id) in self.storage.waiting_writes().await? {
                let still_waits = match find_run(cx, &id).await? {
                    _ if id == own_run => true,
                    Some(run) => awaits_apply(cx, &run).await?,
                    None => false,
                };
                if !still_waits {
                    self.storage.remove_waiting_write(turn, &id).await?;
                }
            }
            Result::<()>::Ok(())
        };
        // The next turn tries again.
        let _ = forget.await;
    }
}
