//! Makes the writes that an earlier run staged. That is a run of its own.

use super::apply_files;
use crate::{
    Access, Engine, Inputs, Writes, accept::ValueRule, access::Sending, attached::Attached,
    recorder::Recorder,
};
use abacist_staging::Changes;
use abacist_types::{
    Change, ErrorKind::Usage, ExecRequest, Execution, Failure, FailureKind, Job, Outcome, REDACTED,
    Result, Run, Setback, Step, Value, Write,
};
use std::{fs, path::PathBuf};

impl Engine {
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
            writes: if recorded.may_write { writes } else { Writes::Refused },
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

    /// All that a recorded request needs to run again: its database, its grants, and its session's state.
    pub(crate) async fn reopen(
        &self,
        run: &Run,
        request: &mut ExecRequest,
        database: Option<&str>,
        applies: bool,
    ) -> Result<Attached> {
        self.restore_inputs(run, request).await?;
        let mut attached = self
            .reconnect(run, database, if applies { Writes::Applied } else { Writes::Refused })
            .await?;
        attached.granted = self.grant(&Access { applies, ..(&request.grants).into() }).await?;
        if !applies {
            attached.granted.sending = Sending::Refused;
        }
        attached.granted.provide(request);
        if let Some(state) = &request.session {
            attached.turn = Some(self.revisit(state).await?);
        }
        Ok(attached)
    }

    fn staged_files(&self, run: &Run) -> PathBuf {
        self.settings.staged().join(&run.id)
    }

    /// Whether it has writes of its own that have not been applied.
    pub(crate) async fn awaits_apply(&self, run: &Run) -> Result<bool> {
        if run.write() == Some(Write::Staged) {
            return Ok(self.store.is_write_done(&run.id).await?.is_none());
        }
        Ok(run.files() == Some(Write::Staged) && self.staged_files(run).exists())
    }

    /// Whether any write of its own has been made, or may have been.
    pub(crate) async fn has_written(&self, run: &Run) -> Result<bool> {
        let has_changed_files = match run.files() {
            Some(Write::Staged) => !self.staged_files(run).exists(),
            other => other.is_some(),
        };
        let journalled_as = run.applies().unwrap_or(&run.id);
        Ok(has_changed_files || self.store.is_write_done(journalled_as).await?.is_some())
    }

    pub(crate) fn is_half_applied(&self, run: &Run) -> bool {
        self.staged_files(run).with_extension("applying").exists()
    }

    /// Those among the run and the runs that it has started.
    pub async fn awaiting_apply(&self, run: &Run) -> Result<Vec<Run>> {
        let mut all = Vec::from_iter(self.awaits_apply(run).await?.then(|| run.clone()));
        for step in &run.steps {
            if let Step::Concluded { run: child, status, .. } = step
                && status == "staged"
            {
                let child = self.run(child).await?;
                all.extend(self.awaits_apply(&child).await?.then_some(child));
            }
        }
        Ok(all)
    }

    /// Likewise, or else the run itself, for [`apply`](Self::apply) to say why there is nothing.
    pub async fn to_apply(&self, run: Run) -> Result<Vec<Run>> {
        Ok(Some(self.awaiting_apply(&run).await?)
            .filter(|all| !all.is_empty())
            .unwrap_or(vec![run]))
    }

    /// Files get the very content that was staged. For all else, the very program runs again.
    pub async fn apply(&self, staged: &Run, database: Option<&str>) -> Result<Run> {
        let id = &staged.id;
        let (is_an_application, files) = (staged.applies().is_some(), self.staged_files(staged));
        let has_only_files =
            staged.write() != Some(Write::Staged) && staged.files() == Some(Write::Staged);
        let is_done = match has_only_files {
            true if files.exists() => return self.apply_staged_files(staged).await,
            true => Some(!self.is_half_applied(staged)),
            false => self
                .store
                .is_write_done(id)
                .await?
                .or((staged.files() == Some(Write::Committed)).then_some(true)),
        };
        match is_done {
            Some(true) => Err(Usage.error(format!("{id} has been applied already"))),
            Some(false) => Err(Usage
                .error(format!(
                    "{id} was being applied, and it is not known whether its changes were made"
                ))
                .or_hint("look at what it writes to; abacist will not make them again")),
            // A run that failed to apply another must not be a second way to make its changes.
            None if staged.write() == Some(Write::Staged) && !is_an_application => {
                self.run_again(staged, database).await
            }
            None => Err(Usage.error(format!("{id} has no changes to apply"))),
        }
    }

