//! Scores a configuration, or a baseline, on a set of questions with known answers.

use crate::{
    baseline::Baseline,
    configuration::configuration,
    history::save_eval,
    report::EvalReport,
    results::{CaseResult, Grade, GradedSample, match_earlier_results},
    score::{Grader, value_in_prose},
    set::EvalCase,
    stats::error_kinds,
};
use abacist_checks::{
    scorer::{SampleFeatures, Scorer},
    vote::Ballot,
};
use abacist_config::{Fallback, RunConfig, Settings};
use abacist_data::DataCache;
use abacist_execution::{
    attached::Attached,
    context::RunContext,
    disk::hash_of_file,
    runs::find_run,
    session::{delete_session, open_session},
};
use abacist_solver::{
    client::{ModelClient, ReplyCache},
    fit::single_prompt,
    models::Models,
    question::Question,
    setup::{SolverSetup, Technique},
    solver::{Solution, Solver},
    task::Task,
};
use abacist_types::{
    Answer, Error, ErrorKind, Language, Outcome, Result, Step, Usage, content_hash, millis,
};
use futures::{StreamExt, stream};
use std::{cell::Cell, time::Instant};

/// After this many outages in a row, the model's server is taken to be down, and the eval stops.
const MAX_OUTAGES: usize = 3;

/// An eval that is ready to run.
pub struct Eval<'a> {
    cx: &'a RunContext,
    setup: SolverSetup,
    client: ModelClient<'a>,
    baseline: Option<Baseline>,
    is_fresh: bool,
    model: String,
    /// A hash of the model and the settings, by which results of another eval are told apart.
    pub configuration: String,
}

/// Fits the scorer's weights to the samples in `results`, and returns the text of a scorer file.
pub fn fit_scorer(cx: &RunContext, results: &[CaseResult]) -> Result<String> {
    let samples = results.iter().flat_map(|scored| &scored.samples);
    let samples: Vec<_> = samples
        .map(|sample| {
            (SampleFeatures { approach: &sample.approach, doubts: &sample.doubts }, sample.is_right)
        })
        .collect();
    if [true, false].iter().any(|wanted| !samples.iter().any(|(_, is_right)| is_right == wanted)) {
        return Err(ErrorKind::Usage
            .error("a fit needs samples that were right and samples that were wrong"));
    }
    let scorer = Scorer::load(RunConfig::new(&cx.config).scorer.as_deref())?.fitted(&samples);
    Ok(format!("# Fitted to {} samples of {} questions.\n{scorer}", samples.len(), results.len()))
}

impl<'a> Eval<'a> {
    /// Prepares an eval. Replies are cached, so that a stopped one can resume. With `is_fresh`,
    /// cached replies are replaced.
    pub async fn new(
        cx: &'a RunContext,
        models: &'a Models,
        baseline: Option<Baseline>,
        without: &[Technique],
        is_fresh: bool,
    ) -> Result<Self> {
        let mut setup = SolverSetup { without: without.into(), ..SolverSetup::load(cx)? };
        if let Some(baseline) = baseline {
            baseline.apply_to(&mut setup)?;
        }
        let mut settings = Settings::clone(&setup.config);
        // A sampled reply is cached under its seed.
        settings.seed.get_or_insert(0);
        setup.config = settings.clone().into();
        let client = ModelClient::new(
            cx,
            models,
            if is_fresh { ReplyCache::Refresh } else { ReplyCache::On },
        )?;
        let model = client.profile().await?.identity.clone();
        let configuration = configuration(&model, baseline, &setup, &cx.config);
        // An eval measures the models, so it asks no person, reuses no earlier answer, and does not
        // skip a model that is down.
        settings.fallbacks.retain(|fallback| *fallback != Fallback::Person);
        let setup = SolverSetup {
            config: settings.into(),
            uses_earlier_answers: false,
            requires_every_model: true,
            is_eval: true,
            ..setup
        };
        Ok(Self { cx, setup, client, baseline, is_fresh, model, configuration })
    }

