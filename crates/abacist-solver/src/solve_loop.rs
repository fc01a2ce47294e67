//! The one loop: prompt the model, read its reply as an action, perform that, and add what came of
//! it to the transcript.

use crate::{
    actions::{perform, read_action},
    calls::{record_prompt, take_reply},
    client::Exchange,
    rules::{ActionKind, LoopRules},
    sample::{Effect, Sample, SampleEnd},
    task::Task,
    transcript::{Entry, Transcript},
};
use abacist_types::{AttemptError, Result, Step};

/// Takes one sample. `first_call` is the result of its first call, if a vote has made that already.
pub(crate) async fn run_loop(
    sample: &mut Sample<'_, '_>,
    mut first_call: Option<Exchange>,
) -> Result<SampleEnd> {
    let Sample { task, approach, client, .. } = *sample;
    let mut transcript = Transcript::default();
    loop {
        let (template, number) = (&approach.template.id, transcript.next_call());
        let exchange = if let Some(exchange) = first_call.take() {
            record_prompt(sample.recorder, client, template, &exchange.prompt, number).await?;
            exchange
        } else {
            sample.warm().await?;
            let (prompt, repeats) = sample.next_prompt(&transcript).await?;
            let call = client.reserve(prompt, repeats).await?;
            record_prompt(sample.recorder, client, template, &call.prompt, number).await?;
            client.send(call).await?
        };
        let reply = take_reply(sample.recorder, client, template, exchange, number).await?;

        let (program, effect) = match read_action(&reply, task, approach) {
            Ok(action) => (action.program(), perform(action, sample, &transcript).await?),
            Err(error) => (None, Effect::Observe(error.into())),
        };
        let observation = match effect {
            Effect::End(end) => return Ok(end),
            Effect::Observe(observation) => observation,
        };

        let entry = Entry::new(&approach.rules, reply, program, observation);
        if let Some(rejection) = entry.rejection() {
            let setback =
                if rejection.is_repeat { AttemptError::Repeated } else { rejection.error.clone() };
            sample.recorder.add(Step::Rejected { setback }).await?;
        }
        if let (Some(rejection), true) = (entry.rejection(), sample.skips_repairs) {
            return Ok(SampleEnd::Failed(rejection.error.clone()));
        }
        transcript.entries.push(entry);
        if let Some(error) = reason_to_give_up(task, &approach.rules, &transcript) {
            return Ok(SampleEnd::Failed(error));
        }
    }
}

/// The error with which the sample ends, if the model is not to be called again.
fn reason_to_give_up(
    task: &Task,
    rules: &LoopRules,
    transcript: &Transcript,
) -> Option<AttemptError> {
    let last_error =
        transcript.entries.last()?.rejection().map(|rejection| rejection.error.clone());
    // Even a fresh start has led back to the same program.
    let is_hopeless =
        transcript.rejections().rev().take_while(|rejection| rejection.is_repeat).count() >= 2;
    // Another program could repeat a write that has left.
    let has_written = task.attached.effects().has_begun;
    if is_hopeless || has_written || last_error == Some(AttemptError::Refused) {
        return last_error;
    }
    let looks = if rules.offers(ActionKind::Look) { transcript.outputs_count() } else { 0 };
    if transcript.next_call() <= rules.max_calls + looks {
        return None;
    }
    if !rules.offers(ActionKind::Step) {
        return Some(last_error.unwrap_or(AttemptError::NoProgram));
    }
    let steps =
        if rules.max_calls == 1 { "one step".into() } else { format!("{} steps", rules.max_calls) };
    Some(AttemptError::NoValue(format!(
        "the agent has taken its {steps}; the max_steps setting allows more"
    )))
}
