//! Decides, before any model is called, how many samples a question gets, by which approaches, and
//! what it falls back on.

use crate::{
    approach::{Approach, ApproachContext},
    question::AskMode,
    task::Task,
    template::{DataView, Template},
    variants::{assign, template_of},
};
use abacist_config::Fallback;
use abacist_execution::{context::random, session::Session};
use abacist_types::{Result, Step};

/// A first program, one to confirm it, and a third if they differ.
const CONFIRMING_SAMPLES: u32 = 3;

pub(crate) struct Strategy {
    /// The most samples of one vote.
    pub samples: u32,
    /// Whether the samples after the first are there to confirm it. If they do not, or cannot be
    /// taken, the question still has an answer, which is not confident.
    pub confirms: bool,
    pub requires_confidence: bool,
    /// Samples take these in turn.
    approaches: Vec<Approach>,
    /// The vote, and then each fallback. They are tried in order, while there is no answer.
    pub rounds: Vec<Round>,
    /// The template of the user, or of their variant.
    pub template: Option<Template>,
    /// What the record is told of these decisions.
    pub notes: Vec<Step>,
}

/// One stage in the search for an answer.
pub(crate) struct Round {
    /// `None` for the first vote.
    pub fallback: Option<Fallback>,
    /// The approach that the fallback names.
    pub approach: Option<Approach>,
}

impl Strategy {
    pub fn new(task: &Task) -> Result<Self> {
        // The first program that is accepted may already have been committed.
        let is_final = task.attached.may_write() || task.question.dry_run;
        let mut strategy = Self {
            samples: if is_final { 1 } else { task.config.samples },
            confirms: false,
            requires_confidence: task.config.require_confidence && !is_final,
            approaches: Vec::new(),
            rounds: vec![Round { fallback: None, approach: None }],
            template: None,
            notes: Vec::new(),
        };
        for fallback in &task.config.fallbacks {
            let applies = match fallback {
                // That happens within the loop.
                Fallback::Repair => false,
                // A person's program would run alone, and later.
                Fallback::Person => !is_final && task.attached.is_self_contained(),
                _ => true,
            };
            if applies {
                strategy.rounds.push(Round { fallback: Some(fallback.clone()), approach: None });
            }
        }
        if task.question.mode == AskMode::Agent {
            // A named approach is a way to write one program.
            strategy
                .rounds
                .retain(|round| !matches!(round.fallback, Some(Fallback::Approach(Some(_)))));
            strategy.approaches.push(Approach::agent(task)?);
            // A second sample would start from the saved state, which lacks such variables.
            let has_unsaved_variables =
                task.attached.turn.as_ref().is_some_and(|turn| turn.has_unsaved_variables);
            if has_unsaved_variables && strategy.may_take_several() {
                task.cx.observer.notice("The agent takes one sample, since the session has variables that cannot be saved.");
                strategy.samples = 1;
                strategy.rounds.truncate(1);
            }
        } else {
            strategy.choose_template(task)?;
            // A request or a tool's call may write, and a flow reports no step's confidence.
            let Task { attached, config, .. } = task;
            let stays_inside =
                attached.granted.proxy.is_none() && attached.granted.tools.is_empty();
            strategy.confirms =
                config.confirms() && !is_final && stays_inside && attached.run.is_none();
            strategy.choose_approaches(task)?;
        }
        if is_final && task.config.samples > 1 {
            task.cx
                .observer
                .notice("One sample is taken where a program can write, and with --dry-run.");
        }
        Ok(strategy)
    }

    /// Takes the template that the user has named, or else that of their variant in an A/B test.
    fn choose_template(&mut self, task: &Task) -> Result<()> {
        self.template.clone_from(&task.setup.template);
        if self.template.is_some() {
            return Ok(());
        }
        let user =
            task.config.user.as_deref().or(task.question.session.as_ref().map(Session::name));
        let key = match user {
            Some(user) => user.into(),
            None => random()?.to_string(),
        };
        if let Some(variant) = assign(&task.config.variants, &key) {
            self.template = template_of(variant, &task.setup.catalog)?;
            self.notes.push(Step::Assigned { variant: variant.name.clone() });
        }
        Ok(())
    }

    fn choose_approaches(&mut self, task: &Task) -> Result<()> {
        let context = ApproachContext::new(task, self.template.as_ref())?;
        let usual = context.usual()?;
        for mut round in std::mem::take(&mut self.rounds) {
            if let Some(Fallback::Approach(Some(name))) = &round.fallback {
                let Some(approach) = context.named(name, &usual)? else { continue };
                round.approach = Some(approach);
            }
            self.rounds.push(round);
        }
        let confirming = usual.template.confirming_approaches();
        self.confirms &= !confirming.is_empty();
        let mut names = task.config.approaches.clone();
        // The default list is for word problems.
        if !task.config.is_given("approaches") && (self.confirms || !task.attached.is_empty()) {
            names = [&["usual".into()], confirming].concat();
        }
        if self.confirms {
            self.samples = CONFIRMING_SAMPLES.max(confirming.len() as u32 + 1);
        }
        for name in &names {
            // One sample needs no template beyond the first.
            if self.approaches.is_empty() || self.may_take_several() {
                self.approaches.extend(context.named(name, &usual)?);
            }
        }
        if self.approaches.is_empty() {
            self.approaches.push(usual);
        }
        let mut warnings = Vec::from_iter(context.choice.warning.map(String::from));
        // A follow-up does not repeat what was said of the session's files.
        if !task.attached.has_earlier_state() || !task.question.inputs.files.is_empty() {
            warnings.extend(task.attached.warnings());
        }
        self.notes.extend(warnings.into_iter().map(|warning| Step::Warned { warning }));
        Ok(())
    }

    /// Whether a vote or a fallback may take a second sample.
    pub fn may_take_several(&self) -> bool {
        self.samples > 1 || self.rounds.len() > 1
    }

    /// Whether one program alone can be the answer.
    pub fn is_one_sample(&self) -> bool {
        self.samples == 1 && !self.requires_confidence
    }

    /// The view of the data that each approach asks for.
    pub fn views(&self) -> Vec<DataView> {
        let of_fallbacks = self.rounds.iter().filter_map(|round| round.approach.as_ref());
        self.approaches
            .iter()
            .chain(of_fallbacks)
            .map(|approach| approach.template.view())
            .collect()
    }

    /// The approach of the sample at this index.
    pub fn approach(&self, index: u32) -> &Approach {
        &self.approaches[index as usize % self.approaches.len()]
    }
}