    /// Scores `items`. `earlier` holds results of this same eval, whose questions are not asked
    /// again. `on_item` gets each result, and whether it is one of the earlier ones.
    pub async fn run(
        &self,
        items: &[EvalCase],
        earlier: Vec<CaseResult>,
        mut on_item: impl FnMut(&CaseResult, bool) -> Result<()>,
    ) -> Result<EvalReport> {
        let (mut done, pending) =
            match_earlier_results(items, earlier, |text| self.cx.redactor.text(text));
        for (index, scored) in &done {
            self.refuse_other_files(&items[*index], scored).await?;
        }
        done.iter().try_for_each(|(_, scored)| on_item(scored, true))?;
        // A gold query that fails is found now, and not hours into the eval.
        let mut graders = Vec::new();
        for index in pending {
            graders.push((index, Grader::new(self.cx, &items[index]).await?));
        }
        let is_stopping = Cell::new(false);
        let mut outages = 0;
        let mut error = None::<Error>;
        let mut wasted = Usage::default();
        // Questions in progress when the eval stops may finish, since their replies are paid for.
        let pending = stream::iter(graders).take_while(|_| std::future::ready(!is_stopping.get()));
        let mut scoring = pending
            .map(async |(index, grader)| (index, self.score(&items[index], &grader).await))
            .buffer_unordered(self.client.parallel().await?);
        while let Some((index, (scored, failure))) = scoring.next().await {
            let is_fatal = failure.as_ref().is_some_and(|error| error.kind != ErrorKind::Model);
            if error.as_ref().is_none_or(|earlier| earlier.kind == ErrorKind::Model) {
                error = failure.or(error);
            }
            outages = if scored.verdict == Grade::Outage { outages + 1 } else { 0 };
            is_stopping.set(is_stopping.get() || is_fatal || outages == MAX_OUTAGES);
            if is_fatal {
                wasted += scored.usage;
            } else {
                on_item(&scored, false)?;
                done.push((index, scored));
            }
        }
        done.sort_by_key(|(index, _)| *index);
        let mut report = EvalReport::of(done.into_iter().map(|(_, scored)| scored).collect());
        report.usage += wasted;
        let method = self.baseline.map_or("abacist".into(), |baseline| baseline.to_string());
        let report =
            EvalReport { method, model: self.model.clone(), total: items.len(), error, ..report };
        if report.items.len() == report.total && report.outages < report.total {
            save_eval(self.cx, &report, &self.configuration).await?;
        }
        Ok(report)
    }

