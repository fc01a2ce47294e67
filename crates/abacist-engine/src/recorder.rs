//! Appends a run's steps to the store as they happen, and shows them to the observer.

use crate::Engine;
use abacist_types::{
    Context, ErrorKind, Event, ExecRequest, Execution, Input, Job, Outcome, Result, Run, Step,
    millis,
};
use std::time::Instant;

pub(crate) struct Recorder<'a> {
    engine: &'a Engine,
    run: Run,
    started: Instant,
    pub seed: u64,
}

impl<'a> Recorder<'a> {
    /// `inputs` are kept as blobs, by name. A run with no seed gets one, so that it can be replayed.
    pub async fn start(
        engine: &'a Engine,
        job: Job,
        inputs: &[(&str, &[u8])],
        seed: Option<u64>,
    ) -> Result<Self> {
        let started = Instant::now();
        let random =
            || getrandom::u64().context(ErrorKind::Setup, "the system gives no random numbers");
        let run = Run {
            id: format!("{:016x}", random()?),
            started_at: jiff::Timestamp::now(),
            steps: Vec::new(),
        };
        // 53 bits, which every reader of JSON keeps whole.
        let seed = seed.unwrap_or(random()? >> 11);
        let mut kept = Vec::new();
        for &(name, content) in inputs.iter().filter(|(_, content)| !content.is_empty()) {
            kept.push(Input { name: name.into(), sha256: engine.store.put_blob(content).await? });
        }
        let mut recorder = Self { engine, run, started, seed };
        let abacist_version = env!("CARGO_PKG_VERSION").into();
        recorder.add(Step::Started { job, inputs: kept, seed, abacist_version }).await?;
        Ok(recorder)
    }

    pub async fn add(&mut self, step: Step) -> Result<()> {
        self.engine.cache.observer.emit(Event::Step(&step));
        self.run.steps.push(step);
        self.engine.store.append(&self.run).await
    }

    pub async fn execute(&mut self, mut request: ExecRequest) -> Result<Execution> {
        let execution = self.engine.executor.execute(&request, &()).await?;
        request.stdin = Vec::new();
        self.add(Step::Executed {
            request: Box::new(request),
            execution: Box::new(execution.clone()),
        })
        .await?;
        Ok(execution)
    }

    pub async fn finish(mut self, outcome: Result<Outcome>) -> Result<Run> {
        let had_failed = outcome.is_err();
        let timing = self.run.timing(millis(self.started.elapsed()));
        let recorded = self
            .add(Step::Finished { outcome: outcome.unwrap_or_else(Outcome::Error), timing })
            .await;
        // On a full disk, the first error is the one to report.
        if !had_failed {
            recorded?;
        }
        Ok(self.run)
    }
}
