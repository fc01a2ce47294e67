//! Masks a run's steps as they happen, shows them to the observer, and writes them to the store.

use crate::Engine;
use abacist_runtime::Host;
use abacist_types::{
    Context, ErrorKind, Event, ExecRequest, Execution, Input, Job, Language, Outcome, Result, Run,
    Step, millis,
};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// A write takes as long as a short program. One that ends this soon is written once, whole.
const TIME_OFF_THE_RECORD: Duration = Duration::from_millis(10);

pub(crate) struct Recorder<'a> {
    engine: &'a Engine,
    run: Run,
    /// How many of the steps the store has.
    written: usize,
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
            let sha256 = engine.store.put_blob(&engine.redactor.bytes(content)).await?;
            kept.push(Input { name: name.into(), sha256 });
        }
        let mut recorder = Self { engine, run, written: 0, started, seed };
        let abacist_version = env!("CARGO_PKG_VERSION").into();
        recorder.note(Step::Started { job, inputs: kept, seed, abacist_version });
        Ok(recorder)
    }

    pub async fn add(&mut self, step: Step) -> Result<()> {
        self.note(step);
        self.write().await
    }

    /// Adds a step that the next write takes with it.
    pub fn note(&mut self, mut step: Step) {
        self.engine.redactor.mask(&mut step);
        self.engine.cache.observer.emit(Event::Step(&step));
        self.run.steps.push(step);
    }

    /// The language that was chosen last.
    pub fn language(&self) -> Option<Language> {
        self.run.steps.iter().rev().find_map(|step| match step {
            Step::Chose { language, .. } => Some(*language),
            _ => None,
        })
    }

    pub async fn write(&mut self) -> Result<()> {
        self.engine.store.append(&self.run, self.written).await?;
        self.written = self.run.steps.len();
        Ok(())
    }

    pub fn id(&self) -> String {
        self.run.id.clone()
    }

    /// `review` can amend the record. What comes back is not masked: a masked number would read as another.
    pub async fn execute(
        &mut self,
        mut request: ExecRequest,
        host: &dyn Host,
        review: impl FnOnce(&mut Execution),
    ) -> Result<Execution> {
        let (engine, (running, ended)) = (self.engine, oneshot::channel::<()>());
        let execute = async {
            let _running = running;
            engine.executor.execute(&request, host).await
        };
        let write_meanwhile = async {
            match tokio::time::timeout(TIME_OFF_THE_RECORD, ended).await {
                Ok(_) => Ok(()),
                Err(_) => self.write().await,
            }
        };
        let (mut execution, ()) = tokio::try_join!(biased; execute, write_meanwhile)?;
        review(&mut execution);
        request.stdin = Vec::new();
        let recorded = Box::new(execution.clone());
        self.note(Step::Executed { request: Box::new(request), execution: recorded });
        if let Some(Step::Executed { execution: masked, .. }) = self.run.steps.last() {
            for artifact in &masked.artifacts {
                engine.store.put_blob(artifact.content()).await?;
            }
        }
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
