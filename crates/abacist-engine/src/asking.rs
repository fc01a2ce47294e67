//! One question: samples are taken until a vote settles it, and then the fallbacks are tried.

mod chat;
mod exchange;
mod history;
mod prompt;
mod sample;
mod weigh;

pub use chat::Chat;
pub(crate) use history::newest;

use crate::{
    Engine, Question,
    approach::{Approach, Occasion},
    ask::Method,
    attached::Attached,
    caller::Caller,
    recorder::Recorder,
    repair::short_range,
    reuse::Reuse,
    selection::Stage,
    vote::Poll,
};
use abacist_store::Example;
use abacist_types::{
    Abstention, ErrorKind, Language, Message, Outcome, Program, Result, Setback, Step,
};
use futures::future::join_all;
use sample::{Ending, Tried};

pub(crate) struct Asking<'a> {
    pub engine: &'a Engine,
    pub method: &'a Method,
    pub caller: Caller<'a>,
    pub question: &'a Question,
    pub recorder: Recorder<'a>,
    /// The languages in which a reply would run, beside that of its approach.
    pub others: Vec<Language>,
    /// Whether the model is told of them.
    pub offers_others: bool,
    pub attached: Attached,
    pub is_private: bool,
    pub reuse: Option<Reuse>,
    pub notes: Notes,
    pub poll: Poll,
}

/// What is gathered once the model is needed.
#[derive(Default)]
pub(crate) struct Notes {
    /// Of the data.
    profile: Option<String>,
    /// Those that are like the question, the likest first.
    examples: Vec<Example>,
    restatement: Option<String>,
    /// The messages of each call so far.
    sent: Vec<Vec<Message>>,
    /// Why the last sample that failed did so.
    setback: Option<Setback>,
}

/// The samples to take, and the stages to fall back on.
pub(crate) struct Plan {
    samples: u32,
    requires_confidence: bool,
    /// Samples take them in turn.
    approaches: Vec<Approach>,
    /// With the approach that a stage names.
    stages: Vec<(Stage, Option<Approach>)>,
}

impl Plan {
    pub fn new(occasion: &Occasion) -> Result<Self> {
        let Occasion { method, question, attached, .. } = occasion;
        let (usual, selection) = (occasion.usual()?, &method.selection);
        // The first program that is accepted may already have been committed.
        let is_final = attached.may_write() || question.dry_run;
        let wanted = question.samples.unwrap_or(selection.samples);
        if is_final && wanted > 1 {
            occasion
                .engine
                .cache
                .observer
                .notice("One sample is taken where a program can write, and with --dry-run.");
        }
        let (samples, mut stages) = (if is_final { 1 } else { wanted }, Vec::new());
        for stage in &selection.fallbacks {
            match stage {
                Stage::Repair => {}
                Stage::Person if method.is_eval || is_final || !attached.stands_alone() => {}
                Stage::Approach(Some(name)) => stages.extend(
                    occasion.named(name, &usual)?.map(|approach| (stage.clone(), Some(approach))),
                ),
                _ => stages.push((stage.clone(), None)),
            }
        }
        let mut approaches = Vec::new();
        for name in &selection.approaches {
            if approaches.is_empty() || samples > 1 || !stages.is_empty() {
                approaches.extend(occasion.named(name, &usual)?);
            }
        }
        if approaches.is_empty() {
            approaches.push(usual);
        }
        Ok(Self {
            samples,
            requires_confidence: selection.requires_confidence && !is_final,
            approaches,
            stages,
        })
    }

    /// Whether one program alone can be the answer.
    pub fn is_one_sample(&self) -> bool {
        self.samples == 1 && !self.requires_confidence
    }

    fn approach(&self, index: u32) -> &Approach {
        &self.approaches[index as usize % self.approaches.len()]
    }
}

