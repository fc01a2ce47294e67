//! A conversation as a recipe: a flow with one step for each turn. The steps run as the turns of a new
//! session, so that each has the variables of those before it.

use super::{
    file::{FORMAT, Flow, FlowStep, MAX_STEPS},
    save::fill_step,
};
use abacist_execution::{context::RunContext, runs::load_run, session::TurnRecord};
use abacist_replay::expected::{ExpectedFile, used_columns};
use abacist_types::{ErrorKind::Usage, Result, pattern};
use std::collections::HashMap;

/// Returns the flow of these turns, and warnings for the user.
pub(crate) async fn conversation_as_flow(
    cx: &RunContext,
    turns: &[TurnRecord],
    title: String,
) -> Result<(Flow, Vec<String>)> {
    let mut flow = Flow { format: FORMAT, question: title, conversation: true, ..Flow::default() };
    let (mut notes, mut runs, mut new_names) = (Vec::new(), Vec::new(), HashMap::new());
    for (turn, number) in turns.iter().zip(1..).filter(|(turn, _)| turn.program.is_some()) {
        let run = load_run(cx, &turn.run).await?;
        let mut step = FlowStep {
            name: format!("result_{}", flow.steps.len() + 1),
            needs: Vec::from_iter(flow.steps.last().map(|before| before.name.clone())),
            question: turn.question.clone(),
            answer_type: run.expected_type().0,
            database: Some(run.data().is_some_and(|data| data.database.is_some())),
            ..FlowStep::default()
        };
        notes.extend(fill_step(cx, &mut step, &run, &mut flow.parameters).await?);
        // A turn that got no answer is left out, and the later results move up.
        if let Some(source) = &mut step.program {
            let results = pattern(r"\bresult_\d+\b");
            let places: Vec<_> = results.find_iter(source).map(|found| found.range()).collect();
            for place in places.into_iter().rev() {
                if let Some(name) = new_names.get(&source[place.clone()]) {
                    source.replace_range(place, String::as_str(name));
                }
            }
        }
        new_names.insert(format!("result_{number}"), step.name.clone());
        flow.steps.push(step);
        runs.push(run);
    }
    if flow.steps.is_empty() {
        return Err(Usage.error("the conversation has no answer, so it has no program to keep"));
    } else if flow.steps.len() > MAX_STEPS {
        return Err(Usage.error(format!("a recipe takes up to {MAX_STEPS} turns")));
    }

    let program = flow.as_one_program();
    let all_data = || runs.iter().filter_map(|run| run.data());
    // A session keeps its files, so the last turn has them all.
    if let Some(data) = all_data().next_back() {
        let citations: Vec<_> = runs.iter().flat_map(|run| run.citations()).cloned().collect();
        flow.inputs = ExpectedFile::all_of(data, &program, &citations);
    }
    for flag in all_data().flat_map(|data| &data.flags) {
        if !flow.flags.contains(flag) {
            flow.flags.push(flag.clone());
        }
    }
    let database = all_data().filter_map(|data| data.database.as_ref()).next_back();
    flow.database = database.map(|own| used_columns(&own.tables, &program, false));
    if flow.database.is_none() {
        flow.steps.iter_mut().for_each(|step| step.database = None);
    }
    Ok((flow, notes))
}
