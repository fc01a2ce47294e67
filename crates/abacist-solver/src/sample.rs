//! One sample: one whole run of the loop, from the question to a value or to giving up.

use crate::{
    agent::AgentSession,
    approach::Approach,
    briefing::Briefing,
    client::ModelClient,
    prompt::PromptBuilder,
    rules::ActionKind,
    task::Task,
    transcript::{Observation, Transcript},
    trial::answer_request,
};
use abacist_execution::recorder::Recorder;
use abacist_types::{
    Abstention, AttemptError, Language, Message, Outcome, Program, Prompt, Result, Step, Value,
};

/// All that the loop and its actions work with.
pub(crate) struct Sample<'a, 'cx> {
    pub task: &'a Task<'cx>,
    pub briefing: &'a Briefing,
    pub approach: &'a Approach,
    pub client: &'a ModelClient<'cx>,
    pub recorder: &'a mut Recorder<'cx>,
    pub sent: &'a mut SentPrompts,
    /// What a check has found wrong with an earlier sample, if this one is to avoid it.
    pub earlier_fault: Option<String>,
    /// Whether it ends at its first failure, since the question has an answer already.
    pub skips_repairs: bool,
    /// Set under `--agent`, whose programs run as the turns of a session.
    pub agent: Option<&'a mut AgentSession>,
}

/// What an action leads to.
#[expect(clippy::large_enum_variant, reason = "one is made for each call of a model")]
pub(crate) enum Effect {
    /// The model is told this, and replies again.
    Observe(Observation),
    End(SampleEnd),
}

pub(crate) enum SampleEnd {
    /// A program computed a value, which goes to the checks and the vote.
    Computed(Box<Computed>),
    /// The model stated a number in words. That can back a program's value, and cannot be the answer.
    Stated(Value),
    Planned(Vec<PlannedStep>),
    Declined(Abstention),
    Failed(AttemptError),
    /// There is nothing to vote on: a draft, or a program whose result is its files or its writes.
    Final {
        outcome: Outcome,
        program: Option<Program>,
    },
}

pub(crate) struct Computed {
    pub value: Value,
    /// The program that gave the value.
    pub program: Program,
    /// All the code that led to the value, which for an agent has its earlier steps too.
    pub whole_program: Program,
    /// What the model was shown of those steps.
    pub observed: String,
    pub stderr: String,
    pub run_warnings: Vec<String>,
    /// What the user is told if this value wins.
    pub warning: Option<String>,
    pub was_repaired: bool,
}

/// One line of a plan.
#[derive(Debug)]
pub struct PlannedStep {
    pub name: String,
    pub language: Language,
    /// The names of the earlier steps whose results it gets.
    pub needs: Vec<String>,
    pub question: String,
}

/// The messages of each call that one model has had for one question.
#[derive(Default)]
pub(crate) struct SentPrompts(Vec<Vec<Message>>);

impl Sample<'_, '_> {
    /// The next prompt, and how often its messages have been sent before.
    pub async fn next_prompt(&mut self, transcript: &Transcript) -> Result<(Prompt, usize)> {
        let Self { task, briefing, approach, client, .. } = *self;
        let language = self.recorder.language();
        let builder = PromptBuilder {
            task,
            briefing,
            approach,
            client,
            run_seed: self.recorder.seed,
            language,
            earlier_fault: self.earlier_fault.as_deref(),
        };
        let mut prompt = builder.build(transcript).await?;
        let repeats = self.sent.0.iter().filter(|sent| **sent == prompt.messages).count();
        self.sent.0.push(prompt.messages.clone());
        // A greedy reply to the same prompt would be the same reply, and no second opinion.
        if repeats > 0 {
            prompt.temperature = client.profile().await?.resample_temperature;
            let seed = prompt.seed.unwrap_or(self.recorder.seed);
            prompt.seed = Some(seed.wrapping_add(1000 * repeats as u64));
        }
        Ok((prompt, repeats))
    }

    /// Starts a sandbox for the answer, so that it warms while the model writes.
    pub async fn warm(&self) -> Result<()> {
        let (task, language) = (self.task, self.approach.language);
        if task.question.dry_run || !self.approach.rules.offers(ActionKind::Answer) {
            return Ok(());
        }
        let request = answer_request(task, self.recorder, Program::new(language, ""))?;
        match &task.attached.turn {
            Some(turn) if language == Language::Python && request.grants.mounts.is_empty() => {
                turn.warm(request)
            }
            _ => task.cx.executor.prepare(&request).await?,
        }
        Ok(())
    }
}

/// Records the language of the programs from here on, if it has changed.
pub(crate) async fn record_language(
    recorder: &mut Recorder<'_>,
    language: Language,
    reason: &str,
) -> Result<()> {
    if recorder.language() == Some(language) {
        return Ok(());
    }
    recorder.add(Step::Chose { language, reason: reason.into() }).await
}
