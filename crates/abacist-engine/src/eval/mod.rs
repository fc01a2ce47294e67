//! Scores a configuration, or a baseline, on a set of questions with known answers.

mod compare;
mod configuration;
mod history;
mod html;
mod report;
mod results;
mod score;
mod set;

pub use compare::Comparison;
pub use history::PastEval;
pub use report::Report;
pub use results::{Results, Sample, Scored, Verdict, read_results};
pub use set::{Item, read_set};

use crate::{
    Engine,
    ask::{Asked, Method},
    caller::{Caching, Caller, Sampling, Turns},
    restore::hash_of_file,
    scorer::{Scorer, Signs},
    selection::Selection,
    stats::error_kinds,
    template::Catalog,
    vote::Ballot,
};
use abacist_data::DataCache;
use abacist_types::{
    Answer, Error, ErrorKind, Language, Outcome, Policy, Result, Step, content_hash, millis,
};
use futures::{StreamExt, stream};
use std::{cell::Cell, sync::Arc, time::Instant};

/// After this many in a row, the server is taken to be down.
const MOST_OUTAGES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Baseline {
    /// The model works it out in words, and no program runs.
    Prose,
    /// Three examples and one try.
    PlainPal,
}

/// An eval that is ready to run.
pub struct Eval<'a> {
    engine: &'a Engine,
    method: Method,
    caller: Caller<'a>,
    baseline: Option<Baseline>,
    is_fresh: bool,
    model: String,
    /// A hash of the model and the settings, by which results of another eval are told apart.
    pub configuration: String,
}

impl Engine {
    /// Replies are cached, so an eval that was stopped resumes. `is_fresh` replaces the cached ones.
    pub async fn eval(&self, baseline: Option<Baseline>, is_fresh: bool) -> Result<Eval<'_>> {
        let mut method = self.method()?;
        // A sampled reply is cached under its seed.
        method.seed.get_or_insert(0);
        method.is_eval = true;
        if let Some(baseline) = baseline {
            method.catalog = Arc::new(Catalog::default());
            method.template = Some(method.catalog.named(&baseline.to_string())?);
            method.selection = Selection { examples: 0, ..Selection::default() };
            (method.attempts, method.policy, method.language) =
                (1, Policy::Open, Some(Language::Python));
        }
        let caller = Caller::new(self, if is_fresh { Caching::Refresh } else { Caching::On })?;
        let model = self.unless_interrupted(caller.profile()).await?.identity.clone();
        let configuration = configuration::configuration(&model, baseline, &method, &self.settings);
        Ok(Eval { engine: self, method, caller, baseline, is_fresh, model, configuration })
    }

    /// The scorer's file, with its weights fitted to the samples of these results.
    pub fn fit_scorer(&self, results: &[Scored]) -> Result<String> {
        let samples = results.iter().flat_map(|scored| &scored.samples);
        let samples: Vec<_> = samples
            .map(|sample| {
                (Signs { approach: &sample.approach, doubts: &sample.doubts }, sample.is_right)
            })
            .collect();
        if [true, false]
            .iter()
            .any(|wanted| !samples.iter().any(|(_, is_right)| is_right == wanted))
        {
            return Err(ErrorKind::Usage
                .error("a fit needs samples that were right and samples that were wrong"));
        }
        let scorer = Scorer::load(self.settings.selection.scorer.as_deref())?.fitted(&samples);
        Ok(format!(
            "# Fitted to {} samples of {} questions.\n{scorer}",
            samples.len(),
            results.len()
        ))
    }
}