    async fn follow_staged(&self, staged: &Run, request: &ExecRequest) -> Result<Recorder<'_>> {
        let (answer_type, schema) = staged.wanted();
        let job =
            Job::Exec { program: request.program.clone(), answer_type, schema: schema.cloned() };
        let mut recorder = Recorder::start(self, job, &[], request.seed).await?;
        recorder.note(Step::Reused { run: staged.id.clone() });
        Ok(recorder)
    }

    async fn apply_staged_files(&self, staged: &Run) -> Result<Run> {
        let (request, execution) = self.last_request(staged).await?;
        let (waiting, claimed) =
            (self.staged_files(staged), self.staged_files(staged).with_extension("applying"));
        Changes::open(&waiting)?.verify()?;
        let mut recorder = self.follow_staged(staged, &request).await?;
        fs::rename(&waiting, &claimed)
            .map_err(|_| Usage.error(format!("another command has applied {}", staged.id)))?;
        // The outcome has the value in the type that was wanted.
        let value = staged.outcome().and_then(|(outcome, _)| outcome.value()).cloned();
        let mut execution = execution.clone();
        execution.result.clone_from(&value);
        recorder.note(Step::Executed { request: request.into(), execution: execution.into() });
        let applied = async { apply_files(Changes::open(&claimed)?, &mut recorder).await }.await;
        if applied.as_ref().is_err_and(|error| error.kind == Usage) {
            let _ = fs::rename(claimed, waiting);
        }
        recorder.finish(applied.map(|()| Outcome::Ran(value))).await
    }

    async fn run_again(&self, staged: &Run, database: Option<&str>) -> Result<Run> {
        let ((mut request, shown), files) =
            (self.last_request(staged).await?, self.staged_files(staged));
        if request.program.source.contains(REDACTED) {
            return Err(Usage.error(format!("a secret was masked in the program of {}, so the record is not the program that was shown", staged.id)).or_hint("ask again, with --apply"));
        } else if staged.files().is_some() {
            Changes::open(&files)?.verify()?;
        }
        let mut attached = self.reopen(staged, &mut request, database, true).await?;
        // A program that was stopped at a request has shown none of its changes to files.
        attached.granted.applies_files = staged.held().is_none();
        let wanted = self.wanted_of(staged)?;
        let question = match staged.job() {
            Some(Job::Ask { question, .. }) => question,
            _ => "",
        };
        // What was shown has passed as a value, so the same text is no placeholder now.
        let given = format!("{question}\n{}", shown.result.as_ref().map_or("", Value::text));
        let rule = ValueRule::new(self, (&attached, &request), &given, staged.wanted().0, &wanted);
        let mut recorder = self.follow_staged(staged, &request).await?;
        recorder.note_data(&attached);
        let is_as_shown = |execution: &mut Execution| {
            rule.enforce(execution);
            let outline = |changes: &[Change]| {
                changes
                    .iter()
                    .map(|change| (change.kind, self.redactor.text(&change.path)))
                    .collect::<Vec<_>>()
            };
            if staged.held().is_none()
                && execution.error.is_none()
                && outline(&execution.changes) != outline(&shown.changes)
            {
                execution.fail(Failure::new(
                    FailureKind::Blocked,
                    "OtherChanges",
                    "it changes other files than those that were shown",
                ));
            }
        };
        let apply = async {
            let execution = recorder.execute_over(&attached, request, is_as_shown).await?;
            if let Some(failure) = execution.error {
                return Ok(Outcome::Failed(Setback::Failed(failure)));
            }
            // Even if it writes nothing this time, it has had its one turn.
            recorder.begin_writes(&attached).await?;
            self.settle(&attached, &mut recorder).await?;
            let _ = fs::remove_dir_all(&files);
            Ok(Outcome::Ran(execution.result))
        };
        let outcome = self.unless_interrupted(apply).await;
        let applied = recorder.finish(outcome).await?;
        if staged.held().is_some() {
            self.keep_applied(attached, staged, &applied).await?;
        }
        Ok(applied)
    }
}
