//! `POST /v1/exec`

use super::Executed;
use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult, JsonResult},
    call::{Call, Client, find_run},
    extract::Body,
    options::{RenderOptions, ResolvedOptions, With},
};
use abacist_engine::{Script, exec_script, language_named};
use abacist_types::{Language, Program, ValueType};
use axum::Json;
use serde::Deserialize;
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
        let With(
            Exec { language: name, source, stdin, args, session, edits, answer_type },
            options,
        ) = self;
        let program = Program::new(language(name.as_deref().unwrap_or("python"))?, source);
        let ResolvedOptions { inputs, wanted, render_options } =
            options.resolve(call, true).await?;
        let stdin = stdin.unwrap_or_default().into();
        let session = session.map(|name| call.session(&name)).transpose()?;
        let mut script =
            Script { stdin, args, inputs, wanted, answer_type, session, ..Script::new(program) };
        if let Some(id) = edits {
            script = script.editing(&find_run(&call.engine, &id).await?);
        }
        script.validate()?;
        Ok((script, render_options))
    }
}

/// Run a given program. A program's failure is a 200.
#[utoipa::path(post, path = "/v1/exec", tag = "run", request_body = ExecBody, responses((status = 200, body = Executed)))]
pub(crate) async fn exec(client: Client, Body(body): Body<ExecBody>) -> JsonResult<Executed> {
    let mut call = client.call(&[Scope::Exec]).await?;
    let (script, render_options) = body.prepare(&mut call).await?;
    call.work(|call| async move {
        Executed::of(&call, &exec_script(&call.engine.cx, script).await?, &render_options)
    })
    .await
    .map(Json)
}
