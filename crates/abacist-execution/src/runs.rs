//! Loads recorded runs from the store.

use crate::context::RunContext;
use abacist_store::RunSummary;
use abacist_types::{Artifact, ErrorKind, Result, Run};

/// The run whose id is, or starts with, `name`. `last` is the newest.
pub async fn load_run(cx: &RunContext, name: &str) -> Result<Run> {
    let (prefix, limit) = if name == "last" { ("", 1) } else { (name, 2) };
    let problem = match &cx.store.list(prefix, limit).await?[..] {
        [only] => return load_steps(cx, only).await,
        [] if name == "last" => "there are no runs yet".into(),
        [] => format!("there is no run {name:?}"),
        _ => format!("more than one run starts with {name:?}"),
    };
    Err(ErrorKind::Usage.error(problem).or_hint("`abacist runs list` shows the ids"))
}

/// The run whose whole id is `id`, if there is one.
pub async fn find_run(cx: &RunContext, id: &str) -> Result<Option<Run>> {
    match cx.store.list(id, 1).await?.iter().find(|run| run.id == id) {
        Some(summary) => load_steps(cx, summary).await.map(Some),
        None => Ok(None),
    }
}

/// The run of the flow or plan that `step` belongs to, if that is the flow's latest run.
pub async fn flow_of(cx: &RunContext, step: &Run) -> Result<Option<Run>> {
    for last in cx.store.flow_runs().await? {
        let flow = load_run(cx, &last.run).await?;
        if flow.children().any(|(_, id)| id == step.id) {
            return Ok(Some(flow));
        }
    }
    Ok(None)
}

/// Loads a run as [`load_run`] does, except that `last` means the whole flow if the newest run is
/// one of its steps.
pub async fn run_or_its_flow(cx: &RunContext, name: &str) -> Result<Run> {
    let run = load_run(cx, name).await?;
    if name != "last" {
        return Ok(run);
    }
    Ok(flow_of(cx, &run).await?.unwrap_or(run))
}

async fn load_steps(
    cx: &RunContext,
    RunSummary { id, started_at, .. }: &RunSummary,
) -> Result<Run> {
    Ok(Run { id: id.clone(), started_at: *started_at, steps: cx.store.steps(id).await? })
}

/// The files that a run's last program made, with their content.
pub async fn load_artifacts(cx: &RunContext, run: &Run) -> Result<Vec<Artifact>> {
    let mut whole = Vec::new();
    for kept in run.last_execution().iter().flat_map(|(_, execution)| &execution.artifacts) {
        let content = cx.store.blob(&kept.sha256).await?;
        whole.push(Artifact::new(kept.name.clone(), kept.media_type.clone(), content));
    }
    Ok(whole)
}

/// Loads a run in its final state. An unfinished run is first marked as abandoned, so that the
/// process which began it can add no more steps.
pub async fn settled_run(cx: &RunContext, id: &str) -> Result<Option<Run>> {
    match find_run(cx, id).await? {
        Some(finished) if finished.outcome().is_some() => Ok(Some(finished)),
        _ => cx.store.abandon_run(id).await.and(find_run(cx, id).await),
    }
}

/// The text of a run's input, such as its `context`, if it had one of this name.
pub async fn recorded_text(cx: &RunContext, run: &Run, name: &str) -> Result<Option<String>> {
    let Some(input) = run.input(name) else { return Ok(None) };
    Ok(Some(String::from_utf8_lossy(&cx.store.blob(&input.sha256).await?).into_owned()))
}
