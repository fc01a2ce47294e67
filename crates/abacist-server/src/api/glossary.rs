//! The routes that add, list and remove the entries of a token's glossary.

use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult, JsonResult},
    call::Client,
    extract::{Body, InPath},
    options::With,
};
use abacist_engine::{GlossaryEntry, Inputs};
use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewEntry {
    #[schema(min_length = 1, example = "An active customer has ordered in the last 90 days.")]
    text: String,
}

pub(crate) type NewEntryBody = With<NewEntry>;

#[derive(Serialize, ToSchema)]
pub(crate) struct Glossary {
    entries: Vec<GlossaryEntry>,
}

/// Keep a term, a unit, a code or a rule with `db`, or with files of the shape of `files`.
#[utoipa::path(post, path = "/v1/glossary", tag = "files", request_body = NewEntryBody, responses((status = 200, body = GlossaryEntry)))]
pub(crate) async fn add_glossary_entry(
    client: Client,
    Body(body): Body<NewEntryBody>,
) -> JsonResult<GlossaryEntry> {
    let mut call = client.call(&[Scope::Ask]).await?;
    let With(NewEntry { text }, options) = body;
    let inputs = options.resolve(&mut call, false).await?.inputs;
    let add = |call: crate::call::Call| async move {
        Ok(abacist_engine::add_glossary_entry(&call.engine.cx, &text, &inputs).await?)
    };
    Ok(Json(call.work(add).await?))
}

/// The token's entries, oldest first.
#[utoipa::path(get, path = "/v1/glossary", tag = "files", responses((status = 200, body = Glossary)))]
pub(crate) async fn list_glossary(client: Client) -> JsonResult<Glossary> {
    let engine = client.view(&[Scope::Ask])?;
    Ok(Json(Glossary {
        entries: abacist_engine::list_glossary(&engine.cx, &Inputs::default()).await?,
    }))
}

/// Remove one of the token's entries.
#[utoipa::path(delete, path = "/v1/glossary/{id}", tag = "files", params(("id" = String, Path)), responses((status = 204)))]
pub(crate) async fn remove_glossary_entry(
    client: Client,
    InPath(id): InPath<String>,
) -> ApiResult<StatusCode> {
    let (engine, no_data) = (client.view(&[Scope::Ask])?, Inputs::default());
    if abacist_engine::list_glossary(&engine.cx, &no_data).await?.iter().all(|entry| entry.id != id)
    {
        return Err(ApiError::no_such("entry", &id));
    }
    abacist_engine::remove_glossary_entry(&engine.cx, &id, &no_data).await?;
    Ok(StatusCode::NO_CONTENT)
}