impl Eval<'_> {
    /// `earlier` are results of this same eval, whose questions are not asked again.
    pub async fn run(
        &self,
        items: &[Item],
        earlier: Vec<Scored>,
        mut on_item: impl FnMut(&Scored, bool) -> Result<()>,
    ) -> Result<Report> {
        let (mut done, pending) =
            results::matched(items, earlier, |text| self.engine.redactor.text(text));
        for (index, scored) in &done {
            self.refuse_other_files(&items[*index], scored).await?;
        }
        done.iter().try_for_each(|(_, scored)| on_item(scored, true))?;
        let (is_stopping, mut outages, mut error, mut wasted) =
            (Cell::new(false), 0, None::<Error>, abacist_types::Usage::default());
        // Those under way when it stops are let finish, since their replies are paid for.
        let pending = stream::iter(pending).take_while(|_| std::future::ready(!is_stopping.get()));
        let mut scoring = pending
            .map(async |index| (index, self.score(&items[index]).await))
            .buffer_unordered(self.caller.lanes().await?);
        while let Some((index, (scored, failure))) = scoring.next().await {
            let is_fatal = failure.as_ref().is_some_and(|error| error.kind != ErrorKind::Model);
            if error.as_ref().is_none_or(|earlier| earlier.kind == ErrorKind::Model) {
                error = failure.or(error);
            }
            outages = if scored.verdict == Verdict::Outage { outages + 1 } else { 0 };
            is_stopping.set(is_stopping.get() || is_fatal || outages == MOST_OUTAGES);
            if is_fatal {
                wasted += scored.usage;
            } else {
                on_item(&scored, false)?;
                done.push((index, scored));
            }
        }
        done.sort_by_key(|(index, _)| *index);
        let mut report = Report::of(done.into_iter().map(|(_, scored)| scored).collect());
        report.usage += wasted;
        let method = self.baseline.map_or("abacist".into(), |baseline| baseline.to_string());
        let report =
            Report { method, model: self.model.clone(), total: items.len(), error, ..report };
        if report.items.len() == report.total && report.outages < report.total {
            self.engine.keep_eval(&report, &self.configuration).await?;
        }
        Ok(report)
    }

    /// Fails if the question's files are no longer those on which its earlier result was scored.
    async fn refuse_other_files(&self, item: &Item, earlier: &Scored) -> Result<()> {
        let (files, cache) = (&item.question.inputs.files, DataCache::new(&self.engine.cache.root));
        let Some(id) = &earlier.run else { return Ok(()) };
        let Some(run) = self.engine.find_run(id).await? else { return Ok(()) };
        let then = run.data().map_or(&[][..], |data| &data.files);
        for file in files {
            let path = file.place.to_string_lossy();
            let now = hash_of_file(&cache, &path).await;
            if then.iter().all(|then| Some(&then.sha256) != now.as_ref()) {
                return Err(ErrorKind::Usage
                    .error(format!("{path} has changed since line {} was scored", item.line))
                    .or_hint("name a new file for the results"));
            }
        }
        Ok(())
    }

    /// With whatever kept abacist from trying it to the end.
    async fn score(&self, item: &Item) -> (Scored, Option<Error>) {
        let (started, mut scored) = (Instant::now(), Scored::blank(item, &self.configuration));
        let tried = match self.baseline {
            Some(Baseline::Prose) => {
                self.engine.unless_interrupted(self.try_prose(item, &mut scored)).await
            }
            _ => self.try_programs(item, &mut scored).await,
        };
        let error = tried.err().inspect(|error| scored.error = Some(error.message.clone()));
        // A question that is too long for the window is the configuration's own miss.
        let error = error.filter(|error| error.kind != ErrorKind::Usage);
        scored.verdict = match &scored.result {
            Some(value) if score::is_right(value, item) => Verdict::Right,
            Some(_) => Verdict::Wrong,
            None if error.is_some() => Verdict::Outage,
            None => scored.verdict,
        };
        scored.elapsed_ms = millis(started.elapsed());
        self.engine.redactor.mask(&mut scored.input);
        let samples = scored.samples.iter_mut().map(|sample| &mut sample.result);
        for value in [&mut scored.target]
            .into_iter()
            .chain(&mut scored.result)
            .chain(&mut scored.leader)
            .chain(samples)
        {
            self.engine.redactor.mask(value);
        }
        (scored, error)
    }

    async fn try_programs(&self, item: &Item, scored: &mut Scored) -> Result<()> {
        let day = self
            .engine
            .store
            .eval_day(&content_hash(&item.question.text), self.method.date, self.is_fresh)
            .await?;
        let Asked { run, value, poll } = self
            .engine
            .ask_by(&self.method.clone().on(day), self.caller.clone(), &item.question)
            .await?;
        let answer = Answer::from(&run);
        for step in &run.steps {
            match step {
                Step::Replied { cached: true, .. } => scored.cached_replies += 1,
                Step::Executed { execution, .. } => {
                    scored.programs += 1;
                    scored.programs_ok += usize::from(execution.error.is_none());
                }
                _ => {}
            }
        }
        let sample = |ballot: &Ballot| Sample {
            sample: ballot.sample,
            approach: ballot.approach.clone(),
            doubts: ballot.doubts.iter().map(|doubt| doubt.check.clone()).collect(),
            is_right: score::is_right(&ballot.value, item),
            result: ballot.value.clone(),
        };
        (scored.samples, scored.samples_taken) =
            (poll.overruled.iter().chain(&poll.ballots).map(sample).collect(), poll.samples);
        (scored.result, scored.confident, scored.error_kinds) =
            (value, answer.confident, error_kinds(&run));
        (scored.usage, scored.timing, scored.run) = (answer.usage, answer.timing, Some(answer.id));
        scored.error = answer.error.map(|problem| {
            problem
                .name
                .map_or(problem.message.clone(), |name| format!("{name}: {}", problem.message))
        });
        if let Some((Outcome::Abstained(_), _)) = run.outcome() {
            (scored.verdict, scored.leader) =
                (Verdict::Abstained, poll.leader().map(|leader| leader.value.clone()));
            scored.leader_is_right =
                scored.leader.as_ref().is_some_and(|value| score::is_right(value, item));
        }
        run.error().cloned().map_or(Ok(()), Err)
    }

    async fn try_prose(&self, item: &Item, scored: &mut Scored) -> Result<()> {
        let template = self.method.template.as_ref().expect("a baseline has its own");
        if !item.question.inputs.files.is_empty() {
            return Err(ErrorKind::Usage
                .error("the prose baseline runs no program, so it cannot read files"));
        }
        let variables = self.engine.variables(&self.method, &item.question);
        let turns = Turns {
            system: template.system(variables)?,
            like: Vec::new(),
            own: vec![template.question(variables)?],
        };
        let prompt = self
            .caller
            .prompt(template, turns, Sampling { seed: self.method.seed, ..Sampling::default() })
            .await?;
        let exchange = self.caller.complete(self.caller.plan(prompt, 0).await?, false).await;
        (scored.cached_replies, scored.usage, scored.samples_taken) =
            (exchange.is_cached.into(), exchange.usage, 1);
        scored.timing.generation_ms = exchange.elapsed_ms;
        scored.result = score::value_in_prose(&exchange.reply?.text, &item.target);
        Ok(())
    }
}
