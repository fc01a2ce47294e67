//! An agent runs a program. The model sees what it gives, unless that is the answer.

use super::guards::unfaithful_repair;
use crate::{
    approach::Approach,
    extract::{extract, without_thinking},
    observe::{describe_failure, describe_result},
    sample::{Computed, Effect, Sample, SampleEnd},
    transcript::{Observation, Rejection, Transcript},
};
use abacist_program::comments::without_comments;
use abacist_types::{AttemptError, Language, Outcome, Program, Result, Run, Step, Write, pattern};

pub(super) const HOW_TO_ACT: &str =
    "Reply with one line `Action: TOOL {\"name\": value}`, or with one python block.";
const HOW_TO_ANSWER: &str =
    "Do not write the answer out. Compute it in a python block, from the variables.";

/// The reply's program: in Python, or in the language that the answer must be in.
pub(super) fn read(reply: &str, approach: &Approach) -> Result<Program, AttemptError> {
    match extract(without_thinking(reply), approach.language, &approach.other_languages) {
        Some(found) => Ok(Program::new(found.language, found.source)),
        None => Err(AttemptError::NoValue(HOW_TO_ACT.into())),
    }
}

/// Whether the program's value is meant as the answer.
pub(super) fn is_answer(program: &Program, approach: &Approach) -> bool {
    if approach.language != Language::Python {
        return program.language == approach.language;
    }
    // `answer = …`, `answer: int = …`, or `answer` among the names that are unpacked.
    let sets_answer = r"(?m)^\s*(?:answer *:[^=\n]+|(?:\w+ *, *)*answer(?: *, *\w+)* *)=[^=]";
    pattern(sets_answer).is_match(&program.source)
}

/// Whether the program does nothing but set `answer` to a literal.
fn only_states_answer(program: &Program) -> bool {
    let literal = r#"^\s*answer *(?::[^=\n]+)?= *(?:[-\d._]+|"[^"]*"|'[^']*')\s*$"#;
    pattern(literal).is_match(&without_comments(program))
}

pub(super) async fn perform(
    program: Program,
    is_answer: bool,
    sample: &mut Sample<'_, '_>,
    transcript: &Transcript,
) -> Result<Effect> {
    let Sample { task, .. } = *sample;
    if only_states_answer(&program) {
        return Ok(Effect::Observe(AttemptError::NoValue(HOW_TO_ANSWER.into()).into()));
    }
    sample
        .recorder
        .note(Step::Extracted { program: program.clone(), rule: "the agent's action".into() });
    if task.question.dry_run {
        return Ok(Effect::End(SampleEnd::Final { outcome: Outcome::Drafted, program: None }));
    }
    if is_answer && let Some(error) = unfaithful_repair(&program, task, transcript) {
        return Ok(Effect::Observe(error.into()));
    }
    let agent = sample.agent.as_deref_mut().expect("only an agent is offered steps");
    let name = format!("action {}", transcript.next_call());
    let (run, attached) = agent.run_step(task, sample.recorder, &name, &program, is_answer).await?;
    let execution = run.execution()?;

    if let Some((Outcome::Failed(error), _)) = run.outcome() {
        // To let the model try again could repeat what has left.
        if run.write_state().is_some_and(|write| write != Write::NotMade) {
            return Ok(Effect::End(SampleEnd::Final {
                outcome: Outcome::Failed(error.clone()),
                program: None,
            }));
        }
        let feedback = describe_failure(task, &attached, &program, execution, error);
        let rejection = Rejection { error: error.clone(), feedback, trace: None, is_repeat: false };
        return Ok(Effect::Observe(rejection.into()));
    }
    if !is_answer && !run.is_staged() {
        let output = describe_result(task, &attached, &agent.session, &program, execution).await;
        return Ok(Effect::Observe(Observation::Output(output)));
    }
    // A write that waits for `runs apply` ends the agent too.
    sample.recorder.take_result(&run, execution.artifacts.clone(), Vec::new());
    Ok(Effect::End(sample_end(&run, program, is_answer, transcript)?))
}

fn sample_end(
    run: &Run,
    program: Program,
    is_answer: bool,
    transcript: &Transcript,
) -> Result<SampleEnd> {
    let execution = run.execution()?;
    let (Some(value), true) = (execution.result.clone(), is_answer) else {
        return Ok(SampleEnd::Final { outcome: Outcome::Ran(None), program: None });
    };
    let went_well = transcript.entries.iter().filter(|entry| entry.rejection().is_none());
    let mut sources: Vec<_> = went_well
        .filter_map(|entry| entry.program.as_ref())
        .filter(|earlier| earlier.language == program.language)
        .map(|earlier| earlier.source.as_str())
        .collect();
    sources.push(&program.source);
    Ok(SampleEnd::Computed(Box::new(Computed {
        value,
        whole_program: Program::new(program.language, sources.join("\n")),
        observed: transcript.outputs(),
        program,
        stderr: execution.stderr.clone(),
        run_warnings: execution.warnings.clone(),
        warning: None,
        was_repaired: transcript.rejections().next().is_some(),
    })))
}
