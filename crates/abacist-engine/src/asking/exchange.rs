//! Calls a model on the record.

use super::Asking;
use crate::{
    caller::{Caller, Sampling, Turns},
    template::Variables,
};
use abacist_types::{Finish, Prompt, Result};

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
        let reply = self.recorder.call(caller, &template, (prompt, 0), 1).await?;
        Ok((reply.finish == Finish::Complete).then(|| self.engine.redactor.text(reply.text.trim())))
    }

    pub(super) async fn restate(&mut self) -> Result<()> {
        self.notes.restatement =
            self.consult(&self.caller.clone(), "restate", Variables::default()).await?;
        Ok(())
    }
}
