//! A question, and all that is settled before the model is called.

use crate::{
    Engine, Inputs, Session, Wanted, Writes,
    approach::Occasion,
    asking::{Asking, Chat, Plan},
    attached::Attached,
    caller::{Caching, Caller},
    choose::{Basis, Clues, choose},
    recorder::{Recorder, random},
    reuse::Reuse,
    scorer::Scorer,
    selection::{Selection, Stage},
    template::{Catalog, Template, Variables},
    text::refuse_over,
    variants,
    vote::Poll,
};
use abacist_types::{
    ErrorKind, Job, Language, Outcome, Policy, Program, Result, Run, Step, Value, ValueType,
};
use jiff::civil::Date;
use std::{borrow::Cow, sync::Arc};

pub const LONGEST_QUESTION: usize = 32 << 10;
pub const LONGEST_CONTEXT: usize = 1 << 20;
const MOST_TABLES_SAMPLED: usize = 16;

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
    /// In place of the `samples` setting.
    pub samples: Option<u32>,
    /// In place of the `user` setting.
    pub user: Option<String>,
    pub session: Option<Session>,
    pub manner: Manner,
    pub chat: Option<Chat>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Manner {
    #[default]
    OneProgram,
    Plan,
    Agent,
}

impl Question {
    pub fn validate(&self) -> Result<()> {
        if self.text.trim().is_empty() {
            return Err(ErrorKind::Usage.error("the question is empty"));
        }
        if self.samples.is_some_and(|samples| !(1..=100).contains(&samples)) {
            return Err(ErrorKind::Usage.error("samples must be 1 to 100"));
        }
        refuse_over("the question", self.text.len(), LONGEST_QUESTION)
            .map_err(|error| error.or_hint("background text can go in a file, with --context"))?;
        refuse_over("the context", self.context.as_ref().map_or(0, String::len), LONGEST_CONTEXT)
    }
}

/// How questions are put to the model.
#[derive(Clone)]
pub(crate) struct Method {
    pub catalog: Arc<Catalog>,
    /// In place of the language's own.
    pub template: Option<Template>,
    pub language: Option<Language>,
    pub attempts: u32,
    pub policy: Policy,
    pub seed: Option<u64>,
    pub selection: Selection,
    pub scorer: Scorer,
    pub date: Date,
    today: String,
    /// An eval measures the model, so it reuses no program, offers none, and troubles no person.
    pub is_eval: bool,
}

impl Method {
    pub fn on(self, date: Date) -> Self {
        Self { date, today: spelled(date), ..self }
    }

    /// The name of the question's variant, and the template that it or the settings name.
    fn template_for(&self, question: &Question) -> Result<(Option<String>, Option<Template>)> {
        if self.template.is_some() {
            return Ok((None, self.template.clone()));
        }
        let user = question.user.as_deref().or(self.selection.user.as_deref());
        let key = match user.or(question.session.as_ref().map(Session::name)) {
            Some(user) => user.into(),
            None if self.is_eval => question.text.clone(),
            None => random()?.to_string(),
        };
        let variant = variants::assign(&self.selection.variants, &key);
        let template = variant.map(|variant| variant.read(&self.catalog)).transpose()?;
        Ok((variant.map(|variant| variant.name.clone()), template.flatten()))
    }
}

/// As a prompt has it.
pub(crate) fn spelled(date: Date) -> String {
    date.strftime("%A %Y-%m-%d").to_string()
}

/// A question's record, and beside it what came of it before any masking.
pub(crate) struct Asked {
    pub run: Run,
    pub value: Option<Value>,
    pub poll: Poll,
}

impl Engine {
    /// Answers a question. An `Err` means that no run could be recorded.
    pub async fn ask(&self, question: &Question) -> Result<Run> {
        question.validate()?;
        match question.manner {
            Manner::Plan if question.session.is_some() => {
                return Err(
                    ErrorKind::Usage.error("a plan has a state of its own, so it takes no session")
                );
            }
            Manner::Plan => return Box::pin(self.ask_by_plan(question)).await,
            Manner::Agent => return Box::pin(self.ask_as_an_agent(question)).await,
            Manner::OneProgram => {}
        }
        let caller = Caller::new(self, Caching::Off)?;
        let mut question = Cow::Borrowed(question);
        if let Some(chat) = &question.chat {
            question.to_mut().context = self.unless_interrupted(chat.background(&caller)).await?;
        }
        let run = self.ask_by(&self.method()?, caller, &question).await?.run;
        if run.steps.contains(&Step::Referred) {
            self.refer(&run).await?;
        }
        Ok(run)
    }

