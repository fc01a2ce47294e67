//! The model runs a program that changes nothing, and sees what it gives, before it answers.

use super::answer;
use crate::{
    approach::Approach,
    sample::{Effect, Sample, SampleEnd, record_language},
    transcript::{Observation, Transcript},
    trial::answer_request,
};
use abacist_execution::{diagnose::error_for_model, run::execute_read_only};
use abacist_runtime::LanguageProfile;
use abacist_types::{AttemptError, ExecRequest, Outcome, Program, Result, Step, shorten};

/// The most characters of a look's output that the model is shown.
const LONGEST_OUTPUT: usize = 2000;

/// The reply's program, if its first line is the comment `LOOK`.
pub(super) fn read(reply: &str, approach: &Approach) -> Option<Program> {
    let found = answer::read(reply, approach)?;
    let first_line = found.source.trim_start().lines().next()?;
    let comment = first_line.strip_prefix(LanguageProfile::of(found.language).comment)?.trim();
    let is_a_look = comment.eq_ignore_ascii_case("look") || comment.starts_with("LOOK");
    // One that is not offered is still no answer.
    if is_a_look && (approach.rules.max_looks > 0 || comment == "LOOK") {
        Some(Program::new(found.language, found.source))
    } else {
        None
    }
}

pub(super) async fn perform(
    program: Program,
    sample: &mut Sample<'_, '_>,
    transcript: &Transcript,
) -> Result<Effect> {
    let Sample { task, approach, .. } = *sample;
    let left = approach.rules.max_looks.saturating_sub(transcript.outputs_count());
    if left == 0 {
        let why = "no look at the data is left, so write the program that gives the answer";
        return Ok(Effect::Observe(AttemptError::NoValue(why.into()).into()));
    }
    let reason =
        if program.language == approach.language { &approach.reason } else { "the model chose it" };
    record_language(sample.recorder, program.language, reason).await?;
    sample.recorder.note(Step::Looked);
    sample
        .recorder
        .add(Step::Extracted { program: program.clone(), rule: "a look at the data".into() })
        .await?;
    if task.question.dry_run {
        return Ok(Effect::End(SampleEnd::Final { outcome: Outcome::Drafted, program: None }));
    }
    let request = answer_request(task, sample.recorder, program.clone())?;
    let request = ExecRequest { answering: false, explains: false, ..request };
    let execution = execute_read_only(sample.recorder, &task.attached, request).await?;

    let mut parts = vec![execution.stdout.trim().to_owned()];
    if !execution.was_printed() {
        parts.extend(execution.result.iter().map(|value| value.text().to_owned()));
    }
    // Secrets are masked first, since one that is cut in two would not be known.
    let mut output = shorten(task.cx.redactor.text(&parts.join("\n")).trim(), LONGEST_OUTPUT);
    if let Some(failure) = execution.error {
        let told = error_for_model(&AttemptError::Failed(failure), &program, &task.attached, false);
        output += &format!("\nIt failed: {told}");
    } else if output.is_empty() {
        output = "(nothing)".into();
    }
    if left == 1 {
        output += "\n(That was the last look.)";
    }
    Ok(Effect::Observe(Observation::Output(output.trim().into())))
}
