//! Takes over the steps that a stopped run has done, and lets none of them write twice.

use super::run::{Done, Runner, Standing};
use crate::{Access, Inputs, Writes, recorder::Recorder};
use abacist_types::{Error, ErrorKind::Usage, Result, Run, Step, Write, content_hash};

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
        let run = |need: usize| {
            if let Standing::Done(done) = &standings[need] { Some(&done.run.id) } else { None }
        };
        let (needs, data) = (
            self.flow.needs_of(index).map(run).collect::<Option<Vec<_>>>()?,
            self.attached.shape(),
        );
        let files: Vec<_> = data.files.iter().map(|file| (&file.name, &file.sha256)).collect();
        let places =
            (data.database.map(|database| database.target), &self.attached.granted.grants.mounts);
        Some(
            self.own_key(index)
                + &content_hash(format!("{:?}", (needs, files, data.flags, places))),
        )
    }

    /// The start of its key, which depends on its own text alone.
    fn own_key(&self, index: usize) -> String {
        content_hash(format!("{:?}", self.flow.steps[index]))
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
        let mut unseen: Vec<_> = (0..standings.len()).collect();
        while let Some((place, key)) = unseen
            .iter()
            .enumerate()
            .find_map(|(place, &index)| Some((place, self.key(index, standings)?)))
        {
            let index = unseen.remove(place);
            let name = &self.flow.steps[index].name;
            if let Some(run) = self.reusable(name, self.earlier(stopped, &key).await?).await? {
                recorder.note(Step::Delegated { name: name.clone(), key, run: run.id.clone() });
                let status =
                    if self.engine.awaits_apply(&run).await? { "staged" } else { "reused" };
                recorder.conclude(name, &run.id, status, Default::default());
                let done = Done { files: self.engine.artifacts(&run).await?, run };
                standings[index] =
                    if status == "staged" { Standing::Staged(done) } else { Standing::Done(done) };
            }
        }
        for (index, _) in standings
            .iter()
            .enumerate()
            .filter(|(_, standing)| matches!(standing, Standing::Waiting))
        {
            if let Some(run) = self.earlier(stopped, &self.own_key(index)).await?
                && self.engine.has_written(&run).await?
            {
                return Err(not_again(
                    &self.flow.steps[index].name,
                    "has written, and what it uses has changed since",
                    &run,
                ));
            }
        }
        Ok(())
    }

    /// The last run that was recorded for a step whose key starts so.
    async fn earlier(&self, stopped: &Run, key: &str) -> Result<Option<Run>> {
        let id = stopped.steps.iter().rev().find_map(|step| match step {
            Step::Delegated { key: own, run, .. } if own.starts_with(key) => Some(run),
            _ => None,
        });
        match id {
            Some(id) => self.engine.find_run(id).await,
            None => Ok(None),
        }
    }

    /// A staged step runs again with the grants that it had, so a server's request must have them too.
    fn may_apply(&self, staged: &Run) -> bool {
        let (Inputs { access, writes, .. }, now) =
            (&self.options.inputs, &self.attached.granted.grants);
        let Some((request, _)) = staged.last_execution().filter(|_| access.names_all_tools) else {
            return access.applies;
        };
        let then = Access::from(&request.grants);
        let lists = [
            (&then.hosts, &now.hosts),
            (&then.secrets, &now.secrets),
            (&then.variables, &now.variables),
            (&then.tools, &now.functions),
        ];
        let database = staged.data().and_then(|data| data.database.as_ref());
        access.applies
            && lists.iter().all(|(then, now)| then.iter().all(|item| now.contains(item)))
            && (now.browser || !then.browser)
            && (*writes != Writes::Refused || database.is_none_or(|used| !used.may_write))
    }

    /// The run that stands for a step, if it is not to run again.
    async fn reusable(&self, name: &str, earlier: Option<Run>) -> Result<Option<Run>> {
        let (engine, store) = (self.engine, &self.engine.store);
        let Some(mut run) = earlier else { return Ok(None) };
        let id = &run.id.clone();
        if self.may_apply(&run) && engine.awaits_apply(&run).await? {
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
