//! Resumes a stopped flow: reuses the steps that it finished, and lets no step write twice.

use super::{
    freshness::Freshness,
    keys::{inputs_key, text_key},
    run::{FlowRunner, StepOutput, StepState},
};
use abacist_execution::{
    access::Access,
    inputs::{Inputs, Writes},
    recorder::Recorder,
    runs::{find_run, load_artifacts, load_run},
    write_status::{awaits_apply, has_written},
};
use abacist_program::parameters;
use abacist_replay::apply::{
    apply_writes, can_finish_files, conclude_written, settled_write_status,
};
use abacist_types::{
    Error,
    ErrorKind::Usage,
    Result, Run, Step, Write,
    WriteStatus::{Made, NotMade, PartlyMade, Unknown},
};

/// The error for a step that cannot be run again, since it may repeat a write.
fn cannot_rerun(step: &str, why: &str, run: &Run) -> Error {
    let hint = format!(
        "`abacist runs show {}` has its writes; change the step, or pass --fresh to run them all",
        run.id
    );
    Usage.error(format!("the step {step} {why}, so it is not run again")).or_hint(hint)
}

impl FlowRunner<'_> {
    /// The step's key: a hash of its text and all its inputs. `None` until every step that it needs
    /// is done.
    pub fn key(&self, index: usize, states: &[StepState]) -> Option<String> {
        let run = |need: usize| match &states[need] {
            StepState::Done(done) => Some(done.run.id.clone()),
            _ => None,
        };
        let needs = self.flow.needs_of(index).map(run).collect::<Option<Vec<_>>>()?;
        let mounts = &self.attached.granted.grants.mounts;
        Some(
            text_key(&self.flow.steps[index]) + &inputs_key(&needs, &self.attached.shape(), mounts),
        )
    }

    /// Marks each step whose result in the stopped run still holds as done or staged.
    pub async fn reuse_finished_steps(
        &self,
        states: &mut [StepState],
        recorder: &mut Recorder<'_>,
    ) -> Result<()> {
        let Some(stopped) = self.stopped else { return Ok(()) };
        self.cx.observer.notice(format!(
            "Resuming run {}, which was stopped. --fresh starts again.",
            stopped.id
        ));
        let last_changes = self.last_changes().await?;
        let mut unseen: Vec<_> = (0..states.len()).collect();
        while let Some((position, key)) = unseen
            .iter()
            .enumerate()
            .find_map(|(position, &index)| Some((position, self.key(index, states)?)))
        {
            let index = unseen.remove(position);
            let name = &self.flow.steps[index].name;
            let Some(run) = self.reusable_run(name, self.earlier_run(&key).await?).await? else {
                continue;
            };
            match self.freshness(index, &run, &last_changes).await? {
                Freshness::Fresh => {}
                Freshness::ReusedWithWarning(warning) => recorder.note(Step::Warned { warning }),
                Freshness::Stale => continue,
            }
            recorder.note(Step::Delegated { name: name.clone(), key, run: run.id.clone() });
            let status = if awaits_apply(self.cx, &run).await? { "staged" } else { "reused" };
            recorder.conclude(name, &run.id, status, Default::default());
            let done = StepOutput { files: load_artifacts(self.cx, &run).await?, run };
            states[index] =
                if status == "staged" { StepState::Staged(done) } else { StepState::Done(done) };
        }
        self.refuse_a_second_write(stopped, states).await
    }

    /// Fails if a step that is about to run has written already, with the same text.
    async fn refuse_a_second_write(&self, stopped: &Run, states: &[StepState]) -> Result<()> {
        for (index, step) in self.flow.steps.iter().enumerate() {
            if !matches!(states[index], StepState::Waiting) {
                continue;
            }
            let mut keys = vec![text_key(step)];
            // A new value of `{{today}}` is no edit by the user, so also try the key of the day on
            // which the step ran.
            if let Some((_, id)) = stopped.children().filter(|(name, _)| *name == step.name).last()
                && let Some(run) = find_run(self.cx, id).await?
            {
                let day = parameters::day_of(run.started_at);
                keys.push(text_key(
                    &self.unfilled.with_parameters(&self.options.parameters, day)?.steps[index],
                ));
            }
            for key in keys {
                if let Some(run) = self.earlier_run(&key).await?
                    && has_written(self.cx, &run).await?
                {
                    let why = "has written, and what it uses has changed since";
                    return Err(cannot_rerun(&step.name, why, &run));
                }
            }
        }
        Ok(())
    }

    /// The last step run in the stopped flow whose key starts with `key`.
    pub(super) async fn earlier_run(&self, key: &str) -> Result<Option<Run>> {
        let mut steps = self.stopped.iter().flat_map(|stopped| &stopped.steps).rev();
        let id = steps.find_map(|step| match step {
            Step::Delegated { key: own, run, .. } if own.starts_with(key) => Some(run),
            _ => None,
        });
        match id {
            Some(id) => find_run(self.cx, id).await,
            None => Ok(None),
        }
    }

    /// Whether this request has every grant that `run` had. A recorded step runs again with its old
    /// grants, which must not give a server's client more than it asked for.
    pub(super) fn has_grants_of(&self, run: &Run) -> bool {
        let Inputs { access, writes, .. } = &self.options.inputs;
        let now = &self.attached.granted.grants;
        if !access.only_named_tools {
            return true;
        }
        let Some(request) = run.last_request() else { return true };
        let then = Access::from(&request.grants);
        let lists = [
            (&then.hosts, &now.hosts),
            (&then.secrets, &now.secrets),
            (&then.variables, &now.variables),
            (&then.tools, &now.functions),
        ];
        let database = run.data().and_then(|data| data.database.as_ref());
        lists.iter().all(|(then, now)| then.iter().all(|item| now.contains(item)))
            && (now.browser || !then.browser)
            && (*writes != Writes::Refused || database.is_none_or(|used| !used.may_write))
    }

    /// The earlier run to use as the step's result, or `None` if the step must run again. It first
    /// finishes any writes that the step had begun.
    async fn reusable_run(&self, name: &str, earlier: Option<Run>) -> Result<Option<Run>> {
        let (cx, database) = (self.cx, self.options.inputs.database.as_deref());
        let Some(earlier) = earlier else { return Ok(None) };
        let status = settled_write_status(cx, &earlier, database).await?;
        let may_finish = self.has_grants_of(&earlier);
        let may_apply = may_finish && self.options.inputs.access.applies;
        let is_staged = awaits_apply(cx, &earlier).await?;
        let must_apply = match status {
            None | Some(Made | Unknown) => false,
            Some(NotMade | PartlyMade) if is_staged => may_apply,
            Some(_) if earlier.has_succeeded() => false,
            Some(NotMade) => may_finish && can_finish_files(cx, &earlier),
            Some(PartlyMade) => may_finish,
        };
        if must_apply {
            cx.observer.notice(format!("Finishing the writes of the step {name}."));
            let applied = apply_writes(cx, &earlier, database).await?;
            let Some(failure) = &applied.execution()?.error else { return Ok(Some(applied)) };
            if applied.write_state().is_some_and(|write| write != Write::NotMade) {
                let why =
                    format!("was stopped after it had begun to write, and now fails ({failure})");
                return Err(cannot_rerun(name, &why, &applied));
            }
        }
        let run = match cx.store.writer_of(&earlier.id).await? {
            Some(writer) if !is_staged => load_run(cx, &writer).await?,
            _ => earlier,
        };
        match status {
            _ if run.has_succeeded() => Ok(Some(run)),
            None | Some(NotMade) => Ok(None),
            Some(Made) => conclude_written(cx, &run).await.map(Some),
            Some(PartlyMade | Unknown) => {
                Err(cannot_rerun(name, "was stopped after it had begun to write", &run))
            }
        }
    }
}
