//! The loop: prompt, extract, check, run, and repair until there is a value.

mod prompt;

use crate::{
    Engine, Question, Writes,
    accept::accept,
    ask::Method,
    attached::Attached,
    caller::Caller,
    choose::Choice,
    extract::extract,
    recorder::Recorder,
    repair::{empty_filter, for_the_model, is_as_of_nothing, short_range},
    reuse::Reuse,
    template::{Template, Variables},
};
use abacist_runtime::Profile;
use abacist_types::{
    ExecRequest, Execution, Finish, Language, Outcome, Program, REDACTED, Reply, Result, Setback,
    Step, millis, shorten,
};
use std::time::Instant;

const NAMES_NO_DATA: &str = "the program reads none of the data";

pub(crate) struct Asking<'a, 'e> {
    pub engine: &'a Engine,
    pub method: &'a Method,
    pub caller: &'a mut Caller<'e>,
    pub question: &'a Question,
    pub recorder: Recorder<'a>,
    pub choice: Choice,
    /// The other languages in which a reply would run.
    pub others: Vec<Language>,
    pub template: Template,
    pub attached: Attached,
    pub is_private: bool,
    /// Of the data, once the model is needed.
    pub profile: Option<String>,
    pub reuse: Option<Reuse>,
    pub failed: Vec<Failed>,
}

/// An attempt that gave no answer.
pub(crate) struct Failed {
    /// Its program, or the start of a reply that held none.
    said: String,
    /// For a repeated program, what went wrong with it the first time.
    setback: Setback,
    /// The same, as the model is told it.
    told: Setback,
    /// Repair is getting nowhere, or there is nothing to repair.
    is_stuck: bool,
    is_repeat: bool,
}

