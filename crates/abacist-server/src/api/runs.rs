//! The routes that list, show, replay and apply runs, and download what they made.

use super::{Answered, Executed};
use crate::{
    access::Scope,
    api_error::{ApiError, JsonResult},
    call::{Client, find_run},
    extract::{InPath, InQuery},
    options::{RenderOptions, authorize_rerun},
};
use abacist_engine::{
    Replay, RunSummary, apply_writes, awaiting_apply, one_of, replay, to_apply, write_status,
};
use abacist_store::RunFilter;
use abacist_types::{Step, Timing, TypedValue, Usage, WriteStatus};
use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const MAX_PAGE_SIZE: u32 = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct RunsQuery {
    /// By default, 50.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
    /// The `next` of the page before.
    before: Option<String>,
    /// Words that must all be in the id, the question, the program or the value, in any case.
    q: Option<String>,
    /// `ask`, `exec` or `flow`.
    command: Option<String>,
    /// `answered`, `ok`, `abstained`, `failed`, `interrupted` or `unfinished`.
    status: Option<String>,
    /// `right`, `wrong` or `none`.
    rating: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Runs {
    runs: Vec<RunSummary>,
    /// The `before` of the next page, if there is one.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct RunRecord {
    id: String,
    started_at: jiff::Timestamp,
    status: &'static str,
    result: Option<TypedValue>,
    usage: Usage,
    timing: Option<Timing>,
    /// Whether it was rated right, or null if it has no rating.
    is_right: Option<bool>,
    /// If it was referred to a person: `waiting`, `accepted`, `edited` or `rejected`.
    review: Option<&'static str>,
    /// Whether it has writes that can still be applied.
    awaits_apply: bool,
    /// What has become of its writes by now, if it has any.
    writes: Option<WriteStatus>,
    summary: Answered,
    steps: Vec<Step>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Applied {
    /// What came of each program that had writes.
    runs: Vec<Executed>,
}

/// This token's runs, newest first.
#[utoipa::path(get, path = "/v1/runs", tag = "runs", params(RunsQuery), responses((status = 200, body = Runs)))]
pub(crate) async fn list_runs(
    client: Client,
    InQuery(search): InQuery<RunsQuery>,
) -> JsonResult<Runs> {
    let engine = client.view(&[Scope::Runs])?;
    let limit = search.limit.unwrap_or(50);
    if !(1..=MAX_PAGE_SIZE).contains(&limit) {
        return Err(ApiError::usage(format!("limit must be 1 to {MAX_PAGE_SIZE}")));
    }
    let [before, text, command, status, rating] =
        [&search.before, &search.q, &search.command, &search.status, &search.rating]
            .map(|given| given.as_deref().filter(|text| !text.is_empty()));
    let rating = rating.map(one_of).transpose();
    let rating = rating.map_err(|takes| ApiError::usage(format!("rating must be {takes}")))?;
    let filter = RunFilter { prefix: "", before, text, command, status, rating, limit: limit + 1 };
    let mut runs = engine.cx.store.search(filter).await?;
    let has_more = runs.len() > limit as usize;
    runs.truncate(limit as usize);
    let paths = client.paths();
    for flow in runs.iter_mut().filter(|run| run.command == "flow") {
        paths.hide_place(&mut flow.subject);
    }
    let next = if has_more { runs.last().map(|run| run.id.clone()) } else { None };
    Ok(Json(Runs { next, runs }))
}

/// Every step of one run. `last` is the newest.
#[utoipa::path(get, path = "/v1/runs/{id}", tag = "runs", params(("id" = String, Path, example = "last")), responses((status = 200, body = RunRecord)))]
pub(crate) async fn show_run(client: Client, InPath(id): InPath<String>) -> JsonResult<RunRecord> {
    let engine = client.view(&[Scope::Runs])?;
    let mut run = find_run(&engine, &id).await?;
    let awaits_apply = !awaiting_apply(&engine.cx, &run).await?.is_empty();
    let writes = write_status(&engine.cx, &run, None).await?;
    let listed = engine.cx.store.list(&run.id, 1).await?.pop().unwrap_or_default();
    client.paths().hide_in_run(&mut run);
    let (outcome, timing) = run.outcome().unzip();
    Ok(Json(RunRecord {
        status: outcome.map_or("unfinished", |outcome| outcome.status()),
        result: outcome.and_then(|outcome| outcome.value()).cloned(),
        usage: run.usage(),
        is_right: listed.is_right,
        review: listed.review,
        awaits_apply,
        writes,
        summary: Answered::recorded(&run),
        timing,
        id: run.id,
        started_at: run.started_at,
        steps: run.steps,
    }))
}

/// Run its program again with no model, and say whether the value is the same.
#[utoipa::path(post, path = "/v1/runs/{id}/replay", tag = "runs", params(("id" = String, Path, example = "last")), responses((status = 200, body = Replay)))]
pub(crate) async fn replay_run(client: Client, InPath(id): InPath<String>) -> JsonResult<Replay> {
    client.token.needs(&[Scope::Runs])?;
    let work = client.call(&[Scope::Exec]).await?.work(|call| async move {
        let mut run = find_run(&call.engine, &id).await?;
        let database = authorize_rerun(&call, &mut run, false).await?;
        let mut replay = replay(&call.engine.cx, &run, database.as_deref()).await?;
        call.paths.hide_in_execution(&mut replay.recorded);
        call.paths.hide_in_execution(&mut replay.replayed);
        replay.replayed.warnings.extend(call.take_warnings());
        Ok(replay)
    });
    work.await.map(Json)
}

/// Make the writes that its program staged, at most once.
#[utoipa::path(post, path = "/v1/runs/{id}/apply", tag = "runs", params(("id" = String, Path)), responses((status = 200, body = Applied)))]
pub(crate) async fn apply_run(client: Client, InPath(id): InPath<String>) -> JsonResult<Applied> {
    let work = client.call(crate::call::WORK_SCOPES).await?.work(|call| async move {
        let mut runs = Vec::new();
        let run = find_run(&call.engine, &id).await?;
        for mut staged in to_apply(&call.engine.cx, run).await? {
            let database = authorize_rerun(&call, &mut staged, true).await?;
            let applied = apply_writes(&call.engine.cx, &staged, database.as_deref()).await?;
            runs.push(Executed::of(&call, &applied, &RenderOptions::default())?);
        }
        Ok(Applied { runs })
    });
    work.await.map(Json)
}
