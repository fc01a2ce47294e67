//! `POST /v1/calls/{id}`

use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult},
    call::Client,
    extract::{Body, InPath},
};
use abacist_engine::is_a_name;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value as Json;
use utoipa::ToSchema;

/// What came of a call of the client's function. It is only ever data to the program.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallReply {
    /// What the function returned, as tagged JSON.
    #[serde(default)]
    #[schema(value_type = serde_json::Value)]
    returned: Json,
    /// The exception that it raised instead.
    raised: Option<Raised>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Raised {
    /// Its class, such as `KeyError`.
    name: String,
    /// The built-in class that it derives from, if it is not one itself.
    base: Option<String>,
    message: String,
}

impl Raised {
    /// The form in which a harness gets it.
    fn text(self) -> String {
        let name = if is_a_name(&self.name) { &self.name } else { "Exception" };
        match self.base.filter(|base| is_a_name(base) && base != name) {
            Some(base) => format!("{name}({base}): {}", self.message),
            None => format!("{name}: {}", self.message),
        }
    }
}

/// Reply to a `call` event of `/v1/exec`.
#[utoipa::path(post, path = "/v1/calls/{id}", tag = "run", params(("id" = String, Path)),
    request_body = CallReply, responses((status = 204)))]
pub(crate) async fn reply_to_call(
    client: Client,
    InPath(id): InPath<String>,
    Body(CallReply { returned, raised }): Body<CallReply>,
) -> ApiResult<StatusCode> {
    client.token.needs(&[Scope::Exec])?;
    let reply = raised.map_or(Ok(returned), |raised| Err(raised.text()));
    if client.app.waiting_calls.answer(&client.token.name, &id, reply) {
        return Ok(StatusCode::NO_CONTENT);
    }
    Err(ApiError::no_such("call", &id)
        .hint("its time has run out, or it came from another of a cluster's fronts"))
}
