//! Starts a flow's run: takes its lock, opens its inputs, and finds the stopped run to resume.

use super::{
    file::Flow,
    run::{FlowOptions, FlowRunner},
};
use abacist_execution::{
    attach::attach,
    context::RunContext,
    file_share::Lock,
    recorder::Recorder,
    runs::settled_run,
    session::{delete_session, open_session},
};
use abacist_solver::{
    client::{ModelClient, ReplyCache},
    models::Models,
};
use abacist_types::{Context, ErrorKind::Usage, Job, Result, Run, content_hash};
use futures::future::BoxFuture;
use std::path::Path;

/// Runs the flow in a file, or resumes its stopped run. `models` is `None` for a recipe, which
/// calls none. An `Err` means that no run could be recorded.
pub async fn run_flow(
    cx: &RunContext,
    models: Option<&Models>,
    path: &Path,
    options: &FlowOptions,
) -> Result<Run> {
    let unfilled = Flow::read(path)?;
    let absolute_path = std::path::absolute(path).context(Usage, "cannot read the flow")?;
    let identity = content_hash(absolute_path.as_os_str().as_encoded_bytes());
    let name = options.recipe.clone().unwrap_or(path.display().to_string());
    run_flow_as(cx, models, &unfilled, name, Some(identity), options).await
}

/// Runs a flow that is already parsed. With a `name`, it resumes the stopped run of that name.
pub async fn run_given_flow(
    cx: &RunContext,
    models: &Models,
    flow: &Flow,
    name: Option<&str>,
    options: &FlowOptions,
) -> Result<Run> {
    let identity = name.map(|name| content_hash(format!("named {name}")));
    run_flow_as(cx, Some(models), flow, name.unwrap_or("without a name").into(), identity, options)
        .await
}

/// Runs a flow as one recorded run. `identity` is the key under which its latest run is stored:
/// without one, the flow takes no lock and never resumes.
fn run_flow_as<'a>(
    cx: &'a RunContext,
    models: Option<&'a Models>,
    unfilled: &'a Flow,
    name: String,
    identity: Option<String>,
    options: &'a FlowOptions,
) -> BoxFuture<'a, Result<Run>> {
    Box::pin(async move {
        let flow = &unfilled.with_parameters(&options.parameters, jiff::Zoned::now().date())?;
        if options.recipe.is_some()
            && let Some(step) = flow.steps.iter().find(|step| step.program.is_none())
        {
            return Err(Usage
                .error(format!(
                    "the step {} has no program, and a recipe calls no model",
                    step.name
                ))
                .or_hint("`abacist flow run` does"));
        }
        let mut client = None;
        if let Some(models) = models
            && (options.repairs || flow.has_questions())
        {
            client = Some(ModelClient::new(cx, models, ReplyCache::Off)?);
        }
        let mut options = options.clone();
        let attached = &match flow.saved_inputs() {
            Some(saved) => saved.attach(cx, &flow.as_one_program(), &mut options.inputs).await?,
            None => attach(cx, &options.inputs).await?,
        };
        // The variables of a conversation's finished steps have gone with its session.
        options.is_fresh |= flow.conversation;
        let (options, session) = (
            &options,
            if flow.conversation { Some(open_session(cx, None)?.saving_first()) } else { None },
        );
        let (_lock, stopped) = match &identity {
            Some(identity) => lock_flow(cx, identity, options.is_fresh)
                .await
                .map(|(lock, stopped)| (Some(lock), stopped))?,
            None => (None, None),
        };
        let job = Job::Flow { name, text: unfilled.text()? };
        let mut recorder = Recorder::start(cx, job, &[], cx.config.settings.seed).await?;
        attached.record_inputs(&mut recorder);
        let runner = FlowRunner {
            cx,
            unfilled,
            flow,
            options,
            attached,
            client,
            stopped: stopped.as_ref(),
            session: session.as_ref(),
        };
        let outcome = runner.run(identity.as_deref(), &mut recorder).await;
        if let Some(session) = &session {
            delete_session(cx, session).await?;
        }
        recorder.finish(outcome).await
    })
}

/// Locks the flow against other commands. Also returns the run to resume: its latest, unless that
/// succeeded or `is_fresh` is set.
pub(super) async fn lock_flow(
    cx: &RunContext,
    identity: &str,
    is_fresh: bool,
) -> Result<(Lock, Option<Run>)> {
    let folder = cx.config.folders.owner.join("flows");
    let failing = "cannot lock the flow";
    let lock = match cx.file_share.as_deref() {
        Some(shared_files) => {
            shared_files.try_lock(&folder.join(identity)).await?.map(Lock::InTheCluster)
        }
        None => {
            let file = std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::File::create(folder.join(identity)))
                .context(Usage, failing)
                .map_err(|error| cx.config.folders.explain_if_full(error))?;
            if file.try_lock().is_ok() { Some(Lock::OnThisMachine(file)) } else { None }
        }
    };
    // Without the lock, a run that is still in progress would be mistaken for a stopped one.
    let lock = lock.ok_or_else(|| Usage.error("another command is running this flow"))?;
    let Some(id) = cx.store.flow_run(identity).await? else { return Ok((lock, None)) };
    if is_fresh {
        return Ok((lock, None));
    }
    // A server can lose its lock and keep running, so the earlier run and its steps are settled
    // first.
    let stopped = settled_run(cx, &id).await?.filter(|run| !run.has_succeeded());
    for (_, child) in stopped.iter().flat_map(Run::children) {
        settled_run(cx, child).await?;
    }
    Ok((lock, stopped))
}
