//! A run's own entries in the journal of writes.

use super::Recorder;
use crate::{
    effects::SharedEffects,
    replies::ReplyStore,
    staged::{lock_writes_of, staged_files},
};
use abacist_staging::Changes;
use abacist_types::{Delivery, ErrorKind::Usage, Result, Run, Step, Write, WriteStatus};

impl Recorder<'_> {
    /// The id of the run under which this one's writes are journalled.
    pub fn writes_of(&self) -> String {
        self.run().applied_run().unwrap_or(&self.run().id).into()
    }

    /// Takes the lock on this run's writes. A run that applies another needs none, since
    /// `apply_writes` holds that lock already.
    pub(crate) async fn lock_writes(&mut self) -> Result<()> {
        if self.run().applied_run().is_none() && self.write_lock.is_none() {
            self.write_lock = Some(lock_writes_of(self.cx, &self.id()).await?);
        }
        Ok(())
    }

    /// Call this before anything that cannot be taken back. Once it returns, this run is the writer
    /// in the journal, and its steps so far would outlast a loss of power.
    pub async fn record_intent(&mut self, effects: &SharedEffects) -> Result<()> {
        let own = self.id();
        self.claim_writes(effects, &own).await
    }

    /// Takes over from a run that has sent some of the program's writes.
    pub async fn take_over_writes(&mut self, effects: &SharedEffects, from: &Run) -> Result<()> {
        for what in from.deliveries().answered {
            self.note(Step::Sent { what: what.into(), delivery: Delivery::AnsweredEarlier });
        }
        self.claim_writes(effects, &from.id).await
    }

    /// Enters this run in the journal as the writer, in place of the run `after`. Fails if another
    /// command has got there first.
    async fn claim_writes(&mut self, effects: &SharedEffects, after: &str) -> Result<()> {
        self.lock_writes().await?;
        if !effects.lock().has_begun {
            self.note(Step::Wrote { write: Write::Begun });
        }
        self.write().await?;
        let of_run = self.writes_of();
        if !self.cx.store.begin_write(&of_run, &self.id(), after).await? {
            self.note(Step::Wrote { write: Write::NotMade });
            return Err(Usage.error(format!("another command has applied {of_run}")));
        }
        effects.lock().has_begun = true;
        Ok(())
    }

    /// Closes the journal's entry, once the program has succeeded and any changes to a database are
    /// committed.
    pub(crate) async fn complete_writes(&mut self) -> Result<()> {
        let is_known = self.run().deliveries().unanswered.is_empty();
        let write = if is_known { Write::Committed } else { Write::Unknown };
        self.add(Step::Wrote { write }).await?;
        let of_run = self.writes_of();
        ReplyStore::of(&self.cx.config.folders, &of_run).discard();
        self.cx.store.end_write(&of_run, &self.id(), true).await
    }

    /// Records that writes which have begun will go no further, and how far they got. Call it only
    /// if no commit to a database has taken place.
    pub async fn give_up_writes(&mut self) -> Result<()> {
        let status = self.run().deliveries().status();
        let write = match status {
            WriteStatus::NotMade => Write::NotMade,
            WriteStatus::Unknown => Write::Unknown,
            WriteStatus::PartlyMade | WriteStatus::Made => Write::Partial,
        };
        self.note(Step::Wrote { write });
        if self.run().applied_run().is_some() {
            // The next try runs the program again, which gives its changes to files anew.
            Changes::discard(&staged_files(self.cx, &self.id()));
        }
        if status == WriteStatus::NotMade {
            self.cx.store.end_write(&self.writes_of(), &self.id(), false).await?;
        }
        Ok(())
    }
}
