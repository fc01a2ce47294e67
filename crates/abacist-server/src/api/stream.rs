//! Sends the outcome of a run as JSON, or as server-sent events.

use crate::{
    api_error::ApiResult,
    call::{Call, Streamed, Update},
};
use abacist_types::OutputStream;
use axum::{
    Json,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{StreamExt, future::ready, stream};
use serde::Serialize;
use serde_json::json;

/// What a route's stream has.
#[derive(Clone, Copy)]
pub(super) struct StreamKind {
    last_event: &'static str,
    has_steps: bool,
}

/// That of a question or a flow.
pub(super) const ANSWER: StreamKind = StreamKind { last_event: "answer", has_steps: true };
/// That of a given program. Its steps would only repeat its calls and its result.
pub(super) const RESULT: StreamKind = StreamKind { last_event: "result", has_steps: false };

/// Runs `work`, and sends what comes of it: as a stream of this kind, or with none as JSON.
pub(super) async fn respond<T, Fut>(
    call: Call,
    kind: Option<StreamKind>,
    work: impl FnOnce(Call) -> Fut,
) -> ApiResult<Response>
where
    T: Serialize + Send + 'static,
    Fut: Future<Output = ApiResult<T>> + Send + 'static,
{
    let Some(StreamKind { last_event, has_steps }) = kind else {
        return Ok(Json(call.work(work).await?).into_response());
    };
    let named = |name| Event::default().event(name);
    let with_text = move |name, text: String| named(name).json_data(json!({"text": text}));
    let first = named("run").json_data(json!({"id": call.engine.cx.reserve_run_id()?}));
    let is_wanted = move |item: &Streamed<T>| {
        ready(has_steps || !matches!(item, Streamed::Update(Update::Step(_))))
    };
    let events = call.stream(work).filter(is_wanted).map(move |item| match item {
        Streamed::Update(Update::Step(step)) => named("step").json_data(step),
        Streamed::Update(Update::Text(text)) => with_text("text", text),
        Streamed::Update(Update::Notice(text)) => with_text("notice", text),
        Streamed::Update(Update::Output(OutputStream::Stdout, text)) => with_text("stdout", text),
        Streamed::Update(Update::Output(OutputStream::Stderr, text)) => with_text("stderr", text),
        Streamed::Update(Update::Call(call)) => named("call").json_data(call),
        Streamed::Done(Ok(outcome)) => named(last_event).json_data(outcome),
        Streamed::Done(Err(api_error)) => named("error").json_data(api_error),
    });
    Ok(Sse::new(stream::iter([first]).chain(events))
        .keep_alive(KeepAlive::default())
        .into_response())
}
