//! Makes a program's writes at most once. The intent is journalled first.

mod apply;

use crate::{Engine, Writes, attached::Attached, blocking, gateway::Effects, recorder::Recorder};
use abacist_staging::Changes;
use abacist_types::{ErrorKind::Usage, Result, Step, Write};

impl Attached {
    pub async fn has_written(&self) -> Result<bool> {
        let Some(connected) = &self.database else { return Ok(false) };
        connected.database.lock().await.has_written().await
    }

    /// For the last program, which was not accepted.
    pub async fn roll_back(&self, source: &str) -> Result<()> {
        if let Some(turn) = &self.turn {
            turn.discard_last(source).await;
        }
        self.end_transaction().await
    }

    async fn end_transaction(&self) -> Result<()> {
        let Some(connected) = &self.database else { return Ok(()) };
        connected.database.lock().await.roll_back().await
    }
}

impl Recorder<'_> {
    /// Before a run's first write leaves.
    pub async fn begin_writes(&mut self, attached: &Attached) -> Result<()> {
        if attached.effects().has_begun {
            return Ok(());
        }
        let (own, of_run) = (self.id(), self.writes_of());
        self.add(Step::Wrote { write: Write::Committing }).await?;
        if !self.engine.store.begin_write(&of_run, &own).await? {
            self.note(Step::Wrote { write: Write::Staged });
            return Err(Usage.error(format!("another command has applied {of_run}")));
        }
        attached.effects().has_begun = true;
        Ok(())
    }
}

impl Engine {
    /// Makes, or stages, the writes of a program that was accepted.
    pub(crate) async fn settle(
        &self,
        attached: &Attached,
        recorder: &mut Recorder<'_>,
    ) -> Result<()> {
        let (is_held, changes) = {
            let Effects { is_held, changes, .. } = &mut *attached.effects();
            (*is_held, changes.take())
        };
        if is_held {
            recorder.note(Step::Wrote { write: Write::Staged });
            return attached.end_transaction().await;
        }
        if let Some(changes) = changes.as_ref().filter(|_| attached.granted.applies_files) {
            changes.verify()?;
        }
        self.settle_database(attached, recorder).await?;
        if attached.effects().has_begun {
            recorder.note(Step::Wrote { write: Write::Committed });
            self.store.end_write(&recorder.writes_of(), true).await?;
        }
        match changes {
            Some(changes) if attached.granted.applies_files => {
                apply_files(changes, recorder).await?
            }
            Some(changes) => {
                changes.keep(&self.settings.staged().join(recorder.id()))?;
                recorder.note(Step::Changed { write: Write::Staged });
            }
            None if attached.granted.has_writable_mounts() => {
                self.cache.observer.notice("The program changed no file.")
            }
            None => {}
        }
        Ok(())
    }

    async fn settle_database(
        &self,
        attached: &Attached,
        recorder: &mut Recorder<'_>,
    ) -> Result<()> {
        let has_written = attached.has_written().await?;
        let Some(connected) = attached
            .database
            .as_ref()
            .filter(|_| has_written && attached.writes == Writes::Applied)
        else {
            if has_written {
                recorder.note(Step::Wrote { write: Write::Staged });
            } else if attached.writes != Writes::Refused {
                self.cache.observer.notice("The program changed nothing in the database.");
            }
            return attached.end_transaction().await;
        };
        let has_sent = attached.effects().has_begun;
        recorder.begin_writes(attached).await?;
        attached.effects().has_changed_the_database = true;
        match connected.database.lock().await.commit().await {
            Err(error) if error.kind == Usage && !has_sent => {
                recorder.note(Step::Wrote { write: Write::Staged });
                self.store.end_write(&recorder.writes_of(), false).await.and(Err(error))
            }
            Err(error) if error.kind != Usage => Err(error
                .or_hint("it is not known whether the changes were made: look in the database")),
            committed => committed,
        }
    }
}

async fn apply_files(changes: Changes, recorder: &mut Recorder<'_>) -> Result<()> {
    recorder.add(Step::Changed { write: Write::Committing }).await?;
    let applied = blocking(move || changes.apply()).await;
    match &applied {
        Ok(()) => recorder.note(Step::Changed { write: Write::Committed }),
        Err(error) if error.kind != Usage => recorder.note(Step::Changed { write: Write::Partial }),
        Err(_) => {}
    }
    applied
}
