//! A question, and all that is settled before the model is called.

use crate::{
    Engine, Inputs, Wanted, Writes,
    asking::Asking,
    attached::Attached,
    caller::{Caching, Caller},
    choose::{Basis, Clues, choose},
    recorder::Recorder,
    reuse::Reuse,
    template::{Given, Template, Variables},
    text::refuse_over,
};
use abacist_types::{
    ErrorKind, Job, Language, Outcome, Policy, Program, Result, Run, Step, Value, ValueType,
};

pub const LONGEST_QUESTION: usize = 32 << 10;
pub const LONGEST_CONTEXT: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Question {
    pub text: String,
    pub context: Option<String>,
    /// In place of the `system` setting.
    pub system: Option<String>,
    pub answer_type: Option<ValueType>,
    /// In place of the `language` setting.
    pub language: Option<Language>,
    /// Write the program, and do not run it.
    pub dry_run: bool,
    pub inputs: Inputs,
    pub wanted: Wanted,
    /// No value of the data reaches the model, whatever the `private` setting is.
    pub is_private: bool,
    /// Reuse no earlier program.
    pub is_fresh: bool,
}

impl Question {
    pub(crate) fn validate(&self) -> Result<()> {
        if self.text.trim().is_empty() {
            return Err(ErrorKind::Usage.error("the question is empty"));
        }
        refuse_over("the question", self.text.len(), LONGEST_QUESTION)
            .map_err(|error| error.or_hint("background text can go in a file, with --context"))?;
        refuse_over("the context", self.context.as_ref().map_or(0, String::len), LONGEST_CONTEXT)
    }
}

/// How questions are put to the model.
pub(crate) struct Method {
    /// In place of the language's own.
    pub template: Option<Template>,
    pub language: Option<Language>,
    pub attempts: u32,
    pub policy: Policy,
    pub seed: Option<u64>,
    /// Fixed for all the questions of one eval.
    pub date: jiff::civil::Date,
    today: String,
    /// An eval measures the model, so it neither reuses a program nor offers one.
    pub reuses: bool,
}

impl Engine {
    /// Answers a question. An `Err` means that no run could be recorded.
    pub async fn ask(&self, question: &Question) -> Result<Run> {
        question.validate()?;
        let caller = &mut Caller::new(self, Caching::Off).await?;
        Ok(self.ask_by(&self.method()?, caller, question).await?.0)
    }

    pub(crate) fn method(&self) -> Result<Method> {
        let (settings, date) = (&self.settings, jiff::Zoned::now().date());
        Ok(Method {
            template: settings.template.as_deref().map(Template::read).transpose()?,
            language: settings.language,
            attempts: settings.attempts,
            policy: settings.policy.unwrap_or(Policy::Strict),
            seed: settings.seed,
            date,
            today: date.strftime("%A %Y-%m-%d").to_string(),
            reuses: true,
        })
    }

    pub(crate) fn variables<'a>(
        &'a self,
        method: &'a Method,
        question: &'a Question,
    ) -> Variables<'a> {
        Variables {
            question: question.text.trim(),
            today: &method.today,
            instructions: question.system.as_deref().or(self.settings.system.as_deref()),
            context: question.context.as_deref().map(str::trim),
            answer_type: question.answer_type,
            ..Variables::default()
        }
    }

    /// The record, and the answer as it was before any masking.
    pub(crate) async fn ask_by(
        &self,
        method: &Method,
        caller: &mut Caller<'_>,
        question: &Question,
    ) -> Result<(Run, Option<Value>)> {
        let job = Job::Ask {
            question: question.text.clone(),
            model: self.settings.model.clone(),
            answer_type: question.answer_type,
            schema: question.wanted.schema.as_ref().map(|schema| schema.json().clone()),
        };
        let attached = self.attach(&question.inputs).await?;
        let on_offer: Vec<_> = Language::all()
            .filter(|&language| self.executor.offers(language) && attached.can_use(language))
            .collect();
        let Variables { question: text, instructions, context, .. } =
            self.variables(method, question);
        let template =
            method.template.as_ref().map(|own| own.language().unwrap_or(Language::Python));
        let clues = Clues {
            flag: question.language.or(method.language),
            question: text,
            instructions,
            template,
            context,
            has_files: !attached.dataset.sources.is_empty(),
            has_large_tables: attached.is_large(),
            has_a_database: attached.database.is_some(),
        };
        let choice = choose(clues, &on_offer)?;
        // It refuses a language that cannot use the data.
        self.request_over(&attached, Program::new(choice.language, ""), 0)?;
        let template = match (&method.template, template) {
            (Some(own), _) if own.serves(choice.language) => own.clone(),
            (_, own) => {
                if let Some(own) = own {
                    self.cache.observer.notice(format!(
                        "The template is for {own}, so the built-in one for {} is used.",
                        choice.language
                    ));
                }
                Template::of(choice.language, text, given(question, &attached, choice.language))?
            }
        };
        let is_another =
            |language: &Language| *language != choice.language && choice.basis != Basis::Required;
        let others = on_offer.into_iter().filter(is_another).collect();
        let context = question.context.as_deref().unwrap_or_default().as_bytes();
        let mut recorder = Recorder::start(self, job, &[("context", context)], method.seed).await?;
        recorder.note_data(&attached);
        for warning in choice.warning.map(String::from).into_iter().chain(attached.warnings()) {
            recorder.note(Step::Warned { warning });
        }
        let may_reuse = method.reuses
            && !attached.is_empty()
            && attached.writes == Writes::Refused
            && !question.dry_run;
        let mut asking = Asking {
            engine: self,
            method,
            caller,
            question,
            recorder,
            choice,
            others,
            template,
            reuse: may_reuse.then(|| Reuse::new(self, method, question, &attached)),
            attached,
            is_private: question.is_private || self.settings.is_private,
            profile: None,
            failed: Vec::new(),
        };
        let outcome = self.unless_interrupted(asking.until_answered()).await;
        let unmasked = outcome.as_ref().ok().and_then(Outcome::value).cloned();
        Ok((asking.recorder.finish(outcome).await?, unmasked))
    }
}

fn given(question: &Question, attached: &Attached, language: Language) -> Option<Given> {
    if attached.database.is_some()
        && (language == Language::Sql || attached.dataset.sources.is_empty())
    {
        Some(Given::Database)
    } else if !attached.tables().is_empty() {
        Some(Given::Tables)
    } else {
        (question.wanted.schema.is_some() || question.wanted.document().is_some())
            .then_some(Given::Document)
    }
}
