//! Adds a finished run to a session afterwards: for `-c`, and once a held write has been applied.

use abacist_data::DataCache;
use abacist_execution::{
    attach::attach,
    attached::Attached,
    context::RunContext,
    context_tables::{CONTEXT_ORIGIN, add_context_tables},
    disk::hash_of_file,
    gateway::Gateway,
    inputs::{FileSpec, Inputs},
    runs::{flow_of, load_run, recorded_text},
    session::{Session, list_sessions, open_session},
    write_status::awaits_apply,
};
use abacist_types::{ErrorKind::Usage, Grants, Job, Language, REDACTED, Result, Run, Step};
use futures::future::BoxFuture;

const MAX_RUNS_SEARCHED: u32 = 100;

/// The session of the last question or turn. A question that is in none becomes the first turn
/// of a new one, whether or not it was answered.
pub fn last_session<'a>(cx: &'a RunContext) -> BoxFuture<'a, Result<Session>> {
    Box::pin(async move {
        let sessions = list_sessions(cx).await?;
        let last = sessions.first();
        let runs = cx.store.for_owner(&cx.owner).list("", MAX_RUNS_SEARCHED).await?.into_iter();
        let newer = runs.take_while(|run| last.is_none_or(|last| run.started_at > last.used_at));
        for summary in newer.filter(|run| run.command == "ask" && run.status != "unfinished") {
            let run = load_run(cx, &summary.id).await?;
            if !matches!(run.job(), Some(Job::Ask { is_eval: false, .. })) {
                continue;
            }
            match run.session() {
                None => {
                    // The user asked for the whole plan, and not for its last step.
                    let plan = flow_of(cx, &run).await?.filter(|flow| flow.plan().is_some());
                    return adopt_run(cx, &plan.unwrap_or(run), None).await;
                }
                Some(name) if sessions.iter().any(|session| session.name == name) => {
                    return open_session(cx, Some(name));
                }
                // It failed as its session's first turn.
                Some(name) if !run.has_succeeded() && run.missing_facts().is_none() => {
                    return adopt_run(cx, &run, Some(name)).await;
                }
                Some(name) if awaits_apply(cx, &run).await? => return open_session(cx, Some(name)),
                // Its session has been deleted.
                Some(_) => {}
            }
        }
        let none = || {
            Usage
                .error("there is no session to continue")
                .or_hint("ask a question first, or name a new one with --session")
        };
        open_session(cx, Some(&last.ok_or_else(none)?.name))
    })
}

/// Adds `applied`, the run that made the held write of `held`, to that run's session. Without this
/// a follow-up would not know of the write, and could make it again.
pub(crate) async fn add_applied_turn(
    cx: &RunContext,
    mut attached: Attached,
    held: &Run,
    applied: &Run,
) -> Result<()> {
    let Some(name) = held.session() else { return Ok(()) };
    if !applied.has_succeeded() {
        return Ok(());
    }
    let is_private = held.steps.contains(&Step::Private);
    let is_next = match &mut attached.turn {
        Some(turn) => turn.resume(is_private).await?,
        None => false,
    };
    if !is_next {
        attached = Attached::default();
        attached.join(cx, &open_session(cx, Some(name))?, None, is_private).await?;
    }
    if let Some(turn) = &attached.turn
        && let Some(saving) = turn.end(cx, applied, held).await?
    {
        // It reports its own failure.
        let _ = saving.await;
    }
    Ok(())
}

/// Makes a finished run the first turn of a session, and attaches those of its files that are still
/// unchanged.
async fn adopt_run(cx: &RunContext, run: &Run, name: Option<&str>) -> Result<Session> {
    let session = open_session(cx, name)?;
    let mut data = run.data().cloned().unwrap_or_default();
    data.files.retain(|file| file.origin != CONTEXT_ORIGIN);
    let (cache, mut files) = (DataCache::new(&cx.config.folders.cache), Vec::new());
    for file in &data.files {
        if hash_of_file(&cache, &file.origin).await.as_ref() == Some(&file.sha256) {
            let name = if file.file.is_none() { Some(file.name.clone()) } else { None };
            files.push(FileSpec::new(name, file.origin.clone().into()));
        }
    }
    let flags = if files.len() == data.files.len() { data.flags } else { Vec::new() };
    let mut attached = attach(cx, &Inputs { files, flags, ..Inputs::default() }).await?;
    attached
        .dataset
        .sources
        .retain(|source| data.files.iter().any(|file| file.sha256 == source.sha256));
    for file in data
        .files
        .iter()
        .filter(|file| attached.dataset.sources.iter().all(|source| source.sha256 != file.sha256))
    {
        cx.observer.notice(format!(
            "{} is not carried over, since it is not here as it was: give it again with -f",
            file.origin
        ));
    }
    if let Some(database) = &data.database {
        cx.observer.notice(format!(
            "The database {} lasts for one command: give it again with --db",
            database.target
        ));
    }
    let context = recorded_text(cx, run, "context").await?;
    let is_whole = attached.dataset.sources.len() == data.files.len();
    attached.join(cx, &session, context.as_deref(), run.steps.contains(&Step::Private)).await?;
    if let Some(context) = &context {
        add_context_tables(cx, &mut attached.dataset, context)?;
    }
    // Run the program again to rebuild its variables. With no grants, that has no effect outside.
    if let Some((earlier, _)) = run.last_execution()
        && earlier.program.language == Language::Python
        && run.has_succeeded()
        && is_whole
        && earlier.grants == Grants::default()
        && earlier.values.is_empty()
        && !earlier.program.source.contains(REDACTED)
    {
        let mut request =
            attached.request(cx, earlier.program.clone(), earlier.seed.unwrap_or(0))?;
        cx.unless_interrupted(Gateway::new(cx, &attached, None).run(&mut request)).await?;
    }
    match &attached.turn {
        Some(turn) if !run.has_succeeded() => drop(turn.keep(cx, run, run).await?),
        _ => attached.end_turn(cx, run).await?,
    }
    Ok(session)
}
