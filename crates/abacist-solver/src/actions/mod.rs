//! What a reply can ask for, and how each such action is carried out.
//!
//! To add an action:
//! 1. Add a file here, with a `read` that recognises it in a reply. If it does more than end the
//!    sample, give it a `perform` too, which must run nothing under `dry_run`.
//! 2. Add its `ActionKind` in `rules.rs`, and list that in the rules of each mode that offers it. The
//!    order counts: `Answer` and `Step` take any program. Each action uses one of `max_calls`.
//! 3. Add its [`Action`], and its arms in [`Action::program`], [`read_action`] and [`perform`].
//! 4. Tell the model of it in `templates/`: `standard.toml` for a plain ask, `agent.toml` or `plan.toml`.
//!
//! An action that returns an `Observation::Output` stays in each later prompt of its sample. The
//! model sees a look's output through the template's `observation` text, and any other through its
//! `repair` text. `observe.rs` says what an output may hold under `--private`.

mod answer;
mod decline;
mod guards;
mod look;
mod plan;
mod step;
mod tool_call;
mod working;

use crate::{
    approach::Approach,
    extract::Extraction,
    rules::ActionKind,
    sample::{Effect, PlannedStep, Sample, SampleEnd},
    task::Task,
    transcript::Transcript,
};
use abacist_types::{Abstention, AttemptError, Finish, Program, Reply, Result, Value};
use working::WorkingAction;

/// What a reply asks for.
pub(crate) enum Action {
    Decline(Abstention),
    /// A number that a working in words arrives at, with no equation that leads to it.
    State(Value),
    /// Run this program, and show the model what it gives.
    Look(Program),
    /// Run this program, whose value is the answer.
    Answer(Extraction),
    /// Run this program as an agent's next step.
    Step {
        program: Program,
        is_answer: bool,
    },
    Plan(Vec<PlannedStep>),
}

impl Action {
    pub fn program(&self) -> Option<Program> {
        match self {
            Self::Answer(found) => Some(Program::new(found.language, &found.source)),
            Self::Look(program) | Self::Step { program, .. } => Some(program.clone()),
            Self::Decline(_) | Self::State(_) | Self::Plan(_) => None,
        }
    }
}

/// The first action on offer that `reply` can be read as. The error is what the model is told.
pub(crate) fn read_action(
    reply: &Reply,
    task: &Task,
    approach: &Approach,
) -> Result<Action, AttemptError> {
    match reply.finish {
        // A cut program may parse, and a cut plan may read well, and still be only the start of one.
        Finish::Length => return Err(AttemptError::Truncated),
        Finish::Looped => return Err(AttemptError::Looped),
        Finish::Refused => return Err(AttemptError::Refused),
        Finish::Complete => {}
    }
    for kind in approach.rules.actions {
        // `None` means that the reply is not of this kind. An error means that it is, and is faulty.
        let action = match kind {
            ActionKind::Decline => decline::read(reply).map(Action::Decline),
            ActionKind::Working => match working::read(&reply.text, &task.question.text)? {
                Some(WorkingAction::Program(found)) => Some(Action::Answer(found)),
                Some(WorkingAction::Stated(value)) => Some(Action::State(value)),
                None => None,
            },
            ActionKind::Look => look::read(&reply.text, approach).map(Action::Look),
            ActionKind::Answer => answer::read(&reply.text, approach).map(Action::Answer),
            ActionKind::ToolCall => {
                tool_call::read(reply, task)?.map(|program| step_action(program, approach))
            }
            ActionKind::Step => Some(step_action(step::read(&reply.text, approach)?, approach)),
            ActionKind::Plan => {
                Some(Action::Plan(plan::read(&reply.text, &approach.other_languages)?))
            }
        };
        if let Some(action) = action {
            return Ok(action);
        }
    }
    Err(AttemptError::NoProgram)
}

fn step_action(program: Program, approach: &Approach) -> Action {
    Action::Step { is_answer: step::is_answer(&program, approach), program }
}

pub(crate) async fn perform(
    action: Action,
    sample: &mut Sample<'_, '_>,
    transcript: &Transcript,
) -> Result<Effect> {
    match action {
        Action::Decline(reason) => Ok(decline::perform(reason, sample)),
        Action::State(value) => Ok(Effect::End(SampleEnd::Stated(value))),
        Action::Look(program) => look::perform(program, sample, transcript).await,
        Action::Answer(found) => answer::perform(found, sample, transcript).await,
        Action::Step { program, is_answer } => {
            step::perform(program, is_answer, sample, transcript).await
        }
        Action::Plan(steps) => Ok(Effect::End(SampleEnd::Planned(steps))),
    }
}
