//! The loop: prompt, extract, check, run, and repair until there is a value.

use crate::{
    Engine,
    accept::accept,
    caller::{Caching, Caller, Sampling},
    choose::{Basis, Choice, Clues, choose},
    extract::extract,
    recorder::Recorder,
    template::{Template, Variables},
    text::refuse_over,
};
use abacist_runtime::Profile;
use abacist_types::{
    ErrorKind, ExecRequest, Finish, Job, Language, Message, Outcome, Policy, Program, Prompt,
    REDACTED, Reply, Result, Role, Run, Setback, Step, Value, ValueType, millis, shorten,
};
use std::time::Instant;

pub const LONGEST_QUESTION: usize = 32 << 10;
pub const LONGEST_CONTEXT: usize = 1 << 20;
/// Enough for a model that has got stuck to take another way.
const FRESH_TEMPERATURE: f64 = 0.6;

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
    today: String,
}

impl Engine {
    /// Answers a question. An `Err` means that no run could be recorded.
    pub async fn ask(&self, question: &Question) -> Result<Run> {
        question.validate()?;
        let caller = &mut Caller::new(self, Caching::Off).await?;
        Ok(self.ask_by(&self.method()?, caller, question).await?.0)
    }

    pub(crate) fn method(&self) -> Result<Method> {
        let settings = &self.settings;
        Ok(Method {
            template: settings.template.as_deref().map(Template::read).transpose()?,
            language: settings.language,
            attempts: settings.attempts,
            policy: settings.policy.unwrap_or(Policy::Strict),
            seed: settings.seed,
            today: jiff::Zoned::now().strftime("%A %Y-%m-%d").to_string(),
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
        };
        let on_offer: Vec<_> =
            Language::all().filter(|&language| self.executor.offers(language)).collect();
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
        };
        let choice = choose(clues, &on_offer)?;
        let template = match (&method.template, template) {
            (Some(own), _) if own.serves(choice.language) => own.clone(),
            (_, own) => {
                if let Some(own) = own {
                    self.cache.observer.notice(format!(
                        "The template is for {own}, so the built-in one for {} is used.",
                        choice.language
                    ));
                }
                Template::of(choice.language, text)?
            }
        };
        let is_another =
            |language: &Language| *language != choice.language && choice.basis != Basis::Required;
        let others = on_offer.into_iter().filter(is_another).collect();
        let context = question.context.as_deref().unwrap_or_default().as_bytes();
        let recorder = Recorder::start(self, job, &[("context", context)], method.seed).await?;
        let mut asking = Asking {
            engine: self,
            method,
            caller,
            question,
            recorder,
            choice,
            others,
            template,
            failed: Vec::new(),
        };
        let outcome = self.unless_interrupted(asking.until_answered()).await;
        let unmasked = outcome.as_ref().ok().and_then(Outcome::value).cloned();
        Ok((asking.recorder.finish(outcome).await?, unmasked))
    }
}

struct Asking<'a, 'e> {
    engine: &'a Engine,
    method: &'a Method,
    caller: &'a mut Caller<'e>,
    question: &'a Question,
    recorder: Recorder<'a>,
    choice: Choice,
    /// The other languages in which a reply would run.
    others: Vec<Language>,
    template: Template,
    failed: Vec<Failed>,
}

/// An attempt that gave no answer.
struct Failed {
    /// Its program, or the start of a reply that held none.
    said: String,
    /// For a repeated program, what went wrong with it the first time.
    setback: Setback,
    /// Repair is getting nowhere, or there is nothing to repair.
    is_stuck: bool,
    is_repeat: bool,
}

impl Asking<'_, '_> {
    async fn until_answered(&mut self) -> Result<Outcome> {
        let engine = self.engine;
        self.note_language(self.choice.language, self.choice.reason.clone()).await?;
        if let Some(warning) = self.choice.warning {
            self.recorder.add(Step::Warned { warning: warning.into() }).await?;
        }
        let mut attempt = 0;
        loop {
            attempt += 1;
            if !self.question.dry_run {
                // The sandbox warms while the model writes.
                engine.executor.prepare(self.choice.language, &engine.settings.limits).await?;
            }
            let reply = self.call_model(attempt).await?;
            let failed = match self.try_reply(reply).await? {
                Ok(outcome) => return Ok(outcome),
                Err(failed) => failed,
            };
            let setback = if failed.is_repeat { Setback::Repeated } else { failed.setback.clone() };
            self.recorder.add(Step::Rejected { setback }).await?;
            // Even a fresh start has led back to the same program.
            let is_hopeless =
                failed.is_repeat && self.failed.last().is_some_and(|last| last.is_repeat);
            if attempt >= self.method.attempts || is_hopeless || failed.setback == Setback::Refused
            {
                return Ok(Outcome::Failed(failed.setback));
            }
            self.failed.push(failed);
        }
    }

    async fn note_language(&mut self, language: Language, reason: String) -> Result<()> {
        if self.recorder.language() == Some(language) {
            return Ok(());
        }
        self.recorder.add(Step::Chose { language, reason }).await
    }

    async fn call_model(&mut self, attempt: u32) -> Result<Reply> {
        let call = self.caller.plan(self.prompt(attempt).await?, attempt).await?;
        let template = self.template.id.clone();
        let model = self.caller.profile().await?.identity.clone();
        let (prompt, cached) = (call.prompt.clone(), call.cached.is_some());
        self.recorder.add(Step::Prompted { attempt, template, model, prompt }).await?;
        let started = Instant::now();
        let (reply, usage) = self.caller.complete(call).await;
        let elapsed_ms = millis(started.elapsed());
        let step = match reply.clone() {
            Ok(reply) => Step::Replied { reply, cached, elapsed_ms },
            Err(_) => Step::Unanswered { usage, elapsed_ms },
        };
        self.recorder.add(step).await?;
        reply
    }

