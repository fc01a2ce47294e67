//! Sessions that wait for their next turn may use the memory that running programs leave of the
//! budget. When that is too little, those that have waited longest are put to sleep: their sandboxes
//! end, and their next turns restore what was saved.
//!
//! An idle session counts as the memory that it holds, plus 32M.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tokio_util::sync::CancellationToken;

/// Counts the memory of idle sessions against the budget. All its amounts are in MiB.
pub(super) struct IdleBudget {
    total: u64,
    state: Mutex<IdleState>,
}

#[derive(Default)]
struct IdleState {
    /// What running programs have reserved.
    running: u64,
    /// The idle sessions, by ticket, so the one that has waited longest is first.
    sessions: BTreeMap<u64, IdleEntry>,
    tickets: u64,
}

struct IdleEntry {
    mebibytes: u64,
    must_sleep: CancellationToken,
}

/// A running program's part of the budget, until it is dropped.
pub(super) struct RunningProgram {
    budget: Arc<IdleBudget>,
    mebibytes: u64,
}

/// An idle session's part of the budget, until it is dropped.
pub(crate) struct IdleSession {
    budget: Arc<IdleBudget>,
    ticket: u64,
    pub must_sleep: CancellationToken,
}

impl IdleBudget {
    pub fn new(total: u32) -> Arc<Self> {
        Arc::new(Self { total: total.into(), state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, IdleState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start_program(self: &Arc<Self>, mebibytes: u32) -> RunningProgram {
        let mut state = self.state();
        state.running += u64::from(mebibytes);
        state.keep_within(self.total);
        RunningProgram { budget: self.clone(), mebibytes: mebibytes.into() }
    }

    /// Adds an idle session, which counts as taking no memory until it is resized.
    pub fn add_session(self: &Arc<Self>) -> IdleSession {
        let (mut state, must_sleep) = (self.state(), CancellationToken::new());
        state.tickets += 1;
        let ticket = state.tickets;
        state.sessions.insert(ticket, IdleEntry { mebibytes: 0, must_sleep: must_sleep.clone() });
        IdleSession { budget: self.clone(), ticket, must_sleep }
    }
}

impl IdleState {
    /// Puts sessions to sleep until those that are left fit beside the running programs.
    fn keep_within(&mut self, total: u64) {
        let room = total.saturating_sub(self.running);
        // One that would not fit even alone must not cost the others their places.
        for (_, session) in self.sessions.extract_if(.., |_, session| session.mebibytes > room) {
            session.must_sleep.cancel();
        }
        let mut held: u64 = self.sessions.values().map(|session| session.mebibytes).sum();
        while held > room
            && let Some((_, oldest)) = self.sessions.pop_first()
        {
            held -= oldest.mebibytes;
            oldest.must_sleep.cancel();
        }
    }
}

impl IdleSession {
    /// Counts the session as `bytes`, which may be far too many, if half of the budget is then
    /// still free. Returns whether it did.
    pub fn resize_if_there_is_room(&self, bytes: u64) -> bool {
        let state = self.budget.state();
        let held: u64 = state.sessions.values().map(|session| session.mebibytes).sum();
        let has_room = state.running + held + bytes.div_ceil(1 << 20) <= self.budget.total / 2;
        drop(state);
        if has_room {
            self.resize(bytes);
        }
        has_room
    }

    pub fn resize(&self, bytes: u64) {
        let mut state = self.budget.state();
        if let Some(own) = state.sessions.get_mut(&self.ticket) {
            own.mebibytes = bytes.div_ceil(1 << 20);
        }
        state.keep_within(self.budget.total);
    }
}

impl Drop for IdleSession {
    fn drop(&mut self) {
        self.budget.state().sessions.remove(&self.ticket);
    }
}

impl Drop for RunningProgram {
    fn drop(&mut self) {
        self.budget.state().running -= self.mebibytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_sessions_sleep_and_no_more_than_must() {
        let budget = IdleBudget::new(100);
        let sessions = [(); 5].map(|()| budget.add_session());
        let asleep = || sessions.each_ref().map(|session| session.must_sleep.is_cancelled());
        sessions[..4].iter().for_each(|session| session.resize(30 << 20));
        assert_eq!(asleep(), [true, false, false, false, false]);
        sessions[4].resize(101 << 20);
        assert_eq!(asleep(), [true, false, false, false, true]);
        drop(budget.start_program(40));
        sessions[3].resize(70 << 20);
        assert_eq!(asleep(), [true, true, false, false, true]);
    }

    #[test]
    fn a_rough_size_is_taken_only_while_half_of_the_budget_stays_free() {
        let budget = IdleBudget::new(100);
        let [first, second] = [(); 2].map(|()| budget.add_session());
        assert!(first.resize_if_there_is_room(40 << 20));
        assert!(!second.resize_if_there_is_room(200 << 20));
        assert!(!second.must_sleep.is_cancelled());
        drop(budget.start_program(70));
        assert!(first.must_sleep.is_cancelled());
    }
}
