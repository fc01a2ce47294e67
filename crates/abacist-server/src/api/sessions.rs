//! The routes that list, show, name, fork, undo and delete sessions.

use super::{Answered, downloads::report_download};
use crate::{
    api_error::{ApiError, ApiResult, JsonResult},
    call::{Client, WORK_SCOPES},
    extract::{Body, InPath, InQuery},
};
use abacist_engine::{
    Conversation, Engine, Session, Source, find_run, recorded_target, session_report, title_of,
};
use abacist_types::{Job, Run};
use axum::{Json, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct SessionsQuery {
    /// Words that must all be in its name, its title or its questions, in any case.
    q: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct ForkQuery {
    /// The fork's name. By default, a new one is made up.
    to: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Title {
    /// One line, of up to 200 characters. If it is empty, the first question serves.
    title: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct SessionTurns {
    title: String,
    turns: Vec<SessionTurn>,
    /// The files that it holds, as they were read.
    files: Vec<Source>,
    /// Whether it keeps its data's values from the model, which then holds for every later turn.
    is_private: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct SessionTurn {
    /// Its question, or else the start of its program.
    subject: String,
    /// Whether a model was asked, and no program was given.
    was_asked: bool,
    /// The database that it had: the name under which that is offered, or an upload's path.
    database: Option<String>,
    /// What its program printed.
    stdout: String,
    /// Null if its run has been pruned.
    answer: Option<Answered>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Sessions {
    sessions: Vec<Conversation>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct NewSession {
    /// For the `session` of a request. The first turn that ends well makes the session.
    session: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct SessionState {
    name: String,
    turns: Vec<String>,
    /// Its tables, variables and files.
    holds: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Undone {
    /// The question or the program of the turn, if there was one.
    undone: Option<String>,
}

pub(super) async fn find(client: &Client, name: &str) -> ApiResult<(Engine, Session)> {
    let engine = client.view(WORK_SCOPES)?;
    // A session whose turns are all undone has no last one, and is found only in the longer list.
    if engine.cx.store.last_turn(name).await?.is_none()
        && abacist_engine::list_sessions(&engine.cx).await?.iter().all(|own| own.name != name)
    {
        return Err(ApiError::no_such("session", name));
    }
    let session = client.app.sessions.visit(&engine, name)?;
    Ok((engine, session))
}

/// Get a name that no session has. Any name of your own will do as well.
#[utoipa::path(post, path = "/v1/sessions", tag = "sessions", responses((status = 200, body = NewSession)))]
pub(crate) async fn name_a_session(client: Client) -> JsonResult<NewSession> {
    client.token.needs(WORK_SCOPES)?;
    Ok(Json(NewSession { session: format!("s{}", abacist_engine::new_id()?) }))
}

/// The one that was used last comes first.
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions", params(SessionsQuery), responses((status = 200, body = Sessions)))]
pub(crate) async fn list_sessions(
    client: Client,
    InQuery(SessionsQuery { q }): InQuery<SessionsQuery>,
) -> JsonResult<Sessions> {
    let engine = client.view(WORK_SCOPES)?;
    let sessions = abacist_engine::list_conversations(&engine.cx, &q.unwrap_or_default()).await?;
    Ok(Json(Sessions { sessions }))
}

/// A session's turns, and what it holds.
#[utoipa::path(get, path = "/v1/sessions/{name}", tag = "sessions", params(("name" = String, Path)), responses((status = 200, body = SessionState)))]
pub(crate) async fn show_session(
    client: Client,
    InPath(name): InPath<String>,
) -> JsonResult<SessionState> {
    let (turns, holds) = find(&client, &name).await?.1.describe().await?;
    Ok(Json(SessionState { name, turns, holds }))
}

/// All that it takes to show a session again: each turn's answer, and its files.
#[utoipa::path(get, path = "/v1/sessions/{name}/turns", tag = "sessions", params(("name" = String, Path)), responses((status = 200, body = SessionTurns)))]
pub(crate) async fn list_turns(
    client: Client,
    InPath(name): InPath<String>,
) -> JsonResult<SessionTurns> {
    let ((engine, session), paths) = (find(&client, &name).await?, client.paths());
    let (history, mut turns) = (session.history().await?, Vec::new());
    // The server's own token is shown paths, but asks by name as any other does.
    let name_of = |target: &String| {
        let mut offered = client.app.settings().databases.iter();
        let found = offered.find(|(_, own)| recorded_target(own) == *target);
        found.map_or(target, |(name, _)| name).clone()
    };
    for turn in &history {
        let mut run = find_run(&engine.cx, &turn.run).await?;
        run.iter_mut().for_each(|run| paths.hide_in_run(run));
        let run = run.as_ref();
        turns.push(SessionTurn {
            subject: turn.question.clone().unwrap_or_else(|| turn.subject()),
            was_asked: matches!(run.and_then(Run::job), Some(Job::Ask { .. })),
            database: run.and_then(|run| Some(name_of(&run.data()?.database.as_ref()?.target))),
            stdout: run
                .and_then(Run::last_execution)
                .map(|(_, own)| own.stdout.clone())
                .unwrap_or_default(),
            answer: run.map(Answered::recorded),
        });
    }
    let (mut files, is_private) = session.files().await?;
    files.iter_mut().for_each(|file| paths.hide_place(&mut file.origin));
    let title = title_of(&engine.cx, &session, &history).await?;
    Ok(Json(SessionTurns { title, turns, files, is_private }))
}

/// Give it a title, by which it is listed, and which its report has.
#[utoipa::path(put, path = "/v1/sessions/{name}/title", tag = "sessions", params(("name" = String, Path)),
    request_body = Title, responses((status = 204)))]
pub(crate) async fn set_title(
    client: Client,
    InPath(name): InPath<String>,
    Body(Title { title }): Body<Title>,
) -> ApiResult<StatusCode> {
    let (engine, session) = find(&client, &name).await?;
    abacist_engine::set_title(&engine.cx, &session, &title).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Its turns as one HTML file that can be sent.
#[utoipa::path(get, path = "/v1/sessions/{name}/report", tag = "sessions", params(("name" = String, Path)),
    responses((status = 200, content_type = "text/html")))]
pub(crate) async fn download_session_report(
    client: Client,
    InPath(name): InPath<String>,
) -> ApiResult<Response> {
    let (engine, session) = find(&client, &name).await?;
    Ok(report_download(session_report(&engine.cx, &session).await?))
}

/// Make a session that starts from this one's state. Neither sees the other's later changes.
#[utoipa::path(post, path = "/v1/sessions/{name}/fork", tag = "sessions", params(("name" = String, Path), ForkQuery),
    responses((status = 201, body = NewSession)))]
pub(crate) async fn fork_session(
    client: Client,
    InPath(name): InPath<String>,
    InQuery(ForkQuery { to }): InQuery<ForkQuery>,
) -> ApiResult<(StatusCode, Json<NewSession>)> {
    find(&client, &name).await?;
    let fork_name = to.map_or_else(|| abacist_engine::new_id().map(|id| format!("s{id}")), Ok)?;
    let call = client.call(WORK_SCOPES).await?;
    let session = call.session(&name)?;
    call.work(|call| async move {
        let sessions = &call.client.app.sessions;
        let fork = sessions.visit(&call.engine, &fork_name)?;
        abacist_engine::fork_session(&call.engine.cx, &session, &fork).await?;
        sessions.keep_alive(&call.engine, fork);
        Ok((StatusCode::CREATED, Json(NewSession { session: fork_name })))
    })
    .await
}

/// Take the last turn back. Its writes to the outside stay.
#[utoipa::path(post, path = "/v1/sessions/{name}/undo", tag = "sessions", params(("name" = String, Path)), responses((status = 200, body = Undone)))]
pub(crate) async fn undo_turn(client: Client, InPath(name): InPath<String>) -> JsonResult<Undone> {
    Ok(Json(Undone { undone: find(&client, &name).await?.1.undo().await? }))
}

/// Remove its turns and all that it holds. Its runs stay on the record.
#[utoipa::path(delete, path = "/v1/sessions/{name}", tag = "sessions", params(("name" = String, Path)), responses((status = 204)))]
pub(crate) async fn delete_session(
    client: Client,
    InPath(name): InPath<String>,
) -> ApiResult<StatusCode> {
    let (engine, session) = find(&client, &name).await?;
    client.app.sessions.delete(&engine, &session).await?;
    Ok(StatusCode::NO_CONTENT)
}
