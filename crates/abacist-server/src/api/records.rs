//! What a reply says of a run.

use crate::{
    api_error::{ApiError, ApiResult},
    call::Call,
    options::RenderOptions,
};
use abacist_types::{Answer, Artifact, Execution, Failure, FailureKind, Run, Value};
use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use utoipa::ToSchema;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// What came of a program. Its failure is in `error`.
#[derive(Serialize, ToSchema)]
pub(crate) struct Executed {
    /// The id of its run.
    pub id: String,
    #[serde(flatten)]
    pub execution: Execution,
    pub session: Option<String>,
    /// Whether it has writes that wait to be applied.
    pub staged: bool,
    /// For a recipe of several steps, the name of each with the id of its run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<(String, String)>,
    /// The value in the `format`, or the sentence, that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<String>,
}

/// What came of a question or a flow.
#[derive(Serialize, ToSchema)]
pub(crate) struct Answered {
    #[serde(flatten)]
    pub answer: Answer,
    /// The value in the `format`, or the sentence, that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<String>,
    /// The model's plan, as the text of a flow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

/// Gives each artifact the URL from which it is downloaded.
pub(crate) fn set_artifact_urls(artifacts: &mut [Artifact], run: &str) {
    for file in artifacts {
        file.url =
            Some(format!("/v1/runs/{run}/artifacts/{}", utf8_percent_encode(&file.name, ESCAPED)));
    }
}

/// The value in the form that was asked for. A failure is only a warning, since the work is done by
/// now and the value itself is still sent.
fn rendered(call: &Call, render_options: &RenderOptions, value: Option<&Value>) -> Option<String> {
    render_options.render(value).inspect_err(|error| call.warn(error.message.clone())).ok()?
}

impl Executed {
    /// The reply for a program's run, or the error that kept abacist from finishing it.
    pub fn of(call: &Call, run: &Run, render_options: &RenderOptions) -> ApiResult<Self> {
        ApiError::check(run)?;
        let mut execution = run.execution()?.clone();
        if let (Some((abacist_types::Outcome::Failed(attempt_error), _)), None) =
            (run.outcome(), &execution.error)
        {
            execution.fail(Failure::new(
                FailureKind::Runtime,
                "NoValue",
                attempt_error.to_string(),
            ));
        }
        let rendered = rendered(call, render_options, execution.result.as_ref());
        set_artifact_urls(&mut execution.artifacts, &run.id);
        call.paths.hide_in_execution(&mut execution);
        execution.warnings.extend(call.take_warnings());
        let session = run.session().map(String::from);
        let steps = run.children().map(|(name, id)| (name.into(), id.into())).collect();
        Ok(Self {
            id: run.id.clone(),
            execution,
            session,
            steps,
            staged: run.is_staged(),
            rendered,
        })
    }
}

impl Answered {
    pub fn of(call: &Call, run: &Run, render_options: &RenderOptions) -> ApiResult<Self> {
        ApiError::check(run)?;
        let mut answered = Self::recorded(run);
        call.paths.hide_in_changes(&mut answered.answer.changes);
        call.paths.hide_in_all(&mut answered.answer.warnings);
        answered.rendered = rendered(call, render_options, answered.answer.result.as_ref());
        answered.answer.warnings.extend(call.take_warnings());
        Ok(answered)
    }

    /// The answer as the run recorded it, with no rendering and no paths hidden.
    pub fn recorded(run: &Run) -> Self {
        let mut answer = Answer::from(run);
        set_artifact_urls(&mut answer.artifacts, &run.id);
        Self { answer, rendered: None, plan: run.plan().map(String::from) }
    }
}

/// A response that a browser saves as a file. The security headers keep it from running even if it
/// is shown.
pub(crate) fn download(name: &str, media_type: &str, content: impl IntoResponse) -> Response {
    let name = utf8_percent_encode(name.rsplit('/').next().unwrap_or(name), ESCAPED);
    let disposition = format!("attachment; filename*=UTF-8''{name}");
    ([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)], content)
        .into_response()
}
