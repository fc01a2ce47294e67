//! Makes a program's writes to the outside, at most once.
//!
//! Whatever cannot be taken back is preceded by evidence, on the disk, from which a later command
//! can tell how far it got: each request in the record, a commit's [`CommitEvidence`], and a
//! folder's staged changes. The store's journal says which run is making which run's writes.
//!
//! [`CommitEvidence`]: abacist_types::CommitEvidence

use crate::{
    attached::Attached,
    context::{RunContext, blocking},
    database::{RunDatabase, was_committed},
    effects::Effects,
    inputs::Writes,
    recorder::Recorder,
    staged::staged_files,
};
use abacist_disk::is_full_disk;
use abacist_staging::Changes;
use abacist_types::{Result, Step, Write, WriteStatus};
use futures::future::BoxFuture;
use std::sync::Arc;

impl Attached {
    /// Whether the database's open transaction has changed anything.
    pub async fn has_written(&self) -> Result<bool> {
        let Some(run_database) = &self.database else { return Ok(false) };
        run_database.database.lock().await.has_written().await
    }

    /// Undoes what the last program, `source`, did to the database and the session, since its value
    /// was not accepted.
    pub async fn roll_back(&self, source: &str) -> Result<()> {
        if let Some(turn) = &self.turn {
            turn.discard_last(source).await;
        }
        self.end_transaction().await
    }

    async fn end_transaction(&self) -> Result<()> {
        let Some(run_database) = &self.database else { return Ok(()) };
        run_database.database.lock().await.roll_back().await
    }
}

/// Makes, or stages, the writes of a program that was accepted.
pub fn commit_writes<'a>(
    cx: &'a RunContext,
    attached: &'a Attached,
    recorder: &'a mut Recorder<'_>,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let (is_held, changes) = {
            let Effects { is_held, changes, .. } = &mut *attached.effects();
            (*is_held, changes.take())
        };
        if is_held {
            recorder.note(Step::Wrote { write: Write::Staged });
            return attached.end_transaction().await;
        }
        let applies_files = attached.granted.applies_files;
        match &changes {
            Some(changes) if applies_files => changes.verify()?,
            None if attached.granted.has_writable_mounts() => {
                cx.observer.notice("The program changed no file.")
            }
            _ => {}
        }
        let to_commit = database_to_commit(cx, attached, recorder).await?;
        // Save the changes to files before the commit, so that a kill between the two loses
        // nothing.
        let changes = match changes {
            Some(changes) => Some(stage_files(cx, changes, applies_files, recorder).await?),
            None => None,
        };
        if let Some(run_database) = to_commit {
            commit_database(cx, run_database, attached, recorder).await?;
        }
        let can_run_again = to_commit.is_none() && changes.is_none();
        if !can_run_again && recorder.run().write_state() == Some(Write::NotMade) {
            // To try its requests again would repeat its other changes, so they count as ended.
            recorder.record_intent(&attached.effects).await?;
        }
        if attached.effects().has_begun {
            if can_run_again && !recorder.run().deliveries().never_left.is_empty() {
                recorder.give_up_writes().await?;
            } else {
                recorder.complete_writes().await?;
            }
        }
        if to_commit.is_some() {
            // This only tidies up, after a commit that is on the record.
            let _ = attached.end_transaction().await;
        }
        match changes {
            Some(changes) if applies_files => {
                apply_files(cx, changes, &recorder.id(), recorder).await
            }
            _ => Ok(()),
        }
    })
}

/// Returns the database if the program's changes to it are to be committed. Otherwise, rolls its
/// transaction back.
async fn database_to_commit<'a>(
    cx: &RunContext,
    attached: &'a Attached,
    recorder: &mut Recorder<'_>,
) -> Result<Option<&'a RunDatabase>> {
    let has_written = attached.has_written().await?;
    if has_written && attached.writes == Writes::Applied {
        recorder.record_intent(&attached.effects).await?;
        return Ok(attached.database.as_ref());
    }
    if has_written {
        recorder.note(Step::Wrote { write: Write::Staged });
    } else if attached.writes != Writes::Refused && !attached.effects().has_begun {
        cx.observer.notice("The program changed nothing in the database.");
    }
    attached.end_transaction().await.map(|()| None)
}

/// Saves the changes to files under the run's id, and records them as staged or, with `applies`, as
/// begun.
async fn stage_files(
    cx: &RunContext,
    changes: Changes,
    applies: bool,
    recorder: &mut Recorder<'_>,
) -> Result<Changes> {
    if applies {
        recorder.lock_writes().await?;
    }
    // A later apply needs the step that has the program, so write it first.
    recorder.write().await?;
    let kept = changes.keep(&staged_files(cx, &recorder.id()))?;
    let write = if applies { Write::Begun } else { Write::Staged };
    recorder.add(Step::Changed { write }).await.map(|()| kept)
}

/// Commits the transaction, after recording how a later command can check that. If the commit
/// fails, asks the database whether it took place all the same.
async fn commit_database(
    cx: &RunContext,
    run_database: &RunDatabase,
    attached: &Attached,
    recorder: &mut Recorder<'_>,
) -> Result<()> {
    let database = &mut *run_database.database.lock().await;
    let evidence = database.prepare_commit().await?;
    recorder.note(Step::Prepared { evidence: evidence.clone() });
    recorder.record_intent(&attached.effects).await?;
    attached.effects().has_changed_the_database = true;
    let Err(mut error) = database.commit().await else { return Ok(()) };
    let _ = database.roll_back().await;
    match was_committed(cx, &run_database.address, &evidence).await {
        Ok(Some(true)) => Ok(()),
        Ok(Some(false)) => recorder.give_up_writes().await.and(Err(error)),
        Ok(None) | Err(_) => {
            recorder.note(Step::Wrote { write: Write::Unknown });
            let hint = format!(
                "it is not known whether the changes were made: once the database answers, \
                 `abacist runs apply {}` finds out, and makes them only if they were not",
                recorder.writes_of()
            );
            error.hint = Some(hint);
            Err(error)
        }
    }
}

/// Writes `changes` to the user's folders, and records how far that got. `owner` is the id of the
/// run under which they were saved.
pub async fn apply_files(
    cx: &RunContext,
    changes: Changes,
    owner: &str,
    recorder: &mut Recorder<'_>,
) -> Result<()> {
    let changes = Arc::new(changes);
    let (shared, _stop) = (changes.clone(), StopOnDrop(changes.clone()));
    let Err(mut error) = blocking(move || shared.apply()).await else {
        // Once the saved changes are discarded, only this step says that they were made.
        recorder.add(Step::Changed { write: Write::Committed }).await?;
        let folder = staged_files(cx, owner);
        return blocking(move || {
            Changes::discard(&folder);
            Ok(())
        })
        .await;
    };
    let (write, state, next) = match changes.status() {
        WriteStatus::NotMade => (Write::NotMade, "nothing is applied", "tries again"),
        _ => (Write::Partial, "the changes are partly made", "finishes them"),
    };
    recorder.note(Step::Changed { write });
    // A conflict's error says all this already.
    if error.hint.is_none() || is_full_disk(&error) {
        error.message = format!("{state}: {}", error.message);
        error.hint = Some(format!("remove the cause, and `abacist runs apply {owner}` {next}"));
    }
    Err(error)
}

/// Stops the thread that applies the changes when an interrupted run drops its future. The thread
/// would otherwise go on until the process ended, and leave temporary files in the user's folder.
struct StopOnDrop(Arc<Changes>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop_applying();
    }
}
