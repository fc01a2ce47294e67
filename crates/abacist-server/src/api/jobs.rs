//! The routes that submit, show and cancel jobs. [`crate::jobs`] runs them.

use super::{ask::AskBody, exec::ExecBody};
use crate::{
    api_error::{ApiError, ApiResult, JsonResult},
    call::{Call, Client, WORK_SCOPES},
    extract::{Body, InPath, parse},
    host_paths::HostPaths,
    options::RenderOptions,
    to_json,
};
use abacist_engine::{Question, Script, exec_script, new_id};
use abacist_store::{JobRecord, JobStatus, NewJob};
use abacist_types::{ErrorKind, Language, Result, Run, content_hash};
use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use utoipa::ToSchema;

pub(crate) const KINDS: [&str; 2] = ["exec", "ask"];
const MAX_KEY_BYTES: usize = 255;

/// A job has exactly one of `exec` and `ask`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobBody {
    exec: Option<ExecBody>,
    ask: Option<AskBody>,
    /// An alternative to the `Idempotency-Key` header.
    idempotency_key: Option<String>,
}

/// What a job is to do, once its request has been checked.
pub(crate) enum JobInput {
    Exec(Script),
    Ask(Question),
}

#[derive(Serialize, ToSchema)]
pub(crate) struct JobState {
    id: String,
    status: JobStatus,
    created_at: jiff::Timestamp,
    /// Once it is done: what `/v1/exec` or `/v1/ask` would have sent, an error included.
    #[schema(value_type = Option<Object>)]
    output: Option<Box<RawValue>>,
}

impl JobBody {
    pub async fn prepare(self, call: &mut Call) -> ApiResult<(JobInput, RenderOptions)> {
        match (self.exec, self.ask) {
            (Some(exec), None) if exec.0.stream => Err(ApiError::usage("a job is not streamed")),
            (Some(exec), None) => exec
                .prepare(call)
                .await
                .map(|(script, render_options)| (JobInput::Exec(script), render_options)),
            (None, Some(ask)) if ask.0.stream => Err(ApiError::usage("a job is not streamed")),
            (None, Some(ask)) => ask
                .prepare(call)
                .await
                .map(|(question, render_options)| (JobInput::Ask(question), render_options)),
            _ => Err(ApiError::usage("a job has either exec or ask")),
        }
    }
}

impl JobInput {
    /// The job's kind, and its language if that is known already. The queue selects jobs by these.
    fn kind_and_language(&self) -> (&'static str, Option<Language>) {
        match self {
            Self::Exec(script) => (KINDS[0], Some(script.program.language)),
            Self::Ask(question) => (KINDS[1], question.language),
        }
    }

    pub async fn run(self, call: &Call) -> Result<Run> {
        match self {
            Self::Exec(script) => exec_script(&call.engine.cx, script).await,
            Self::Ask(question) => call.engine.ask(&question).await,
        }
    }
}

impl JobState {
    fn of(
        JobRecord { id, status, created_at, mut output, .. }: JobRecord,
        paths: &HostPaths,
    ) -> Self {
        output.iter_mut().for_each(|output| paths.hide_in_output(output));
        Self {
            id,
            status,
            created_at,
            output: output.and_then(|json| RawValue::from_string(json).ok()),
        }
    }
}

/// Accept a program or a question, and do it even if the server is killed first.
#[utoipa::path(post, path = "/v1/jobs", tag = "jobs", request_body = JobBody,
    params(("Idempotency-Key" = Option<String>, Header, description = "The same key and body give the same job")),
    responses((status = 202, body = JobState)))]
pub(crate) async fn submit_job(
    client: Client,
    headers: HeaderMap,
    Body(mut json): Body<Value>,
) -> ApiResult<(StatusCode, Json<JobState>)> {
    let mut call = client.dry_call(WORK_SCOPES)?;
    let mut body = parse::<JobBody>(json.clone()).map_err(ApiError::usage)?;
    let in_header =
        headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into());
    let key = in_header.or(body.idempotency_key.take()).filter(|key: &String| !key.is_empty());
    if key.as_ref().is_some_and(|key| key.len() > MAX_KEY_BYTES) {
        return Err(ApiError::usage(format!(
            "an idempotency key takes up to {MAX_KEY_BYTES} bytes"
        )));
    }
    // Two requests are the same whether the key is in the header or the body, and whatever the
    // order of their fields.
    json.as_object_mut().map(|fields| fields.remove("idempotency_key"));
    json.sort_all_objects();
    let request = to_json(&json)?;
    let request_sha256 = content_hash(&request);
    let id = new_id()?;
    let store = call.engine.cx.store.clone();
    // A repeat is not checked again: the job may have spent the budget, or its file may have been
    // deleted, since it was first accepted.
    let mut job = match &key {
        Some(key) => store.job_with_key(key).await?,
        None => None,
    };
    let max = call.client.app.settings().max_jobs;
    if job.is_none() {
        let (kind, language) = body.prepare(&mut call).await?.0.kind_and_language();
        let new = NewJob {
            id: &id,
            key: key.as_deref(),
            kind,
            language: &language.map(|language| language.to_string()).unwrap_or_default(),
            request: &request,
            request_sha256: &request_sha256,
        };
        job = store.add_job(new, max).await?;
        call.client.app.jobs.wake();
    }
    match job {
        None => Err(ApiError::busy(format!("this token has {max} jobs queued already"))),
        Some(job) if job.request_sha256 != request_sha256 => Err(ApiError::conflict(format!(
            "that idempotency key belongs to the job {}, which has another body",
            job.id
        ))),
        Some(job) => Ok((StatusCode::ACCEPTED, Json(JobState::of(job, &call.paths)))),
    }
}

/// Where a job stands, and its output.
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", params(("id" = String, Path)), responses((status = 200, body = JobState)))]
pub(crate) async fn show_job(client: Client, InPath(id): InPath<String>) -> JsonResult<JobState> {
    let job = client.view(WORK_SCOPES)?.cx.store.job(&id).await?;
    job.map(|job| Json(JobState::of(job, &client.paths())))
        .ok_or_else(|| ApiError::no_such("job", &id))
}

/// Cancel a job, unless it is done. Its record stays.
#[utoipa::path(delete, path = "/v1/jobs/{id}", tag = "jobs", params(("id" = String, Path)), responses((status = 200, body = JobState)))]
pub(crate) async fn cancel_job(client: Client, InPath(id): InPath<String>) -> JsonResult<JobState> {
    let output = to_json(&ApiError::from(ErrorKind::Interrupted.error("the job was cancelled")))?;
    client.view(WORK_SCOPES)?.cx.store.cancel_job(&id, &output).await?;
    let state = show_job(client.clone(), InPath(id.clone())).await?;
    client.app.jobs.interrupt(&id);
    Ok(state)
}
