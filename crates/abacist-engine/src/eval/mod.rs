//! Scores a configuration, or a baseline, on a set of questions with known answers.

mod score;
mod set;

pub use set::{Item, read_set};

use crate::{
    Engine,
    ask::Method,
    caller::{Caching, Caller, Sampling},
    template::{self, Template},
};
use abacist_types::{
    Error, ErrorKind, Language, Outcome, Policy, Result, Step, Usage, Value, millis,
};
use serde::Serialize;
use std::time::Instant;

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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Right,
    Wrong,
    NoValue,
    /// The model could not be used, which says nothing of its accuracy.
    Outage,
}

#[derive(Debug, Serialize)]
pub struct Scored {
    pub line: usize,
    pub input: String,
    pub target: Value,
    pub verdict: Verdict,
    pub result: Option<Value>,
    pub error: Option<String>,
    pub run: Option<String>,
    pub cached_replies: usize,
    pub usage: Usage,
    pub elapsed_ms: f64,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub method: String,
    pub model: String,
    pub total: usize,
    pub right: usize,
    pub wrong: usize,
    pub no_value: usize,
    pub outages: usize,
    /// Right, as a share of the questions that the model replied to.
    pub accuracy: Option<f64>,
    pub cached_replies: usize,
    pub usage: Usage,
    /// What cut the eval short, or the last outage.
    pub error: Option<Error>,
    pub items: Vec<Scored>,
}

impl Report {
    fn add(&mut self, scored: Scored) {
        *match scored.verdict {
            Verdict::Right => &mut self.right,
            Verdict::Wrong => &mut self.wrong,
            Verdict::NoValue => &mut self.no_value,
            Verdict::Outage => &mut self.outages,
        } += 1;
        let replied = self.right + self.wrong + self.no_value;
        self.accuracy = (replied > 0).then(|| self.right as f64 / replied as f64);
        self.cached_replies += scored.cached_replies;
        self.usage += scored.usage;
        self.items.push(scored);
    }
}

/// What came of one question, before it is scored.
#[derive(Default)]
struct Tried {
    value: Option<Value>,
    setback: Option<String>,
    error: Option<Error>,
    run: Option<String>,
    cached_replies: usize,
    usage: Usage,
}

impl Engine {
    /// Replies are cached, so an eval that was stopped resumes. `fresh` replaces the cached ones.
    pub async fn eval(
        &self,
        items: &[Item],
        baseline: Option<Baseline>,
        fresh: bool,
        mut on_item: impl FnMut(&Scored) -> Result<()>,
    ) -> Result<Report> {
        let method = self.eval_method(baseline)?;
        let mut caller =
            Caller::new(self, if fresh { Caching::Refresh } else { Caching::On }).await?;
        let mut report = Report {
            method: baseline.map_or("abacist".into(), |baseline| baseline.to_string()),
            model: self.unless_interrupted(caller.profile()).await?.identity.clone(),
            total: items.len(),
            ..Report::default()
        };
        for item in items {
            let started = Instant::now();
            let tried = match baseline {
                Some(Baseline::Prose) => {
                    self.unless_interrupted(self.try_prose(&method, &mut caller, item)).await
                }
                _ => self.try_program(&method, &mut caller, item).await,
            };
            let mut tried =
                tried.unwrap_or_else(|error| Tried { error: Some(error), ..Tried::default() });
            // A question that is too long for the window is the configuration's own miss.
            if let Some(too_long) = tried.error.take_if(|error| error.kind == ErrorKind::Usage) {
                tried.setback = Some(too_long.message);
            }
            report.error = tried.error.clone().or(report.error);
            if tried.error.as_ref().is_some_and(|error| error.kind != ErrorKind::Model) {
                report.usage += tried.usage;
                break;
            }
            let mut scored = tried.scored(item, millis(started.elapsed()));
            self.redactor.mask(&mut scored.input);
            for value in [&mut scored.target].into_iter().chain(&mut scored.result) {
                self.redactor.mask(value);
            }
            on_item(&scored)?;
            report.add(scored);
            if report.items.iter().rev().take_while(|item| item.verdict == Verdict::Outage).count()
                == MOST_OUTAGES
            {
                break;
            }
        }
        Ok(report)
    }

    fn eval_method(&self, baseline: Option<Baseline>) -> Result<Method> {
        let mut method = self.method()?;
        // A sampled retry is cached under its seed.
        method.seed.get_or_insert(0);
        method.reuses = false;
        if let Some(baseline) = baseline {
            method.template = Some(Template::built_in(match baseline {
                Baseline::Prose => template::PROSE,
                Baseline::PlainPal => template::PLAIN_PAL,
            })?);
            (method.attempts, method.policy, method.language) =
                (1, Policy::Open, Some(Language::Python));
        }
        Ok(method)
    }

    async fn try_program(
        &self,
        method: &Method,
        caller: &mut Caller<'_>,
        item: &Item,
    ) -> Result<Tried> {
        let (run, value) = self.ask_by(method, caller, &item.question).await?;
        let mut tried = Tried {
            run: Some(run.id.clone()),
            cached_replies: run
                .steps
                .iter()
                .filter(|step| matches!(step, Step::Replied { cached: true, .. }))
                .count(),
            usage: run.usage(),
            ..Tried::default()
        };
        match run.outcome().map(|(outcome, _)| outcome) {
            Some(Outcome::Error(error)) => tried.error = Some(error.clone()),
            Some(Outcome::Failed(setback)) => tried.setback = Some(setback.to_string()),
            _ => tried.value = value,
        }
        Ok(tried)
    }

    async fn try_prose(
        &self,
        method: &Method,
        caller: &mut Caller<'_>,
        item: &Item,
    ) -> Result<Tried> {
        let template = method.template.as_ref().expect("a baseline has its own");
        if !item.question.inputs.files.is_empty() {
            return Err(ErrorKind::Usage
                .error("the prose baseline runs no program, so it cannot read files"));
        }
        let variables = self.variables(method, &item.question);
        let sampling = Sampling { seed: method.seed, ..Sampling::default() };
        let prompt = caller
            .prompt(
                template,
                template.system(variables)?,
                vec![template.question(variables)?],
                sampling,
            )
            .await?;
        let call = caller.plan(prompt, 1).await?;
        let cached_replies = call.cached.is_some().into();
        let (reply, usage) = caller.complete(call).await;
        let value =
            reply.as_ref().ok().and_then(|reply| score::value_in_prose(&reply.text, &item.target));
        Ok(Tried { value, error: reply.err(), cached_replies, usage, ..Tried::default() })
    }
}

impl Tried {
    fn scored(self, item: &Item, elapsed_ms: f64) -> Scored {
        Scored {
            line: item.line,
            input: item.question.text.clone(),
            target: item.target.clone(),
            verdict: match &self.value {
                Some(value) if score::is_right(value, &item.target) => Verdict::Right,
                Some(_) => Verdict::Wrong,
                None if self.error.is_some() => Verdict::Outage,
                None => Verdict::NoValue,
            },
            result: self.value,
            error: self.setback.or(self.error.map(|error| error.message)),
            run: self.run,
            cached_replies: self.cached_replies,
            usage: self.usage,
            elapsed_ms,
        }
    }
}
