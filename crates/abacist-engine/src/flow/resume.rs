//! Takes over the steps that a stopped run has done, and lets none of them write twice.

use super::{
    freshness::Freshness,
    keys::{inputs_key, text_key},
    run::{Done, Runner, Standing},
};
use crate::{Access, Inputs, Writes, parameters, recorder::Recorder};
use abacist_types::{Error, ErrorKind::Usage, Result, Run, Step, Write};

fn not_again(step: &str, why: &str, run: &Run) -> Error {
    let hint = format!(
        "`abacist runs show {}` has its writes; change the step, or pass --fresh to run them all",
        run.id
    );
    Usage.error(format!("the step {step} {why}, so it is not run again")).or_hint(hint)
}

impl Runner<'_> {
    /// The hash of all that goes into a step, once all that it needs is done.
    pub fn key(&self, index: usize, standings: &[Standing]) -> Option<String> {
        let run = |need: usize| match &standings[need] {
            Standing::Done(done) => Some(done.run.id.clone()),
            _ => None,
        };
        let needs = self.flow.needs_of(index).map(run).collect::<Option<Vec<_>>>()?;
        let mounts = &self.attached.granted.grants.mounts;
        Some(
            text_key(&self.flow.steps[index]) + &inputs_key(&needs, &self.attached.shape(), mounts),
        )
    }

    pub async fn take_over(
        &self,
        standings: &mut [Standing],
        recorder: &mut Recorder<'_>,
    ) -> Result<()> {
        let Some(stopped) = self.stopped else { return Ok(()) };
        self.engine.cache.observer.notice(format!(
            "Resuming run {}, which was stopped. --fresh starts again.",
            stopped.id
        ));
        let last_changes = self.last_changes().await?;
        let mut unseen: Vec<_> = (0..standings.len()).collect();
        while let Some((place, key)) = unseen
            .iter()
            .enumerate()
            .find_map(|(place, &index)| Some((place, self.key(index, standings)?)))
        {
            let index = unseen.remove(place);
            let name = &self.flow.steps[index].name;
            let Some(run) = self.reusable(name, self.earlier(&key).await?).await? else { continue };
            match self.freshness(index, &run, &last_changes).await? {
                Freshness::Fresh => {}
                Freshness::Dated(warning) => recorder.note(Step::Warned { warning }),
                Freshness::Stale => continue,
            }
            recorder.note(Step::Delegated { name: name.clone(), key, run: run.id.clone() });
            let status = if self.engine.awaits_apply(&run).await? { "staged" } else { "reused" };
            recorder.conclude(name, &run.id, status, Default::default());
            let done = Done { files: self.engine.artifacts(&run).await?, run };
            standings[index] =
                if status == "staged" { Standing::Staged(done) } else { Standing::Done(done) };
        }
        self.refuse_a_second_write(stopped, standings).await
    }

    /// Fails if a step that is about to run has written already, with the same text.
    async fn refuse_a_second_write(&self, stopped: &Run, standings: &[Standing]) -> Result<()> {
        for (index, step) in self.flow.steps.iter().enumerate() {
            if !matches!(standings[index], Standing::Waiting) {
                continue;
            }
            let mut keys = vec![text_key(step)];
            // That `{{today}}` has moved on since it ran is no change of the user's.
            if let Some((_, id)) = stopped.children().filter(|(name, _)| *name == step.name).last()
                && let Some(run) = self.engine.find_run(id).await?
            {
                let day = parameters::day_of(run.started_at);
                keys.push(text_key(
                    &self.written.with(&self.options.parameters, day)?.steps[index],
                ));
            }
            for key in keys {
                if let Some(run) = self.earlier(&key).await?
                    && self.engine.has_written(&run).await?
                {
                    let why = "has written, and what it uses has changed since";
                    return Err(not_again(&step.name, why, &run));
                }
            }
        }
        Ok(())
    }

    /// The last run that the stopped flow recorded for a step whose key starts so.
    pub(super) async fn earlier(&self, key: &str) -> Result<Option<Run>> {
        let mut steps = self.stopped.iter().flat_map(|stopped| &stopped.steps).rev();
        let id = steps.find_map(|step| match step {
            Step::Delegated { key: own, run, .. } if own.starts_with(key) => Some(run),
            _ => None,
        });
        match id {
            Some(id) => self.engine.find_run(id).await,
            None => Ok(None),
        }
    }

    /// A recorded step runs again with the grants that it had, so a server's request must have them too.
    pub(super) fn has_the_grants_of(&self, run: &Run) -> bool {
        let (Inputs { access, writes, .. }, now) =
            (&self.options.inputs, &self.attached.granted.grants);
        if !access.names_all_tools {
            return true;
        }
        let Some((request, _)) = run.last_execution() else { return true };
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

    /// The run that stands for a step, if it is not to run again.
    async fn reusable(&self, name: &str, earlier: Option<Run>) -> Result<Option<Run>> {
        let (engine, store) = (self.engine, &self.engine.store);
        let Some(mut run) = earlier else { return Ok(None) };
        let id = &run.id.clone();
        let may_apply = self.options.inputs.access.applies && self.has_the_grants_of(&run);
        if may_apply && engine.awaits_apply(&run).await? {
            engine.apply(&run, self.options.inputs.database.as_deref()).await?.execution()?;
        }
        if let Some(writer) = store.writer_of(id).await?.filter(|writer| writer != id) {
            run = engine.run(&writer).await?;
        }
        let has_written =
            |write| matches!(write, Some(Write::Committing | Write::Committed | Write::Partial));
        if engine.is_half_applied(&run)
            || !run.has_succeeded() && (has_written(run.write()) || has_written(run.files()))
        {
            return Err(not_again(name, "was stopped after it had begun to write", &run));
        }
        Ok(Some(run).filter(Run::has_succeeded))
    }
}
