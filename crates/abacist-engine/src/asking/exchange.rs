//! Calls a model on the record.

use super::Asking;
use crate::{
    caller::{Caller, Exchange, Sampling, Turns},
    template::{Template, Variables},
};
use abacist_types::{Finish, Prompt, Reply, Result, Step};

/// Enough for the same prompt to lead another way.
pub(super) const FRESH_TEMPERATURE: f64 = 0.6;

impl Asking<'_> {
    /// A greedy reply to a prompt that has been sent before would be the same one, and no second
    /// opinion. So this samples it, and returns how often it has been sent.
    pub(super) fn distinct(&mut self, mut prompt: Prompt) -> (Prompt, usize) {
        let index = self.notes.sent.iter().filter(|sent| **sent == prompt.messages).count();
        self.notes.sent.push(prompt.messages.clone());
        if index > 0 {
            prompt.temperature = FRESH_TEMPERATURE;
            prompt.seed =
                Some(prompt.seed.unwrap_or(self.recorder.seed).wrapping_add(1000 * index as u64));
        }
        (prompt, index)
    }

    pub(super) async fn call(
        &mut self,
        caller: &Caller<'_>,
        template: &Template,
        (prompt, index): (Prompt, usize),
        attempt: u32,
    ) -> Result<Reply> {
        let call = caller.plan(prompt, index).await?;
        self.note_prompt(caller, template, call.prompt.clone(), attempt).await?;
        self.note_reply(caller.complete(call, true).await).await
    }

    pub(super) async fn note_prompt(
        &mut self,
        caller: &Caller<'_>,
        template: &Template,
        prompt: Prompt,
        attempt: u32,
    ) -> Result<()> {
        let model = caller.profile().await?.identity.clone();
        self.recorder
            .add(Step::Prompted { attempt, template: template.id.clone(), model, prompt })
            .await
    }

    pub(super) async fn note_reply(
        &mut self,
        Exchange { reply, usage, is_cached, elapsed_ms, .. }: Exchange,
    ) -> Result<Reply> {
        let step = match reply.clone() {
            Ok(reply) => Step::Replied { reply, cached: is_cached, elapsed_ms },
            Err(_) => Step::Unanswered { usage, elapsed_ms },
        };
        self.recorder.add(step).await?;
        reply
    }

    /// For a reply in words. `shown` has the variables beyond the question's own.
    pub(super) async fn consult(
        &mut self,
        caller: &Caller<'_>,
        template: &str,
        shown: Variables<'_>,
    ) -> Result<Option<String>> {
        let template = self.method.catalog.named(template)?;
        let variables = Variables {
            data: self.notes.profile.as_deref(),
            program: shown.program,
            value: shown.value,
            ..self.engine.variables(self.method, self.question)
        };
        let turns = Turns {
            system: template.system(variables)?,
            like: Vec::new(),
            own: vec![template.question(variables)?],
        };
        let prompt = caller
            .prompt(&template, turns, Sampling { seed: self.method.seed, ..Sampling::default() })
            .await?;
        let reply = self.call(caller, &template, (prompt, 0), 1).await?;
        Ok((reply.finish == Finish::Complete).then(|| self.engine.redactor.text(reply.text.trim())))
    }

    pub(super) async fn restate(&mut self) -> Result<()> {
        self.notes.restatement =
            self.consult(&self.caller.clone(), "restate", Variables::default()).await?;
        Ok(())
    }
}