    pub(crate) fn method(&self) -> Result<Method> {
        let (settings, catalog, date) =
            (&self.settings, self.catalog()?, jiff::Zoned::now().date());
        let selection = settings.selection.clone();
        // A variant that few users get must not be the last to be found broken.
        selection.variants.iter().try_for_each(|variant| variant.read(&catalog).map(drop))?;
        Ok(Method {
            template: settings.template.as_deref().map(|name| catalog.named(name)).transpose()?,
            catalog: Arc::new(catalog),
            language: settings.language,
            attempts: if selection.fallbacks.contains(&Stage::Repair) {
                settings.attempts
            } else {
                1
            },
            policy: settings.policy.unwrap_or(Policy::Strict),
            seed: settings.seed,
            scorer: Scorer::load(selection.scorer.as_deref())?,
            selection,
            date,
            today: spelled(date),
            is_eval: false,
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

    pub(crate) async fn ask_by(
        &self,
        method: &Method,
        caller: Caller<'_>,
        question: &Question,
    ) -> Result<Asked> {
        let mut attached = self.attach(&question.inputs).await?;
        let Some(session) = &question.session else {
            return self.ask_over(method, caller, question, attached).await;
        };
        let is_private = question.is_private || self.settings.is_private;
        self.join(&mut attached, session, question.context.as_deref(), is_private).await?;
        let (context, is_private) = attached
            .turn
            .as_ref()
            .map(|turn| (turn.context.clone(), turn.is_private))
            .unwrap_or_default();
        self.ask_over(
            method,
            caller,
            &Question { context, is_private, ..question.clone() },
            attached,
        )
        .await
    }

    pub(crate) async fn start_question(
        &self,
        question: &Question,
        attached: &Attached,
        method: &Method,
    ) -> Result<Recorder<'_>> {
        let job = Job::Ask {
            question: question.text.clone(),
            model: self.settings.model.clone(),
            answer_type: question.answer_type,
            schema: question.wanted.schema.as_ref().map(|schema| schema.json().clone()),
            is_eval: method.is_eval,
        };
        let context = question.context.as_deref().unwrap_or_default().as_bytes();
        let mut recorder =
            Recorder::over(self, attached, job, &[("context", context)], method.seed).await?;
        if question.is_private || self.settings.is_private {
            recorder.note(Step::Private);
        }
        Ok(recorder)
    }

    pub(crate) async fn ask_over(
        &self,
        method: &Method,
        caller: Caller<'_>,
        question: &Question,
        attached: Attached,
    ) -> Result<Asked> {
        let mut others: Vec<_> = Language::all()
            .filter(|&language| self.executor.offers(language) && attached.can_use(language))
            .collect();
        let Variables { question: text, instructions, context, .. } =
            self.variables(method, question);
        let (variant, template) = method.template_for(question)?;
        let clues = Clues {
            flag: question.language.or(method.language),
            question: text,
            instructions,
            template: template.as_ref().map(|own| own.language().unwrap_or(Language::Python)),
            context,
            has_files: !attached.dataset.sources.is_empty()
                || !attached.granted.grants.mounts.is_empty(),
            has_large_tables: attached.is_large(),
            has_a_database: attached.database.is_some(),
            has_a_browser: attached.granted.grants.browser,
            reaches_out: attached.granted.proxy.is_some() || !attached.granted.tools.is_empty(),
        };
        let choice = choose(clues, &others)?;
        // It refuses a language that cannot use the data.
        self.request_over(&attached, Program::new(choice.language, ""), 0)?;
        others.retain(|_| choice.basis != Basis::Required);
        let plan = Plan::new(&Occasion {
            engine: self,
            method,
            question,
            attached: &attached,
            choice: &choice,
            others: &others,
            template: template.as_ref(),
        })?;
        let mut recorder = self.start_question(question, &attached, method).await?;
        variant.into_iter().for_each(|variant| recorder.note(Step::Assigned { variant }));
        for warning in choice.warning.map(String::from).into_iter().chain(
            attached
                .warnings()
                .into_iter()
                .filter(|_| !attached.has_a_past() || !question.inputs.files.is_empty()),
        ) {
            recorder.note(Step::Warned { warning });
        }
        let may_reuse = !method.is_eval
            && plan.is_one_sample()
            && !attached.is_empty()
            && attached.writes == Writes::Refused
            && attached.stands_alone()
            && !question.dry_run;
        let mut asking = Asking {
            engine: self,
            method,
            caller,
            question,
            recorder,
            offers_others: choice.basis == Basis::Default,
            others,
            reuse: None,
            attached,
            is_private: question.is_private || self.settings.is_private,
            notes: Default::default(),
            poll: Poll::default(),
        };
        let answer = async {
            if !asking.is_private
                && let Some(database) = &mut asking.attached.database
            {
                database.sample(&question.text, MOST_TABLES_SAMPLED).await?;
            }
            asking.reuse = may_reuse
                .then(|| Reuse::new(self, method, template.as_ref(), question, &asking.attached));
            match (asking.until_answered(&plan).await?, &question.chat) {
                (outcome, Some(chat)) => asking.end_chat(chat, outcome).await,
                (outcome, None) => Ok(outcome),
            }
        };
        let outcome = self.unless_interrupted(Box::pin(answer)).await;
        let mut value = outcome.as_ref().ok().and_then(Outcome::value).cloned();
        let run = asking.attached.finish(asking.recorder, outcome).await?;
        if run.error().is_some() {
            // Its turn could not be saved.
            value = None;
        }
        Ok(Asked { run, value, poll: asking.poll })
    }
}
