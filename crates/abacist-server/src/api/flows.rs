//! `POST /v1/flows`

use super::{
    Answered,
    stream::{ANSWER, respond},
};
use crate::{
    access::Scope,
    api_error::ApiResult,
    call::Client,
    extract::Body,
    options::{ResolvedOptions, With, choose_model, parameters},
};
use abacist_engine::{Flow, FlowOptions, LONGEST_CONTEXT, run_given_flow, text::refuse_over};
use abacist_types::ValueType;
use axum::response::Response;
use serde::Deserialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunFlow {
    /// The flow, as TOML. Its steps have programs or questions, and name no file.
    #[schema(example = "[[step]]\nname = 'total'\nprogram = '6 * 7'")]
    flow: String,
    /// With a name, a flow that was stopped goes on where it was.
    name: Option<String>,
    /// Its parameters.
    #[serde(default)]
    set: BTreeMap<String, serde_json::Value>,
    #[serde(rename = "type")]
    answer_type: Option<ValueType>,
    model: Option<String>,
    context: Option<String>,
    system: Option<String>,
    /// Let the model repair any step that fails.
    #[serde(default)]
    repair: bool,
    #[serde(default)]
    fresh: bool,
    #[serde(default)]
    private: bool,
    /// Send the events of `/v1/ask`.
    #[serde(default)]
    stream: bool,
}

type RunFlowBody = With<RunFlow>;

/// Run a pipeline of steps in several languages.
#[utoipa::path(post, path = "/v1/flows", tag = "run", request_body = RunFlowBody,
    responses((status = 200, content((Answered = "application/json"), ("text/event-stream")))))]
pub(crate) async fn run_flow(
    client: Client,
    Body(With(own, options)): Body<RunFlowBody>,
) -> ApiResult<Response> {
    let mut call = client.call(&[Scope::Exec]).await?;
    let flow = Flow::parse(&own.flow, "the flow", None)?;
    refuse_over("the context", own.context.as_ref().map_or(0, String::len), LONGEST_CONTEXT)?;
    own.model.iter().try_for_each(|name| choose_model(&mut call, name))?;
    if own.repair || flow.has_questions() {
        call.attach_budget().await?;
    }
    let ResolvedOptions { inputs, wanted, render_options } =
        options.resolve(&mut call, false).await?;
    let options = FlowOptions {
        samples: None,
        user: None,
        parameters: parameters(own.set),
        answer_type: own.answer_type,
        is_fresh: own.fresh,
        repairs: own.repair,
        is_private: own.private,
        recipe: None,
        context: own.context,
        system: own.system,
        inputs,
        wanted,
    };
    let name = own.name;
    respond(call, own.stream.then_some(ANSWER), |call| async move {
        let (cx, models) = (&call.engine.cx, &call.engine.models);
        let run = run_given_flow(cx, models, &flow, name.as_deref(), &options).await?;
        Answered::of(&call, &run, &render_options)
    })
    .await
}