impl Asking<'_> {
    pub async fn until_answered(&mut self, plan: &Plan) -> Result<Outcome> {
        if let Some(outcome) = self.try_earlier_program().await? {
            return Ok(outcome);
        }
        self.gather_notes().await?;
        let ending = self.vote(plan).await?;
        let mut outcome = ending.unwrap_or_else(|| self.verdict(plan));
        for (stage, named) in &plan.stages {
            let needs_nothing = outcome == Outcome::Abstained(Abstention::NoComputation);
            let has_written = self.attached.effects().has_begun;
            if needs_nothing
                || has_written
                || !matches!(outcome, Outcome::Abstained(_) | Outcome::Failed(_))
            {
                break;
            }
            self.recorder.add(Step::FellBack { stage: stage.to_string() }).await?;
            let ending = match stage {
                Stage::Person => {
                    self.recorder.note(Step::Referred);
                    break;
                }
                Stage::Model(name) => self.vote_by(name, plan).await?,
                Stage::Restate => {
                    self.restate().await?;
                    self.take(&[plan.approach(0)], plan).await?
                }
                _ => {
                    self.take(&[named.as_ref().unwrap_or(plan.approach(self.poll.samples))], plan)
                        .await?
                }
            };
            outcome = ending.unwrap_or_else(|| self.verdict(plan));
        }
        if let (Outcome::Answered(_), Some(winner)) = (&outcome, self.poll.leader().cloned()) {
            self.adopt(winner.program, winner.warnings).await?;
        }
        Ok(outcome)
    }

    async fn try_earlier_program(&mut self) -> Result<Option<Outcome>> {
        let Some(reuse) = self.reuse.as_ref().filter(|_| !self.question.is_fresh) else {
            return Ok(None);
        };
        self.recorder.write().await?;
        let Some((run, program)) =
            reuse.take(self.engine, &self.recorder.id(), &self.attached).await?
        else {
            return Ok(None);
        };
        if short_range(&self.attached, &program).is_some() {
            return Ok(None);
        }
        let observer = &self.engine.cache.observer;
        observer.notice(format!("Reusing the program of run {run}, which had this question and data of this shape. --fresh has the model write anew."));
        self.recorder.note(Step::Reused { run });
        self.note_language(program.language, "an earlier program is reused").await?;
        self.recorder.note(Step::Extracted { program: program.clone(), rule: "reused".into() });
        match self.try_program(&program).await? {
            Tried::Accepted { outcome, warning, .. } => {
                warning
                    .into_iter()
                    .for_each(|warning| self.recorder.note(Step::Warned { warning }));
                Ok(Some(outcome))
            }
            Tried::Rejected { setback, .. } => {
                observer.notice(format!("That program does not do for this data: {setback}"));
                self.recorder.add(Step::Rejected { setback }).await.map(|()| None)
            }
        }
    }

    /// Takes samples until the lead is safe. Like each that takes samples, it returns any outcome
    /// that is no value, and so ends the question with no vote.
    async fn vote(&mut self, plan: &Plan) -> Result<Option<Outcome>> {
        let mut taken = 0;
        while taken < plan.samples {
            let left = plan.samples - taken;
            let needed = if self.method.selection.stops_early {
                let leads = self.method.scorer.leads;
                let lacks_confidence = plan.requires_confidence
                    && self.poll.objection().is_none()
                    && !self.poll.tally(leads).confident;
                self.poll.still_needed(leads, left).max(lacks_confidence.into())
            } else {
                left
            };
            if needed == 0 && taken > 0 {
                break;
            }
            let width = needed.clamp(1, self.caller.lanes().await? as u32);
            let wave: Vec<_> = (taken..taken + width).map(|index| plan.approach(index)).collect();
            if let Some(outcome) = self.take(&wave, plan).await? {
                return Ok(Some(outcome));
            }
            taken += width;
        }
        Ok(None)
    }

    /// A stronger model overrules the samples that it disagrees with.
    async fn vote_by(&mut self, model: &str, plan: &Plan) -> Result<Option<Outcome>> {
        let stronger = self.caller.to(model)?;
        let own =
            (std::mem::replace(&mut self.caller, stronger), std::mem::take(&mut self.notes.sent));
        let earlier = std::mem::take(&mut self.poll);
        self.poll.samples = earlier.samples;
        let ending = self.vote(plan).await;
        (self.caller, self.notes.sent) = own;
        self.poll.overrule(earlier);
        match ending {
            Err(error) if error.kind == ErrorKind::Model && !self.method.is_eval => {
                self.recorder.note(Step::Warned {
                    warning: format!("the fallback {model} could not be used: {error}"),
                });
                Ok(None)
            }
            ending => ending,
        }
    }

    /// The samples' first calls run side by side. All the rest is in their order.
    async fn take(&mut self, wave: &[&Approach], plan: &Plan) -> Result<Option<Outcome>> {
        let mut calls = Vec::new();
        for approach in wave.iter().filter(|_| wave.len() > 1) {
            self.warm(approach.language).await?;
            let prompt = self.prompt(approach, &[]).await?;
            let (prompt, index) = self.distinct(prompt);
            let caller = self.caller.clone();
            calls.push(async move {
                Ok(caller.complete(caller.plan(prompt, index).await?, false).await)
            });
        }
        let mut exchanges = join_all(calls).await.into_iter();
        let mut ending = Ok(None);
        for approach in wave {
            if matches!(ending, Ok(None)) {
                self.poll.samples += 1;
                if !plan.is_one_sample() || self.poll.samples > 1 {
                    self.recorder.note(Step::Sampled {
                        sample: self.poll.samples,
                        approach: approach.name.clone(),
                    });
                }
                ending =
                    self.sample(approach, exchanges.next()).await.map(|ending| self.count(ending));
            }
        }
        for unused in exchanges.flatten() {
            self.recorder
                .note(Step::Unanswered { usage: unused.usage, elapsed_ms: unused.elapsed_ms });
        }
        ending
    }

    fn count(&mut self, ending: Ending) -> Option<Outcome> {
        match ending {
            Ending::Ballot(ballot) => {
                // Its changes may have been committed, so nothing can outvote it.
                if self.attached.may_write() {
                    self.poll.declines.clear();
                }
                self.poll.ballots.push(*ballot);
            }
            Ending::Declined(reason) => self.poll.declines.push(reason),
            Ending::Failed(setback) => self.notes.setback = Some(setback),
            // Where other samples have values, one that only left a file has missed the point.
            Ending::Whole(_)
                if self.poll.leader().is_some() && !self.attached.effects().is_held => {}
            Ending::Whole(outcome) => return Some(outcome),
        }
        None
    }

    fn verdict(&mut self, plan: &Plan) -> Outcome {
        let tally = self.poll.tally(self.method.scorer.leads);
        let outcome = match (self.poll.objection(), self.poll.leader()) {
            (Some(reason), _) => Outcome::Abstained(reason),
            (None, None) => {
                Outcome::Failed(self.notes.setback.clone().unwrap_or(Setback::NoProgram))
            }
            (None, Some(_)) if plan.requires_confidence && !tally.confident => {
                Outcome::Abstained(Abstention::NotConfident)
            }
            (None, Some(leader)) => Outcome::Answered(leader.value.clone()),
        };
        if !plan.is_one_sample() || tally.samples > 1 {
            self.recorder.note(Step::Voted { tally });
        }
        outcome
    }

    /// For the program that is the answer.
    async fn adopt(&mut self, program: Option<Program>, warnings: Vec<String>) -> Result<()> {
        warnings.into_iter().for_each(|warning| self.recorder.note(Step::Warned { warning }));
        let program = program.filter(|program| self.unread_data(program).is_none());
        let Some((reuse, program)) = self.reuse.as_ref().zip(program) else { return Ok(()) };
        reuse
            .keep(
                self.engine,
                &self.recorder.id(),
                self.question.text.trim(),
                (&program, &self.attached),
            )
            .await
    }
}
