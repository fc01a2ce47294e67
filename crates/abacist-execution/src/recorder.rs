//! Masks a run's steps as they happen, shows them to the observer, and writes them to the store.

mod journal;

use crate::context::{RunContext, random};
use abacist_disk::is_full_disk;
use abacist_staging::WriteLock;
use abacist_store::NewTurn;
use abacist_types::{
    Artifact, Error, Event, Input, Job, Language, Outcome, Result, Run, Step, Usage, Write, millis,
};
use std::time::Instant;

/// On a full disk, steps whose JSON is longer than this are dropped. The steps that record writes
/// to the outside are shorter, so they survive.
const MAX_STEP_BYTES_ON_FULL_DISK: usize = 8192;

/// The record of one run that is under way.
pub struct Recorder<'a> {
    pub cx: &'a RunContext,
    run: Run,
    /// How many of the steps the store has.
    written: usize,
    started: Instant,
    pub seed: u64,
    /// Held from the run's first write to the outside until the run ends.
    pub write_lock: Option<WriteLock>,
}

impl<'a> Recorder<'a> {
    /// Starts the record of a run. `inputs` are stored as blobs, by name. A run with no seed gets a
    /// random one, so that it can be replayed.
    pub async fn start(
        cx: &'a RunContext,
        job: Job,
        inputs: &[(&str, &[u8])],
        seed: Option<u64>,
    ) -> Result<Self> {
        Self::start_as(cx.take_run_id()?, cx, job, inputs, seed).await
    }

    /// Starts the record of a run whose id has been chosen.
    pub async fn start_as(
        id: String,
        cx: &'a RunContext,
        job: Job,
        inputs: &[(&str, &[u8])],
        seed: Option<u64>,
    ) -> Result<Self> {
        let started = Instant::now();
        let run = Run { id, started_at: jiff::Timestamp::now(), steps: Vec::new() };
        // 53 bits, which every reader of JSON keeps whole.
        let seed = seed.unwrap_or(random()? >> 11);
        let (mut stored, mut failure) = (Vec::new(), None);
        for &(name, content) in inputs.iter().filter(|(_, content)| !content.is_empty()) {
            match cx.store.put_blob(&run.id, &cx.redactor.bytes(content)).await {
                Ok(sha256) => stored.push(Input { name: name.into(), sha256 }),
                Err(error) => failure = Some(error),
            }
        }
        let has_files = !stored.is_empty();
        let mut recorder = Self { cx, run, written: 0, started, seed, write_lock: None };
        let abacist_version = env!("CARGO_PKG_VERSION").into();
        recorder.note(Step::Started { job, inputs: stored, seed, abacist_version });
        // Pruning removes a file whose run is not in the store.
        if has_files && failure.is_none() {
            failure = recorder.write().await.err();
        }
        match failure {
            Some(error) => recorder.finish(Err(error.clone())).await.and(Err(error)),
            None => Ok(recorder),
        }
    }

    /// Adds a step, and writes it to the store at once.
    pub async fn add(&mut self, step: Step) -> Result<()> {
        self.note(step);
        self.write().await
    }

    /// Adds a step in memory. It reaches the store with the next [`write`](Self::write).
    pub fn note(&mut self, mut step: Step) {
        self.cx.redactor.mask(&mut step);
        self.note_masked(step);
    }

    /// Adds a step whose secrets are masked already.
    pub(crate) fn note_masked(&mut self, step: Step) {
        self.cx.observer.emit(Event::Step(&step));
        self.run.steps.push(step);
    }

    /// The language that was chosen last.
    pub fn language(&self) -> Option<Language> {
        self.run.steps.iter().rev().find_map(|step| match step {
            Step::Chose { language, .. } => Some(*language),
            _ => None,
        })
    }

    /// Writes the steps that the store does not have yet.
    pub async fn write(&mut self) -> Result<()> {
        self.cx.store.append(&self.run, self.written).await?;
        self.written = self.run.steps.len();
        Ok(())
    }

