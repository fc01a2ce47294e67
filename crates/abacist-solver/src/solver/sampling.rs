//! Takes the samples of one round.
//!
//! Only the samples' first calls run side by side, since the model takes nearly all the time. With
//! their programs and repairs in order, the record reads sample by sample, programs take turns at a
//! database's one transaction, and the outcome does not depend on which reply came first.

use super::Solver;
use crate::{
    approach::Approach,
    client::Exchange,
    sample::{Sample, SampleEnd, record_language},
    solve_loop::run_loop,
    strategy::{Round, Strategy},
    transcript::Transcript,
};
use abacist_checks::vote::Ballot;
use abacist_config::Fallback;
use abacist_types::{Event, Outcome, Result, Step};
use futures::future::join_all;

const LEAST_SOUND_CHANCE: f64 = 0.35;

impl<'cx> Solver<'cx> {
    /// Takes samples until the round has enough. Returns an outcome only if a sample has ended the
    /// question by itself, with nothing to vote on.
    pub(super) async fn take_samples(&mut self, round: &Round) -> Result<Option<Outcome>> {
        let (strategy, mut taken) = (self.strategy.clone(), 0);
        loop {
            let batch = self.next_batch(&strategy, round, taken).await?;
            if batch.is_empty() {
                return Ok(None);
            }
            taken += batch.len() as u32;
            let mut first_calls = self.make_first_calls(&batch).await?.into_iter();
            let ending = async {
                for approach in batch {
                    self.start_sample(approach).await?;
                    let first_call = first_calls.next().transpose()?;
                    let end = run_loop(&mut self.sample(approach), first_call).await?;
                    if let Some(outcome) = self.enter_in_vote(approach, end).await? {
                        return Ok(Some(outcome));
                    }
                }
                Ok(None)
            };
            let ending = ending.await;
            // Calls that were made in vain are paid for all the same.
            for Exchange { usage, elapsed_ms, .. } in first_calls.flatten() {
                self.recorder.note(Step::Unanswered { usage, elapsed_ms });
            }
            if !matches!(ending, Ok(None)) {
                return ending;
            }
        }
    }