impl Asking<'_, '_> {
    pub async fn until_answered(&mut self) -> Result<Outcome> {
        if let Some(outcome) = self.try_earlier_program().await? {
            return Ok(outcome);
        }
        self.note_language(self.choice.language, self.choice.reason.clone()).await?;
        self.describe_data().await?;
        let mut attempt = 0;
        loop {
            attempt += 1;
            if !self.question.dry_run {
                // The sandbox warms while the model writes.
                self.engine
                    .executor
                    .prepare(&self.request(Program::new(self.choice.language, ""))?)
                    .await?;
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

    async fn try_earlier_program(&mut self) -> Result<Option<Outcome>> {
        let Some(reuse) = self.reuse.as_ref().filter(|_| !self.question.is_fresh) else {
            return Ok(None);
        };
        self.recorder.write().await?;
        let Some((run, program)) = reuse.take(self.engine, &self.recorder.id()).await? else {
            return Ok(None);
        };
        if short_range(&self.attached, &program).is_some() {
            return Ok(None);
        }
        self.engine.cache.observer.notice(format!("Reusing the program of run {run}, which had this question and data of this shape. --fresh has the model write anew."));
        self.recorder.note(Step::Reused { run });
        self.note_language(program.language, "an earlier program is reused".into()).await?;
        self.recorder.note(Step::Extracted { program: program.clone(), rule: "reused".into() });
        match self.try_program(&program, String::new()).await? {
            Ok(outcome) => Ok(Some(outcome)),
            Err(Failed { setback, .. }) => {
                self.engine
                    .cache
                    .observer
                    .notice(format!("That program does not do for this data: {setback}"));
                self.recorder.add(Step::Rejected { setback }).await.map(|()| None)
            }
        }
    }

    fn request(&self, program: Program) -> Result<ExecRequest> {
        let language = program.language;
        let request = self.engine.request_over(&self.attached, program, self.recorder.seed)?;
        Ok(ExecRequest {
            policy: self.method.policy,
            answering: true,
            explains: self.question.wanted.explains && self.attached.can_explain(language),
            ..request
        })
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
                told: earlier.told.clone(),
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
        let tried = self.try_program(&program, said).await?;
        if tried.is_ok() && !self.attached.is_empty() {
            // Such a program may hold a value that the model saw in the profile.
            if !self.attached.is_named_in(&program.source, language) {
                self.recorder.note(Step::Warned { warning: NAMES_NO_DATA.into() });
            } else if let Some(reuse) = &self.reuse {
                reuse
                    .keep(self.engine, &self.recorder.id(), self.question.text.trim(), &program)
                    .await?;
            }
        }
        Ok(tried)
    }

    /// Its changes to the database last only if it is accepted.
    async fn try_program(
        &mut self,
        program: &Program,
        said: String,
    ) -> Result<Result<Outcome, Failed>> {
        let request = self.request(program.clone())?;
        let execution = self.recorder.execute_over(&self.attached, request, |_| {}).await?;
        match self.judge(&execution, &program.source).await? {
            Ok(outcome) => {
                let id = self.recorder.id();
                self.engine
                    .settle(&self.attached, &mut self.recorder, &id)
                    .await
                    .map(|()| Ok(outcome))
            }
            Err((setback, discreet)) => {
                self.attached.roll_back().await?;
                let mut told = discreet.filter(|_| self.is_private).unwrap_or_else(|| {
                    for_the_model(&setback, &program.source, &self.attached, self.is_private)
                });
                self.engine.redactor.mask(&mut told);
                Ok(Err(Failed { told, ..self.failure(said, setback) }))
            }
        }
    }

    /// A setback may come with a wording of its own for when the data is private.
    async fn judge(
        &mut self,
        execution: &Execution,
        source: &str,
    ) -> Result<Result<Outcome, (Setback, Option<Setback>)>> {
        let Question { answer_type, wanted, .. } = self.question;
        let is_for_its_effect = execution.error.is_none()
            && execution.result.is_none()
            && answer_type.is_none()
            && wanted.schema.is_none();
        // A write that matches no row is right, and must not be repaired into one that does.
        if is_for_its_effect
            && (!execution.artifacts.is_empty() || self.attached.writes != Writes::Refused)
        {
            return Ok(Ok(Outcome::Ran(None)));
        }
        let value = match accept(execution, *answer_type).map(|value| wanted.conform(value)) {
            Ok(Ok(value)) => value,
            Ok(Err(fault)) => {
                return Ok(Err((
                    Setback::NoValue(fault.message),
                    Some(Setback::NoValue(fault.discreet)),
                )));
            }
            Err(setback) => return Ok(Err((setback, None))),
        };
        if let Some(hint) = empty_filter(&self.attached, source, false) {
            if is_as_of_nothing(&value) {
                let discreet = empty_filter(&self.attached, source, true).map(Setback::NoValue);
                return Ok(Err((
                    Setback::NoValue(format!(
                        "the program gave `{}`, as if no row matched: {hint}",
                        shorten(value.text(), 40)
                    )),
                    discreet,
                )));
            }
            self.recorder.note(Step::Warned { warning: hint });
        }
        Ok(Ok(Outcome::Answered(value)))
    }

    fn failure(&self, said: String, mut setback: Setback) -> Failed {
        self.engine.redactor.mask(&mut setback);
        let is_like_the_last =
            self.failed.last().is_some_and(|last| match (&last.setback, &setback) {
                (Setback::Failed(last), Setback::Failed(now)) => last.name == now.name,
                (last, now) => last == now,
            });
        let is_stuck = is_like_the_last || said.is_empty() || setback == Setback::Truncated;
        Failed { said, told: setback.clone(), setback, is_stuck, is_repeat: false }
    }
}

/// Two programs that differ only in comments and blank lines are the same one.
fn code_lines(source: &str, language: Language) -> impl Iterator<Item = &str> {
    source.lines().map(str::trim_end).filter(move |line| {
        !line.is_empty() && !line.trim_start().starts_with(Profile::of(language).comment)
    })
}