    /// How many steps the store does not have yet.
    pub(crate) fn unwritten(&self) -> usize {
        self.run.steps.len() - self.written
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn id(&self) -> String {
        self.run.id.clone()
    }

    /// Stores the contents of `files` as blobs of this run.
    pub async fn store_files(&mut self, files: &[Artifact]) -> Result<()> {
        // Pruning removes a file whose run is not in the store.
        if self.written == 0 && !files.is_empty() {
            self.write().await?;
        }
        for file in files {
            self.cx.store.put_blob(&self.run.id, file.content()).await?;
        }
        Ok(())
    }

    /// Records that the step called `name` has ended with `status`, as the child run with the id
    /// `run`.
    pub fn conclude(&mut self, name: &str, run: &str, status: &str, usage: Usage) {
        self.note(Step::Concluded {
            name: name.into(),
            run: run.into(),
            status: status.into(),
            usage,
        });
    }

    /// Records that the step called `name` has ended, as the run `child`.
    pub fn conclude_child(&mut self, name: &str, child: &Run) {
        let status = child.outcome().map_or("unfinished", |(outcome, _)| outcome.status());
        self.conclude(
            name,
            &child.id,
            if child.is_staged() { "staged" } else { status },
            child.usage(),
        );
    }

    /// Records the last execution of `child` as this run's own, with `artifacts` in place of its
    /// files and with `warnings` added.
    pub fn take_result(&mut self, child: &Run, artifacts: Vec<Artifact>, warnings: Vec<String>) {
        if let Some((request, execution)) = child.last_execution() {
            let mut execution = execution.clone();
            execution.artifacts = artifacts;
            execution.warnings.extend(warnings);
            self.note(Step::Executed {
                request: request.clone().into(),
                execution: execution.into(),
            });
        }
    }

    /// A copy of the run as it would be if it ended with `outcome`.
    pub fn preview_finished(&self, outcome: &Outcome) -> Run {
        let (mut run, timing) = (self.run.clone(), Default::default());
        let mut end = Step::Finished { outcome: outcome.clone(), timing };
        self.cx.redactor.mask(&mut end);
        run.steps.push(end);
        run
    }

    /// Ends the run with `outcome`, and writes its remaining steps.
    pub async fn finish(mut self, outcome: Result<Outcome>) -> Result<Run> {
        let had_failed = outcome.is_err();
        self.note_finished(outcome).await;
        let recorded = self.write().await;
        if let Err(error) = &recorded
            && is_full_disk(error)
        {
            self.record_store_failure(error).await;
        }
        self.cx.observer.emit(Event::Ended(&self.run));
        // On a full disk, the first error is the one to report.
        if !had_failed {
            recorded?;
        }
        Ok(self.run)
    }

    /// Commits the end of the run and its session's turn together. Returns the turn's id too.
    pub async fn finish_with_turn(
        mut self,
        outcome: Result<Outcome>,
        turn: &NewTurn,
    ) -> Result<(i64, Run)> {
        self.note_finished(outcome).await;
        let added = self.cx.store.append_with_turn(&self.run, self.written, turn).await;
        if let Err(error) = &added {
            self.record_store_failure(error).await;
        }
        self.cx.observer.emit(Event::Ended(&self.run));
        Ok((added?, self.run))
    }

    async fn note_finished(&mut self, outcome: Result<Outcome>) {
        if self.run.write_state() == Some(Write::Begun) && self.run.open_commit().is_none() {
            // If the journal cannot be told, the next command finds the same in the record.
            let _ = self.give_up_writes().await;
        }
        let timing = self.run.timing(millis(self.started.elapsed()));
        self.note(Step::Finished { outcome: outcome.unwrap_or_else(Outcome::Error), timing });
    }

    /// Tries to record `error` as the outcome of a run whose end could not be written. If that
    /// fails too, the run stays unfinished. On a full disk, its long steps are left out.
    async fn record_store_failure(&mut self, error: &Error) {
        // A write that was cancelled, or lost its connection, may have happened all the same.
        match self.cx.store.steps(&self.run.id).await {
            Ok(stored) if stored.len() < self.run.steps.len() => self.written = stored.len(),
            _ => return,
        }
        if let Some(Step::Finished { outcome, .. }) = self.run.steps.last_mut()
            && !matches!(outcome, Outcome::Error(_))
        {
            *outcome = Outcome::Error(error.clone());
        }
        if is_full_disk(error) {
            let is_long = |step: &mut Step| {
                !matches!(step, Step::Started { .. } | Step::Finished { .. })
                    && serde_json::to_vec(step)
                        .is_ok_and(|json| json.len() > MAX_STEP_BYTES_ON_FULL_DISK)
            };
            self.run.steps.extract_if(self.written.., is_long).for_each(drop);
        }
        let _ = self.write().await;
    }
}
