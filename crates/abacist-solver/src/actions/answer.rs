//! The model writes one program, whose value is the answer.

use super::{
    decline,
    guards::{earlier_rejection, unfaithful_repair},
};
use crate::{
    approach::Approach,
    ask_back,
    extract::{Extraction, extract},
    fixes::try_with_fixes,
    sample::{Computed, Effect, Sample, SampleEnd, record_language},
    transcript::Transcript,
    trial::Trial,
};
use abacist_types::{Abstention, Outcome, Program, Result, Step};

pub(super) fn read(reply: &str, approach: &Approach) -> Option<Extraction> {
    extract(reply, approach.language, &approach.other_languages)
}

pub(super) async fn perform(
    found: Extraction,
    sample: &mut Sample<'_, '_>,
    transcript: &Transcript,
) -> Result<Effect> {
    let Sample { task, approach, .. } = *sample;
    let Extraction { language, source, rule } = found;
    let reason =
        if language == approach.language { &approach.reason } else { "the model chose it" };
    record_language(sample.recorder, language, reason).await?;
    let program = Program::new(language, source);
    sample.recorder.add(Step::Extracted { program: program.clone(), rule }).await?;
    if task.question.dry_run {
        return Ok(Effect::End(SampleEnd::Final { outcome: Outcome::Drafted, program: None }));
    }
    if let Some(rejection) = earlier_rejection(&program, transcript) {
        return Ok(Effect::Observe(rejection.into()));
    }
    if let Some(error) = unfaithful_repair(&program, task, transcript) {
        return Ok(Effect::Observe(error.into()));
    }
    if let Some(reason) = ask_back::before_running(task, &program) {
        return Ok(decline::perform(reason, sample));
    }
    let (program, trial) = try_with_fixes(task, sample.recorder, &program).await?;
    Ok(match trial {
        Trial::Accepted { outcome: Outcome::Answered(value), .. }
            if ask_back::needs_no_computing(task, &program, &value) =>
        {
            decline::perform(Abstention::NoComputation, sample)
        }
        Trial::Accepted { outcome: Outcome::Answered(value), warning, execution } => {
            Effect::End(SampleEnd::Computed(Box::new(Computed {
                value,
                whole_program: program.clone(),
                program,
                observed: transcript.outputs(),
                stderr: execution.stderr,
                run_warnings: execution.warnings,
                warning,
                was_repaired: transcript.rejections().next().is_some(),
            })))
        }
        Trial::Accepted { outcome, .. } => {
            Effect::End(SampleEnd::Final { outcome, program: Some(program) })
        }
        Trial::Rejected(rejection) => Effect::Observe(rejection.into()),
    })
}
