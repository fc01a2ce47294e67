//! Runs a program that is meant as the answer, and accepts or rejects what it gives.

use crate::{task::Task, transcript::Rejection};
use abacist_execution::{
    accept::{RejectedValue, ValueRule},
    commit::commit_writes,
    diagnose::{PRIVATE_HINT, error_for_model, is_empty_result, misspelling},
    recorder::Recorder,
    run::execute,
};
use abacist_types::{
    AttemptError, ExecRequest, Execution, Outcome, Program, Result, Step, shorten,
};

pub(crate) enum Trial {
    /// The program's writes have been made or staged.
    Accepted { outcome: Outcome, warning: Option<String>, execution: Box<Execution> },
    /// The program's changes have been rolled back.
    Rejected(Rejection),
}

/// The request for a program that a model has written as the answer.
pub(crate) fn answer_request(
    task: &Task,
    recorder: &Recorder,
    program: Program,
) -> Result<ExecRequest> {
    // With one seed, samples would agree on a random value.
    let steps = recorder.run().steps.iter();
    let earlier = steps.filter(|step| matches!(step, Step::Executed { .. })).count();
    let seed = recorder.seed.wrapping_add(earlier as u64);
    Ok(ExecRequest {
        policy: task.config.model_policy(),
        answering: true,
        explains: task.question.wanted.explains && task.attached.can_explain(program.language),
        ..task.attached.request(task.cx, program, seed)?
    })
}

pub(crate) async fn try_program(
    task: &Task<'_>,
    recorder: &mut Recorder<'_>,
    program: &Program,
) -> Result<Trial> {
    let Task { cx, attached, question, config, .. } = task;
    let request = answer_request(task, recorder, program.clone())?;
    let asked = task.variables().users_words();
    let rule =
        ValueRule::new(cx, (attached, &request), &asked, question.answer_type, &question.wanted);
    let execution = execute(recorder, attached, request, |_| {}).await?;
    match judge(task, &rule, &execution, program) {
        Ok((outcome, warning)) => {
            commit_writes(cx, attached, recorder).await?;
            Ok(Trial::Accepted { outcome, warning, execution: execution.into() })
        }
        Err(refusal) => {
            let RejectedValue { mut error, private_error } = *refusal;
            attached.roll_back(&program.source).await?;
            let mut told = match private_error {
                Some(private_error) if config.private => private_error,
                _ => error_for_model(&error, program, attached, config.private),
            };
            cx.redactor.mask(&mut told);
            cx.redactor.mask(&mut error);
            Ok(Trial::Rejected(Rejection::told_as(error, told)))
        }
    }
}

/// The outcome of a program that is accepted, and any warning that goes with it.
fn judge(
    task: &Task,
    rule: &ValueRule,
    execution: &Execution,
    program: &Program,
) -> Result<(Outcome, Option<String>), Box<RejectedValue>> {
    let Some(value) = rule.value_of(execution)? else { return Ok((Outcome::Ran(None), None)) };
    match misspelling(&task.attached, program) {
        // A filter that misses one of its terms gives a value that is plausible, and wrong.
        Some(found) if found.is_certain || is_empty_result(&value) => {
            let why = format!(
                "the program gave `{}` with a filter that matches no row: {}",
                shorten(value.text(), 40),
                found.hint
            );
            let private_error = Some(AttemptError::NoValue(PRIVATE_HINT.into()));
            Err(Box::new(RejectedValue { error: AttemptError::NoValue(why), private_error }))
        }
        found => Ok((Outcome::Answered(value), found.map(|found| found.hint))),
    }
}