    /// Fails if the question's files are no longer those on which its earlier result was scored.
    async fn refuse_other_files(&self, item: &EvalCase, earlier: &CaseResult) -> Result<()> {
        let files = &item.question.inputs.files;
        let cache = DataCache::new(&self.cx.config.folders.cache);
        let Some(id) = &earlier.run else { return Ok(()) };
        let Some(run) = find_run(self.cx, id).await? else { return Ok(()) };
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

    /// Asks and grades one question. Also returns the error, if any, that kept abacist from
    /// finishing it.
    async fn score(&self, item: &EvalCase, grader: &Grader<'_>) -> (CaseResult, Option<Error>) {
        let started = Instant::now();
        let mut scored = CaseResult::blank(item, &self.configuration);
        let tried = match self.baseline {
            Some(Baseline::Prose) => {
                self.cx.unless_interrupted(self.try_prose(item, &mut scored)).await
            }
            _ => self.try_programs(item, grader, &mut scored).await,
        };
        let error = tried.err().inspect(|error| scored.error = Some(error.message.clone()));
        // A question that is too long for the context window counts as a miss, and not as an
        // outage.
        let error = error.filter(|error| error.kind != ErrorKind::Usage);
        scored.verdict = match &scored.result {
            Some(value) if grader.is_right(value) => Grade::Right,
            Some(_) => Grade::Wrong,
            None if error.is_some() => Grade::Outage,
            None => scored.verdict,
        };
        scored.elapsed_ms = millis(started.elapsed());
        self.cx.redactor.mask(&mut scored.input);
        let samples = scored.samples.iter_mut().map(|sample| &mut sample.result);
        for value in [&mut scored.target]
            .into_iter()
            .chain(&mut scored.result)
            .chain(&mut scored.leader)
            .chain(samples)
        {
            self.cx.redactor.mask(value);
        }
        (scored, error)
    }

    /// Asks the question, after any earlier turns in a session of their own. Returns what came of
    /// the last, and what the earlier ones have used.
    async fn solve(&self, item: &EvalCase) -> Result<(Solution, Usage)> {
        let day = self
            .cx
            .store
            .eval_day(&content_hash(&item.question.text), self.setup.date, self.is_fresh)
            .await?;
        let setup = SolverSetup { date: day, ..self.setup.clone() };
        // Each question keeps its variant of an A/B test from one eval to the next.
        let user = self.setup.config.user.clone().unwrap_or_else(|| item.question.text.clone());
        let session =
            if item.earlier_turns.is_empty() { None } else { Some(open_session(self.cx, None)?) };
        let ask = async |text: &String| {
            let (user, session) = (Some(user.clone()), session.clone());
            let mut question =
                Question { text: text.clone(), user, session, ..item.question.clone() };
            if self.baseline == Some(Baseline::Bare) && question.inputs.database.is_some() {
                question.language = Some(Language::Sql);
            }
            Solver::open(self.client.clone(), &setup, question).await?.solve().await
        };
        let ask_all = async {
            let mut usage = Usage::default();
            for text in &item.earlier_turns {
                let solution = ask(text).await?;
                if solution.run.error().is_some() {
                    return Ok((solution, usage));
                }
                usage += solution.run.usage();
            }
            Ok((ask(&item.question.text).await?, usage))
        };
        let solved = ask_all.await;
        if let Some(session) = &session {
            session.flush().await;
            // It does not exist unless a turn has ended well.
            let _ = delete_session(self.cx, session).await;
        }
        solved
    }

    /// Answers the question with the solver, and fills in `scored`.
    async fn try_programs(
        &self,
        item: &EvalCase,
        grader: &Grader<'_>,
        scored: &mut CaseResult,
    ) -> Result<()> {
        let (Solution { run, value, poll }, earlier_usage) = self.solve(item).await?;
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
        let sample = |ballot: &Ballot| GradedSample {
            sample: ballot.sample,
            approach: ballot.approach.clone(),
            doubts: ballot.doubts.iter().map(|doubt| doubt.check.clone()).collect(),
            is_right: grader.is_right(&ballot.value),
            result: ballot.value.clone(),
        };
        scored.samples = poll.overruled.iter().chain(&poll.ballots).map(sample).collect();
        scored.samples_taken = poll.samples;
        scored.result = value;
        scored.confident = answer.confident;
        scored.error_kinds = error_kinds(&run);
        scored.usage = answer.usage;
        scored.usage += earlier_usage;
        scored.timing = answer.timing;
        scored.run = Some(answer.id);
        scored.error = answer.error.map(|problem| {
            problem
                .name
                .map_or(problem.message.clone(), |name| format!("{name}: {}", problem.message))
        });
        if let Some((Outcome::Abstained(_), _)) = run.outcome() {
            scored.verdict = Grade::Abstained;
            scored.leader = poll.leader().map(|leader| leader.value.clone());
            scored.leader_is_right =
                scored.leader.as_ref().is_some_and(|value| grader.is_right(value));
        }
        run.error().cloned().map_or(Ok(()), Err)
    }

    /// Answers the question with one model call and no program, and fills in `scored`.
    async fn try_prose(&self, item: &EvalCase, scored: &mut CaseResult) -> Result<()> {
        let template = self.setup.template.as_ref().expect("a baseline has its own");
        let inputs = &item.question.inputs;
        if !inputs.files.is_empty() || inputs.database.is_some() || !item.earlier_turns.is_empty() {
            let why = "the prose baseline is one reply, so it cannot read files or a database, or take turns";
            return Err(ErrorKind::Usage.error(why));
        }
        let task = Task::new(self.cx, &self.setup, item.question.clone(), Attached::default());
        let prompt = single_prompt(&self.client, &task, template, task.variables()).await?;
        let mut call = self.client.reserve(prompt, 0).await?;
        call.is_streamed = false;
        let exchange = self.client.send(call).await?;
        scored.cached_replies = exchange.is_cached.into();
        scored.usage = exchange.usage;
        scored.samples_taken = 1;
        scored.timing.generation_ms = exchange.elapsed_ms;
        scored.result = value_in_prose(&exchange.reply?.text, &item.target());
        Ok(())
    }
}
