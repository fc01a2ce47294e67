//! The settings of the loop. With a template, they make it a plain `ask`, `--agent` or `--plan`.

use abacist_config::RunConfig;
/// A kind of action that a reply can be read as. `actions/` has a file for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ActionKind {
    /// The model says that it has nothing to compute, or lacks a fact.
    Decline,
    /// A working in words, whose equations become a program.
    Working,
    /// A program that changes nothing, and whose output the model sees before it answers.
    Look,
    /// A program whose value is the answer.
    Answer,
    /// An agent's call of one tool.
    ToolCall,
    /// An agent's program, which needs an `AgentSession` to run in. It is the answer if it sets `answer`, and else the model sees what it gives.
    Step,
    /// The steps of a flow.
    Plan,
}

/// How much of the transcript the model is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum History {
    /// Each reply replaces the one before, so of those that were rejected the model sees only
    /// the last, and what was wrong with it.
    LastAttempt,
    /// Each reply builds on those before, so the model sees as many as fit.
    Whole,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoopRules {
    /// The actions on offer. A reply is the first of these that it can be read as.
    pub actions: &'static [ActionKind],
    /// The most calls of the model for one sample, not counting looks.
    pub max_calls: u32,
    pub max_looks: u32,
    pub history: History,
    /// The most characters of a reply that the model is shown again.
    pub longest_reply_shown: usize,
}

impl LoopRules {
    /// A plain `ask`: one program, and its repairs.
    pub fn one_program(config: &RunConfig) -> Self {
        Self {
            actions: &[ActionKind::Decline, ActionKind::Look, ActionKind::Answer],
            max_looks: 0,
            max_calls: config.max_attempts(),
            history: History::LastAttempt,
            longest_reply_shown: 1000,
        }
    }

    /// The `working` approach. Its program is ours, so the model has nothing to repair.
    pub fn working(config: &RunConfig) -> Self {
        Self {
            actions: &[ActionKind::Decline, ActionKind::Working, ActionKind::Answer],
            max_calls: 1,
            ..Self::one_program(config)
        }
    }

    pub fn agent(config: &RunConfig) -> Self {
        Self {
            actions: &[ActionKind::Decline, ActionKind::ToolCall, ActionKind::Step],
            max_calls: config.max_steps,
            max_looks: 0,
            history: History::Whole,
            longest_reply_shown: 3000,
        }
    }

    pub fn plan(config: &RunConfig) -> Self {
        Self {
            actions: &[ActionKind::Plan],
            longest_reply_shown: 1500,
            ..Self::one_program(config)
        }
    }

    pub fn offers(&self, kind: ActionKind) -> bool {
        self.actions.contains(&kind)
    }
}
