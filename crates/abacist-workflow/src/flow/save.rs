//! A finished flow as a recipe: the same steps, each with the program that ran.

use super::file::{Flow, FlowStep};
use crate::saved_program::parameterise;
use abacist_execution::{context::RunContext, runs::load_run};
use abacist_program::parameters::day_of;
use abacist_replay::replay::last_request;
use abacist_types::{ErrorKind::Usage, Job, REDACTED, Result, Run};
use std::collections::BTreeMap;

/// Returns the flow with its programs filled in, and warnings for the user.
/// `None` if `run` was neither a flow nor a plan.
pub(crate) async fn flow_as_recipe(
    cx: &RunContext,
    run: &Run,
) -> Result<Option<(Flow, Vec<String>)>> {
    let text =
        if let Some(Job::Flow { text, .. }) = run.job() { Some(&**text) } else { run.plan() };
    let Some(mut flow) = text.map(|text| Flow::parse(text, "the flow", None)).transpose()? else {
        return Ok(None);
    };
    if !run.has_succeeded() {
        return Err(
            Usage.error(format!("{} did not finish, so it has no programs to keep", run.id))
        );
    }
    let mut notes = Vec::new();
    for step in &mut flow.steps {
        let id = run.children().filter(|(name, _)| *name == step.name).last().map(|(_, id)| id);
        let child = load_run(
            cx,
            id.ok_or_else(|| Usage.error(format!("the step {} never ran", step.name)))?,
        )
        .await?;
        // A program that the user wrote, and that needed no repair, is kept with its parameters.
        if step.program.is_none() || matches!(child.job(), Some(Job::Ask { .. })) {
            notes.extend(fill_step(cx, step, &child, &mut flow.parameters).await?);
        }
        refuse_masked(step)?;
    }
    Ok(Some((flow, notes)))
}

/// Gives `step` the program that `run` ran, and adds its parameters to `parameters`. Returns warnings
/// for the user.
pub(super) async fn fill_step(
    cx: &RunContext,
    step: &mut FlowStep,
    run: &Run,
    parameters: &mut BTreeMap<String, String>,
) -> Result<Vec<String>> {
    let (request, _) = last_request(cx, run).await?;
    if !request.args.is_empty() || !request.stdin.is_empty() {
        return Err(Usage.error(format!(
            "the program of {} took arguments or standard input, which a recipe cannot give it",
            run.id
        )));
    }
    let question = step.question.as_deref().unwrap_or_default();
    let (mut found, notes) = parameterise(&request.program, question, day_of(run.started_at));
    for (name, value) in found.values {
        let own = format!("{}_{name}", step.name);
        for end in ["}}", "."] {
            let (from, to) = (format!("{{{{{name}{end}"), format!("{{{{{own}{end}"));
            found.source = found.source.replace(&from, &to);
        }
        parameters.insert(own, value);
    }
    (step.language, step.policy) = (Some(request.program.language), Some(request.policy));
    step.program = Some(format!("{}\n", found.source.trim_end()));
    refuse_masked(step)?;
    Ok(notes.iter().map(|note| format!("{note} (in the step {})", step.name)).collect())
}

fn refuse_masked(step: &FlowStep) -> Result<()> {
    if step.program.as_ref().is_some_and(|source| source.contains(REDACTED)) {
        return Err(Usage.error(format!(
            "a secret was masked in the program of the step {}, so it would not run as it did",
            step.name
        )));
    }
    Ok(())
}
