//! The routes for uploads, and `POST /v1/inspect`.

use super::records::download;
use crate::{
    api_error::{ApiError, ApiResult, JsonResult},
    call::{Call, Client, WORK_SCOPES},
    extract::{Body, InPath, InQuery, declared_length, next_chunk, too_large},
    options::With,
    uploads::Upload,
};
use abacist_engine::{Inputs, Inspection, inspect_inputs};
use axum::{
    Json,
    extract::{FromRequest, Multipart, Request},
    http::{StatusCode, header},
    response::Response,
};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};
use tokio_util::io::ReaderStream;
use utoipa::{IntoParams, ToSchema};

/// The bytes that a form may use for its boundaries and headers, beyond its file.
pub(crate) const FORM_OVERHEAD_BYTES: u64 = 64 << 10;
/// The most bytes of a form in a row that belong to no file. The parser keeps those in memory.
const MAX_UNPARSED_BYTES: usize = 4 << 20;
pub(super) const VALUES_SHOWN: usize = 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct UploadQuery {
    /// The file's name. A form's file has its own.
    name: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it is only a schema")]
struct Form {
    #[schema(format = Binary, content_media_type = "application/octet-stream")]
    file: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Files {
    files: Vec<Upload>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Inspect {}

pub(super) type InspectBody = With<Inspect>;

/// Upload one file: as a form, or as the whole body with `?name=`.
#[utoipa::path(post, path = "/v1/files", tag = "files", params(UploadQuery),
    request_body(content((inline(Form) = "multipart/form-data"), ("application/octet-stream"))),
    responses((status = 201, body = Upload)))]
pub(crate) async fn upload_file(
    client: Client,
    InQuery(UploadQuery { name }): InQuery<UploadQuery>,
    request: Request,
) -> ApiResult<(StatusCode, Json<Upload>)> {
    let call = client.call(WORK_SCOPES).await?;
    let kind = request.headers().get(header::CONTENT_TYPE);
    let is_a_form =
        kind.is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"multipart/"));
    let max = call.client.app.settings().max_upload;
    if declared_length(request.headers()) > max + if is_a_form { FORM_OVERHEAD_BYTES } else { 0 } {
        return Err(too_large("the file", max));
    }
    if !is_a_form {
        let name = name.ok_or_else(|| {
            ApiError::usage("the file needs a name").hint("send a form, or add ?name=sales.csv")
        })?;
        let upload =
            Upload::receive(&call.engine, &name, request.into_body().into_data_stream()).await?;
        return Ok((StatusCode::CREATED, Json(upload)));
    }
    let unparsed = Arc::new(AtomicUsize::new(0));
    let request = request.map(|body| limit_unparsed(body, unparsed.clone()));
    let mut form = Multipart::from_request(request, &())
        .await
        .map_err(|why| ApiError::usage(why.body_text()))?;
    let mut kept = None::<Upload>;
    let refusal = loop {
        match form.next_field().await {
            Err(why) => {
                break ApiError::usage(format!("the form cannot be read: {}", why.body_text()));
            }
            Ok(None) => {
                let upload = kept.ok_or_else(|| ApiError::usage("the form has no file"))?;
                return Ok((StatusCode::CREATED, Json(upload)));
            }
            Ok(Some(field)) if field.file_name().is_none() => {}
            Ok(Some(_)) if kept.is_some() => {
                break ApiError::usage("the form has several files: send each by itself");
            }
            Ok(Some(field)) => {
                let name = name.as_deref().or(field.file_name()).unwrap_or_default().to_owned();
                let chunks = field.inspect(|_| unparsed.store(0, Relaxed));
                kept = Some(Upload::receive(&call.engine, &name, chunks).await?);
            }
        }
    };
    if let Some(upload) = kept {
        upload.delete(&call.engine).await?;
    }
    Err(refusal)
}

/// Wraps a form's body, so that it fails once `unparsed` passes [`MAX_UNPARSED_BYTES`]. The reader
/// resets that count at each chunk of a file.
fn limit_unparsed(form: axum::body::Body, unparsed: Arc<AtomicUsize>) -> axum::body::Body {
    let next = async |(mut chunks, unparsed): (_, Arc<AtomicUsize>)| match next_chunk(&mut chunks)
        .await
        .map_err(|api_error| api_error.error.message)?
    {
        Some(chunk) if unparsed.fetch_add(chunk.len(), Relaxed) > MAX_UNPARSED_BYTES => {
            Err("too much of it is no file".to_owned())
        }
        chunk => Ok(chunk.map(|chunk| (chunk, (chunks, unparsed)))),
    };
    axum::body::Body::from_stream(stream::try_unfold((form.into_data_stream(), unparsed), next))
}

/// This token's uploads, newest first.
#[utoipa::path(get, path = "/v1/files", tag = "files", responses((status = 200, body = Files)))]
pub(crate) async fn list_files(client: Client) -> JsonResult<Files> {
    let engine = client.view(WORK_SCOPES)?;
    Ok(Json(Files { files: Upload::all(&engine).await? }))
}

/// One upload.
#[utoipa::path(get, path = "/v1/files/{id}", tag = "files", params(("id" = String, Path)), responses((status = 200, body = Upload)))]
pub(crate) async fn show_file(client: Client, InPath(id): InPath<String>) -> JsonResult<Upload> {
    Upload::about(&client.view(WORK_SCOPES)?, &id).await.map(Json)
}

/// An upload's bytes.
#[utoipa::path(get, path = "/v1/files/{id}/content", tag = "files", params(("id" = String, Path)),
    responses((status = 200, content_type = "application/octet-stream")))]
pub(crate) async fn download_file(
    client: Client,
    InPath(id): InPath<String>,
) -> ApiResult<Response> {
    let Upload { name, path, .. } = Upload::find(&client.view(WORK_SCOPES)?, &id).await?;
    let file = tokio::fs::File::open(path).await.map_err(ApiError::from_file_error("file", &id))?;
    Ok(download(
        &name,
        "application/octet-stream",
        axum::body::Body::from_stream(ReaderStream::new(file)),
    ))
}

/// Delete an upload.
#[utoipa::path(delete, path = "/v1/files/{id}", tag = "files", params(("id" = String, Path)), responses((status = 204)))]
pub(crate) async fn delete_file(
    client: Client,
    InPath(id): InPath<String>,
) -> ApiResult<StatusCode> {
    let engine = client.view(WORK_SCOPES)?;
    Upload::about(&engine, &id).await?.delete(&engine).await.map(|()| StatusCode::NO_CONTENT)
}

/// How files or a database are read: tables, columns, types, and what was skipped.
#[utoipa::path(post, path = "/v1/inspect", tag = "files", request_body = InspectBody, responses((status = 200, body = Inspection)))]
pub(crate) async fn inspect(
    client: Client,
    Body(body): Body<InspectBody>,
) -> JsonResult<Inspection> {
    let mut call = client.call(WORK_SCOPES).await?;
    let inputs = body.1.resolve(&mut call, false).await?.inputs;
    call.work(|call| async move { inspection(&call, &inputs).await }).await.map(Json)
}

/// Describes how `inputs` are read, with the host's paths hidden.
pub(crate) async fn inspection(call: &Call, inputs: &Inputs) -> ApiResult<Inspection> {
    let mut inspection = inspect_inputs(&call.engine.cx, inputs, VALUES_SHOWN).await?;
    call.paths.hide_in_inspection(&mut inspection);
    Ok(inspection)
}
