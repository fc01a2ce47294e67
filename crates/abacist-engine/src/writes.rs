//! Commits a program's changes to its database at most once. The intent is journalled first.

use crate::{Engine, Inputs, Writes, attached::Attached, recorder::Recorder};
use abacist_types::{ErrorKind::Usage, Job, Outcome, REDACTED, Result, Run, Setback, Step, Write};

impl Attached {
    pub async fn has_written(&self) -> Result<bool> {
        let Some(connected) = &self.database else { return Ok(false) };
        connected.database.lock().await.has_written().await
    }

    pub async fn roll_back(&self) -> Result<()> {
        let Some(connected) = &self.database else { return Ok(()) };
        connected.database.lock().await.roll_back().await
    }
}

impl Engine {
    /// Ends the transaction of a program that was accepted. `of_run` is the run that wrote the program.
    pub(crate) async fn settle(
        &self,
        attached: &Attached,
        recorder: &mut Recorder<'_>,
        of_run: &str,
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
            return attached.roll_back().await;
        };
        recorder.add(Step::Wrote { write: Write::Committing }).await?;
        if !self.store.begin_write(of_run).await? {
            recorder.note(Step::Wrote { write: Write::Staged });
            return Err(Usage.error(format!("another command has applied {of_run}")));
        }
        match connected.database.lock().await.commit().await {
            Ok(()) => recorder.note(Step::Wrote { write: Write::Committed }),
            Err(error) if error.kind == Usage => {
                recorder.note(Step::Wrote { write: Write::Staged });
                return self.store.end_write(of_run, false).await.and(Err(error));
            }
            Err(error) => {
                return Err(error.or_hint(
                    "it is not known whether the changes were made: look in the database",
                ));
            }
        }
        self.store.end_write(of_run, true).await
    }

    /// The database of an earlier run. `given` is its address with the password, which no record holds.
    pub(crate) async fn reconnect(
        &self,
        run: &Run,
        given: Option<&str>,
        writes: Writes,
    ) -> Result<Attached> {
        let Some(recorded) = run.data().and_then(|data| data.database.as_ref()) else {
            return Ok(Attached::default());
        };
        let inputs = Inputs {
            database: Some(given.unwrap_or(&recorded.target).into()),
            writes,
            ..Inputs::default()
        };
        let attached = self
            .attach(&inputs)
            .await
            .map_err(|error| error.or_hint("no password is kept: pass --db, or set PGPASSWORD"))?;
        match attached.shape().database {
            Some(now) if now.target != recorded.target => Err(Usage.error(format!(
                "the run used the database {}, and this is {}",
                recorded.target, now.target
            ))),
            _ => Ok(attached),
        }
    }

    /// Runs the very program whose changes were staged, and commits them. That is a run of its own.
    pub async fn apply(&self, staged: &Run, database: Option<&str>) -> Result<Run> {
        let id = &staged.id;
        let request = match self.store.is_write_done(id).await? {
            Some(true) => return Err(Usage.error(format!("{id} has been applied already"))),
            Some(false) => {
                return Err(Usage
                    .error(format!(
                        "{id} was being applied, and it is not known whether its changes were made"
                    ))
                    .or_hint("look in the database; abacist will not make them again"));
            }
            None if staged.write() == Some(Write::Staged)
                && !staged.steps.iter().any(is_an_application) =>
            {
                self.last_request(staged).await?.0
            }
            _ => return Err(Usage.error(format!("{id} has no changes to apply"))),
        };
        if request.program.source.contains(REDACTED) {
            return Err(Usage.error(format!("a secret was masked in the program of {id}, so the record is not the program that was shown")).or_hint("ask again, with --apply"));
        }
        let attached = self.reconnect(staged, database, Writes::Applied).await?;
        let mut recorder = Recorder::start(
            self,
            Job::Exec { program: request.program.clone() },
            &[],
            request.seed,
        )
        .await?;
        recorder.note(Step::Reused { run: id.clone() });
        recorder.note_data(&attached);
        let apply = async {
            let execution = recorder.execute_over(&attached, request.clone(), |_| {}).await?;
            match execution.error {
                Some(failure) => Ok(Outcome::Failed(Setback::Failed(failure))),
                None => self
                    .settle(&attached, &mut recorder, id)
                    .await
                    .map(|()| Outcome::Ran(execution.result)),
            }
        };
        let outcome = self.unless_interrupted(apply).await;
        recorder.finish(outcome).await
    }
}

/// A run that failed to apply another must not be a second way to make its changes.
fn is_an_application(step: &Step) -> bool {
    matches!(step, Step::Reused { .. })
}
