//! `POST /v1/exec`

use super::{
    Executed,
    stream::{RESULT, respond},
};
use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult},
    call::{Call, Client, Update, find_run},
    extract::Body,
    options::{RenderOptions, ResolvedOptions, With},
};
use abacist_engine::{Caller, Script, exec_script, language_named};
use abacist_types::{Language, Program, Style, ValueType};
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use std::{num::NonZeroU64, sync::Arc, time::Duration};
use utoipa::ToSchema;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exec {
    /// By default, `python`.
    #[schema(value_type = Option<Language>)]
    pub language: Option<String>,
    #[schema(example = "6 * 7")]
    pub source: String,
    pub stdin: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    /// Continue this session, or start it.
    pub session: Option<String>,
    /// The id of a run whose program this one is an edit of, and whose question it answers. If that run
    /// is a turn of `session`, and this program ends well, it takes the place of that turn and all later ones.
    pub edits: Option<String>,
    /// The type that the value must have.
    #[serde(rename = "type")]
    pub answer_type: Option<ValueType>,
    #[serde(default)]
    pub style: Style,
    /// Values that a Python or JavaScript program finds by their names, as tagged JSON.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub variables: Map<String, Json>,
    /// The names of the client's own functions, which the program may call. They need `stream`.
    #[serde(default)]
    pub functions: Vec<String>,
    /// A shorter time limit for one call of those than the server's `tool_timeout`.
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub function_timeout_ms: Option<NonZeroU64>,
    /// Send server-sent events.
    #[serde(default)]
    pub stream: bool,
}

pub(crate) type ExecBody = With<Exec>;

/// Parses a language's name or alias, or fails with a 400.
pub(crate) fn language(name: &str) -> ApiResult<Language> {
    language_named(name).map_err(|known| ApiError::usage(format!("language must be {known}")))
}

impl ExecBody {
    /// Checks the request against what its token may do, and turns it into a script.
    pub async fn prepare(self, call: &mut Call) -> ApiResult<(Script, RenderOptions)> {
        call.client.token.needs(&[Scope::Exec])?;
        let With(exec, options) = self;
        let Exec {
            language: name, source, stdin, args, session, edits, answer_type, style, ..
        } = exec;
        let program = Program::new(language(name.as_deref().unwrap_or("python"))?, source);
        let ResolvedOptions { inputs, wanted, render_options } =
            options.resolve(call, true).await?;
        let stdin = stdin.unwrap_or_default().into();
        let session = session.map(|name| call.session(&name)).transpose()?;
        let mut caller = Caller { variables: exec.variables, ..Caller::default() };
        if exec.stream {
            let longest = call.engine.cx.config.settings.tool_timeout;
            let asked =
                exec.function_timeout_ms.map_or(longest, |ms| Duration::from_millis(ms.get()));
            if asked > longest {
                call.warn(format!(
                    "function_timeout_ms is {asked:?}, and this server's limit of {longest:?} holds"
                ));
            }
            attach_stream(&mut caller, call, exec.functions, asked.min(longest));
        } else if !exec.functions.is_empty() {
            return Err(ApiError::usage("functions need stream, since each call is an event"));
        }
        let mut script = Script {
            stdin,
            args,
            inputs,
            wanted,
            answer_type,
            session,
            style,
            caller,
            ..Script::new(program)
        };
        if let Some(id) = edits {
            script = script.editing(&find_run(&call.engine, &id).await?);
        }
        script.validate()?;
        Ok((script, render_options))
    }
}

/// Sends the program's output, and its calls of the client's `functions`, to the call's stream.
fn attach_stream(caller: &mut Caller, call: &Call, functions: Vec<String>, time_limit: Duration) {
    let send = call.update_sender();
    caller.on_output =
        Some(Arc::new(move |stream, text| send(Update::Output(stream, text.into()))));
    let (send, Client { app, token, .. }) = (call.update_sender(), &call.client);
    let announce = move |event| send(Update::Call(event));
    let function = app.waiting_calls.function_for(token.name.clone(), time_limit, announce);
    caller.functions = Some((functions, function));
}

/// Run a given program. A program's failure is a 200.
///
/// With `stream`, the events are `run` (its id), then any of `stdout`, `stderr`, `call` and `notice`,
/// and last `result` or `error`.
#[utoipa::path(post, path = "/v1/exec", tag = "run", request_body = ExecBody,
    responses((status = 200, content((Executed = "application/json"), ("text/event-stream")))))]
pub(crate) async fn exec(client: Client, Body(body): Body<ExecBody>) -> ApiResult<Response> {
    let mut call = client.call(&[Scope::Exec]).await?;
    let streams = body.0.stream;
    let (script, render_options) = body.prepare(&mut call).await?;
    respond(call, streams.then_some(RESULT), |call| async move {
        Executed::of(&call, &exec_script(&call.engine.cx, script).await?, &render_options)
    })
    .await
}