    /// The first that can help and fits: a repair of the last attempt, a fresh start that names
    /// its fault, or the question alone.
    async fn prompt(&self, attempt: u32) -> Result<Prompt> {
        let template = &self.template;
        // Such a model writes only what its examples show.
        let copies = self.caller.profile().await?.copies_its_mistakes;
        let variables = Variables {
            language: Some(self.choice.language),
            other_languages: if self.choice.basis == Basis::Default && !copies {
                &self.others
            } else {
                &[]
            },
            ..self.engine.variables(self.method, self.question)
        };
        let (system, question) = (template.system(variables)?, template.question(variables)?);
        let cuts = self.failed.iter().filter(|failed| failed.setback == Setback::Truncated);
        let mut sampling =
            Sampling { temperature: 0.0, seed: self.method.seed, doublings: cuts.count() as u32 };
        let mut informed = Vec::new();
        if let Some(last) = self.failed.last() {
            if !last.is_stuck && !copies {
                let request = self.repair_request(last, variables)?;
                informed.push((
                    vec![
                        question.clone(),
                        Role::Assistant.says(self.engine.redactor.text(&last.said)),
                        request,
                    ],
                    sampling,
                ));
            }
            sampling.temperature = FRESH_TEMPERATURE;
            sampling.seed = Some(self.recorder.seed.wrapping_add(attempt.into()));
            // Such a model also picks a bad name up from the error, so every other try has none.
            if !copies || attempt.is_multiple_of(2) {
                let problem = last.setback.to_string();
                informed.push((
                    vec![template.question(Variables { problem: Some(&problem), ..variables })?],
                    sampling,
                ));
            }
        }
        for (turns, sampling) in informed {
            if let Ok(prompt) = self.caller.prompt(template, system.clone(), turns, sampling).await
            {
                return Ok(prompt);
            }
        }
        self.caller.prompt(template, system, vec![question], sampling).await
    }

    fn repair_request(&self, last: &Failed, variables: Variables) -> Result<Message> {
        let trace = match &last.setback {
            Setback::Failed(failure) => Some(failure.trace.as_str()),
            _ => None,
        };
        self.template.repair(Variables {
            language: self.recorder.language(),
            problem: Some(&last.setback.to_string()),
            trace,
            ..variables
        })
    }

    async fn try_reply(&mut self, reply: Reply) -> Result<Result<Outcome, Failed>> {
        let extraction = match reply.finish {
            // A cut program may parse, and still be only the start of one.
            Finish::Length => Err(Setback::Truncated),
            Finish::Refused => Err(Setback::Refused),
            Finish::Complete => {
                extract(&reply.text, self.choice.language, &self.others).ok_or(Setback::NoProgram)
            }
        };
        let extraction = match extraction {
            Ok(extraction) => extraction,
            Err(setback) => {
                return Ok(Err(self.failure(shorten(reply.text.trim(), 1000), setback)));
            }
        };
        let language = extraction.language;
        let reason = if language == self.choice.language {
            &self.choice.reason
        } else {
            "the model chose it"
        };
        self.note_language(language, reason.into()).await?;
        let said = format!("```{language}\n{}\n```", extraction.source);
        let program = Program::new(language, extraction.source);
        self.recorder
            .add(Step::Extracted { program: program.clone(), rule: extraction.rule })
            .await?;
        if self.question.dry_run {
            return Ok(Ok(Outcome::Drafted));
        }
        if let Some(earlier) = self
            .failed
            .iter()
            .find(|earlier| code_lines(&earlier.said, language).eq(code_lines(&said, language)))
        {
            return Ok(Err(Failed {
                said,
                setback: earlier.setback.clone(),
                is_stuck: true,
                is_repeat: true,
            }));
        }
        // The model has copied the mask from a repair prompt, and would compute with it.
        let Variables { question, context, instructions, .. } =
            self.engine.variables(self.method, self.question);
        let is_the_users = [Some(question), context, instructions]
            .into_iter()
            .flatten()
            .any(|text| text.contains(REDACTED));
        if !self.failed.is_empty() && program.source.contains(REDACTED) && !is_the_users {
            let why = format!(
                "the program uses {REDACTED}, which stands for a secret and is not its value"
            );
            return Ok(Err(self.failure(said, Setback::NoValue(why))));
        }
        let request = ExecRequest {
            policy: self.method.policy,
            answering: true,
            ..self.engine.request(program, self.recorder.seed)
        };
        let execution = self.recorder.execute(request).await?;
        Ok(accept(&execution, self.question.answer_type)
            .map(Outcome::Answered)
            .map_err(|setback| self.failure(said, setback)))
    }

    fn failure(&self, said: String, mut setback: Setback) -> Failed {
        self.engine.redactor.mask(&mut setback);
        let is_like_the_last =
            self.failed.last().is_some_and(|last| match (&last.setback, &setback) {
                (Setback::Failed(last), Setback::Failed(now)) => last.name == now.name,
                (last, now) => last == now,
            });
        let is_stuck = is_like_the_last || said.is_empty() || setback == Setback::Truncated;
        Failed { said, setback, is_stuck, is_repeat: false }
    }
}

/// Two programs that differ only in comments and blank lines are the same one.
fn code_lines(source: &str, language: Language) -> impl Iterator<Item = &str> {
    source.lines().map(str::trim_end).filter(move |line| {
        !line.is_empty() && !line.trim_start().starts_with(Profile::of(language).comment)
    })
}
