//! Reasons to reject a program without running it.

use crate::{
    task::Task,
    transcript::{Rejection, Transcript},
};
use abacist_execution::diagnose::swapped_term;
use abacist_program::comments::is_same_code;
use abacist_types::{AttemptError, Program, REDACTED, pattern};

/// If `program` has been rejected before, that rejection once more.
pub(super) fn earlier_rejection(program: &Program, transcript: &Transcript) -> Option<Rejection> {
    let (_, rejection) =
        transcript.rejected_programs().find(|(earlier, _)| is_same_code(earlier, program))?;
    Some(Rejection { is_repeat: true, ..rejection.clone() })
}

/// The error for a program that has got past a failure by computing something else than was asked.
pub(super) fn unfaithful_repair(
    program: &Program,
    task: &Task,
    transcript: &Transcript,
) -> Option<AttemptError> {
    let why = copied_mask(program, task, transcript)
        .or_else(|| made_up_table(program, task))
        .or_else(|| changed_term(program, task, transcript))?;
    Some(AttemptError::NoValue(task.cx.redactor.text(&why)))
}

/// The model can copy the mask of a secret from an observation, and would then compute with it.
fn copied_mask(program: &Program, task: &Task, transcript: &Transcript) -> Option<String> {
    let is_the_users = task.variables().users_words().contains(REDACTED);
    if transcript.entries.is_empty() || is_the_users || !program.source.contains(REDACTED) {
        return None;
    }
    Some(format!("the program uses {REDACTED}, which stands for a secret and is not its value"))
}

/// The model can type the table in again from its few sample values, and then compute with that.
fn made_up_table(program: &Program, task: &Task) -> Option<String> {
    let typed_in =
        pattern(r"(?m)^(\w+) *= *(?:pd|pandas)\.DataFrame\(\s*(?:data\b|\{\s*.[^:\n]+: *\[)");
    let is_the_users = |name: &str| task.attached.dataset.tables().any(|table| table.name == name);
    let found = typed_in.captures_iter(&program.source).find(|found| is_the_users(&found[1]))?;
    Some(format!(
        "the program replaces the table {}, which is loaded already, with rows of its own",
        &found[1]
    ))
}

/// The model can replace a term of the question that the data lacks by one that the data has.
fn changed_term(program: &Program, task: &Task, transcript: &Transcript) -> Option<String> {
    // A model that sees no value of the data has none to swap in.
    if task.config.private {
        return None;
    }
    let (attached, question) = (&task.attached, task.variables().question);
    for (failed, _) in transcript.rejected_programs() {
        if let Some(why) = swapped_term(attached, question, &failed.source, program) {
            return Some(why);
        }
    }
    // In the program of a flow's step, every term is the user's.
    let failed = attached.failed_program.as_ref()?;
    swapped_term(attached, &format!("{question} {failed}"), failed, program)
}