    /// The approaches of the samples to take next. Empty once the round, which has `taken` so many, is over.
    async fn next_batch<'s>(
        &self,
        strategy: &'s Strategy,
        round: &'s Round,
        taken: u32,
    ) -> Result<Vec<&'s Approach>> {
        // Of the fallbacks, only another model holds a whole vote. The others take one sample.
        let single = match &round.fallback {
            None | Some(Fallback::Model(_)) => None,
            Some(Fallback::Restate) => Some(strategy.approach(0)),
            Some(_) => {
                Some(round.approach.as_ref().unwrap_or(strategy.approach(self.poll.samples)))
            }
        };
        if let Some(approach) = single {
            return Ok(if taken == 0 { vec![approach] } else { Vec::new() });
        }
        let left = strategy.samples - taken;
        let needed = self.samples_needed(left);
        if left == 0 || needed == 0 && taken > 0 {
            return Ok(Vec::new());
        }
        let mut width = needed.clamp(1, self.client.parallel().await? as u32);
        // The answer must not lose its share of a budget to its confirmation.
        let settings = &self.task.config;
        if strategy.confirms && (settings.max_tokens.is_some() || settings.max_cost.is_some()) {
            width = 1;
        }
        Ok((taken..taken + width).map(|index| strategy.approach(index)).collect())
    }

    /// The fewest of the samples that are `left` that could settle the vote.
    fn samples_needed(&self, left: u32) -> u32 {
        if !self.task.config.stop_early {
            return left;
        }
        let leads = self.task.setup.scorer.leads;
        let lacks_confidence = self.strategy.requires_confidence
            && self.poll.objection().is_none()
            && !self.poll.tally(leads).confident;
        let wants_another = lacks_confidence || self.fault_to_avoid().is_some();
        self.poll.still_needed(leads, left).max(wants_another.into())
    }

    /// The leading ballot, unless the checks make it more likely wrong than right by far.
    fn sound_leader(&self) -> Option<&Ballot> {
        self.poll
            .leader()
            .filter(|leader| leader.chance >= LEAST_SOUND_CHANCE || leader.doubts.is_empty())
    }

    /// While an answer is confirmed, the doubts about a leader that is not sound. A sample that is
    /// told of them seldom makes the same mistake.
    fn fault_to_avoid(&self) -> Option<String> {
        // A doubt can quote a value.
        if !self.strategy.confirms || self.task.config.private || self.sound_leader().is_some() {
            return None;
        }
        let doubts = self.poll.leader()?.doubts.iter().filter(|doubt| doubt.check != "repaired");
        let details: Vec<_> =
            doubts.map(|doubt| self.task.cx.redactor.text(&doubt.detail)).collect();
        if details.is_empty() { None } else { Some(details.join("; ")) }
    }

    /// Makes the first call of each sample at once. A lone sample makes its own, which is streamed.
    async fn make_first_calls(&mut self, batch: &[&Approach]) -> Result<Vec<Result<Exchange>>> {
        if batch.len() == 1 {
            return Ok(Vec::new());
        }
        let mut calls = Vec::new();
        for approach in batch {
            let mut sample = self.sample(approach);
            // An error ends the question only when its sample's turn comes.
            let prompt = match sample.warm().await {
                Ok(()) => sample.next_prompt(&Transcript::default()).await,
                Err(error) => Err(error),
            };
            let client = self.client.clone();
            calls.push(async move {
                let (prompt, repeats) = prompt?;
                let mut call = client.reserve(prompt, repeats).await?;
                call.is_streamed = false;
                client.send(call).await
            });
        }
        self.task.cx.observer.emit(Event::WritingUnseen);
        Ok(join_all(calls).await)
    }

    async fn start_sample(&mut self, approach: &Approach) -> Result<()> {
        self.poll.samples += 1;
        let sample = self.poll.samples;
        if !self.strategy.is_one_sample() || sample > 1 {
            self.recorder.note(Step::Sampled { sample, approach: approach.name.clone() });
        }
        if let Some(agent) = &mut self.agent {
            agent.start_sample(sample).await?;
        }
        record_language(&mut self.recorder, approach.language, &approach.reason).await
    }

    fn sample<'a>(&'a mut self, approach: &'a Approach) -> Sample<'a, 'cx> {
        Sample {
            earlier_fault: self.fault_to_avoid(),
            skips_repairs: self.strategy.confirms && self.sound_leader().is_some(),
            task: &self.task,
            briefing: &self.briefing,
            approach,
            client: &self.client,
            recorder: &mut self.recorder,
            sent: &mut self.sent,
            agent: self.agent.as_mut(),
        }
    }

    /// Has the checks weigh a sample, and enters it in the vote. Returns an outcome if the sample ends
    /// the question by itself.
    async fn enter_in_vote(
        &mut self,
        approach: &Approach,
        end: SampleEnd,
    ) -> Result<Option<Outcome>> {
        let ballot = match end {
            SampleEnd::Computed(computed) => self.weigh_computed(approach, *computed).await?,
            SampleEnd::Stated(value) => self.weigh_stated(approach, value),
            SampleEnd::Declined(reason) => {
                self.poll.declines.push(reason);
                return Ok(None);
            }
            SampleEnd::Failed(error) => {
                self.last_error = Some(error);
                return Ok(None);
            }
            SampleEnd::Final { outcome, program } => {
                if self.poll.leader().is_none() {
                    let warnings = program
                        .iter()
                        .flat_map(|program| self.ignored_data_warning(program))
                        .collect();
                    self.adopt(program, warnings).await?;
                    return Ok(Some(outcome));
                }
                // Where other samples have values, one that only left a file has missed the point.
                // One with a write that waits to be applied has not.
                let has_staged = self.task.attached.effects().is_held
                    || self.agent.as_ref().is_some_and(|agent| agent.has_staged);
                return Ok(if has_staged { Some(outcome) } else { None });
            }
            SampleEnd::Planned(_) => unreachable!("only `write_plan` offers a plan"),
        };
        // The program's changes may have been committed, so nothing can outvote it.
        if self.task.attached.may_write() {
            self.poll.declines.clear();
        }
        self.poll.ballots.push(ballot);
        Ok(None)
    }
}
