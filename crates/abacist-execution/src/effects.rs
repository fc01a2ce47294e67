//! What a run's programs have done, or would do, to the outside.

use crate::replies::SavedReply;
use abacist_staging::Changes;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What a run's last program did, or would do, to the outside.
#[derive(Default)]
pub struct Effects {
    /// Whether the program tried a write that was held back for `runs apply`.
    pub is_held: bool,
    /// The program's changes to mounted folders, which are not yet applied.
    pub changes: Option<Changes>,
    /// Whether any program of this run has begun to write. Once one has, no other program may run.
    pub has_begun: bool,
    /// Whether a commit to the database has been attempted.
    pub has_changed_the_database: bool,
    /// The replies to the writes that an interrupted run of the program has sent, and that this
    /// run has not come to yet.
    pub earlier_replies: Vec<SavedReply>,
}

/// The effects of one run, which its gateway and its recorder both update.
#[derive(Default)]
pub struct SharedEffects(Mutex<Effects>);

impl SharedEffects {
    pub fn lock(&self) -> MutexGuard<'_, Effects> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
