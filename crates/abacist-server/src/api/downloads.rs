//! The routes that give a run's value, its files and its report as downloads.

use super::records::download;
use crate::{
    access::Scope,
    api_error::{ApiError, ApiResult},
    call::{Client, find_run},
    extract::{Body, InPath, InQuery},
};
use abacist_engine::{Format, one_of, render, reordered, result_file, run_report};
use abacist_types::{Run, Value};
use axum::response::Response;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

/// Whoever may make a run, or read one, may download it.
const DOWNLOAD_SCOPES: &[Scope] = &[Scope::Runs, Scope::Exec, Scope::Ask];
/// Without it, Excel on Windows reads a CSV file in the system's code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct FormatQuery {
    /// `text`, `json`, `csv`, `markdown`, `yaml`, `toml`, `xml`, `html`, `hcl` or `xlsx`.
    format: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Export {
    /// As for the download. A CSV file starts with a byte order mark, for Excel.
    #[schema(example = "csv")]
    format: String,
    /// The index of each of the value's rows, from 0, in the order that the file is to have.
    order: Option<Vec<usize>>,
}

fn format_named(name: &str) -> ApiResult<Format> {
    one_of(name).map_err(|takes| ApiError::usage(format!("format must be {takes}")))
}

fn value_of(run: &Run) -> ApiResult<&Value> {
    let value = run.outcome().and_then(|(outcome, _)| outcome.value());
    value.ok_or_else(|| ApiError::no_such("value in the run", &run.id))
}

/// The value of the run `id` in `format`. A workbook's formulas come from a sandbox, so that counts
/// as work.
async fn content_of(client: Client, id: String, format: Format) -> ApiResult<Vec<u8>> {
    let run = find_run(&client.view(DOWNLOAD_SCOPES)?, &id).await?;
    if format != Format::Xlsx {
        return Ok(render(value_of(&run)?, format)?);
    }
    let call = client.call(DOWNLOAD_SCOPES).await?;
    call.work(move |call| async move {
        Ok(result_file(&call.engine.cx, &run, value_of(&run)?, format).await?)
    })
    .await
}

fn result_download(format: Format, content: Vec<u8>) -> Response {
    let name = match format {
        Format::Text => "result.txt".into(),
        Format::Markdown => "result.md".into(),
        other => format!("result.{other}"),
    };
    download(&name, mime_guess::from_path(&name).first_raw().unwrap_or("text/plain"), content)
}

pub(super) fn report_download(html: String) -> Response {
    download("report.html", "text/html; charset=utf-8", html)
}

/// A run's value, as a file.
#[utoipa::path(get, path = "/v1/runs/{id}/result", tag = "runs", params(("id" = String, Path, example = "last"), FormatQuery),
    responses((status = 200, content_type = "*/*")))]
pub(crate) async fn download_result(
    client: Client,
    InPath(id): InPath<String>,
    InQuery(FormatQuery { format }): InQuery<FormatQuery>,
) -> ApiResult<Response> {
    let format = format.as_deref().map(format_named).transpose()?.unwrap_or_default();
    Ok(result_download(format, content_of(client, id, format).await?))
}

/// A run's value as a file for a spreadsheet, with its rows in any order.
#[utoipa::path(post, path = "/v1/runs/{id}/result", tag = "runs", params(("id" = String, Path, example = "last")),
    request_body = Export, responses((status = 200, content_type = "*/*")))]
pub(crate) async fn export_result(
    client: Client,
    InPath(id): InPath<String>,
    Body(Export { format, order }): Body<Export>,
) -> ApiResult<Response> {
    let format = format_named(&format)?;
    let mut content = match order {
        Some(order) => {
            let run = find_run(&client.view(DOWNLOAD_SCOPES)?, &id).await?;
            render(&reordered(value_of(&run)?, &order).map_err(ApiError::usage)?, format)?
        }
        None => content_of(client, id, format).await?,
    };
    if format == Format::Csv {
        content.splice(..0, BYTE_ORDER_MARK.bytes());
    }
    Ok(result_download(format, content))
}

/// A run as one HTML file that can be sent.
#[utoipa::path(get, path = "/v1/runs/{id}/report", tag = "runs", params(("id" = String, Path, example = "last")),
    responses((status = 200, content_type = "text/html")))]
pub(crate) async fn download_report(
    client: Client,
    InPath(id): InPath<String>,
) -> ApiResult<Response> {
    let engine = client.view(DOWNLOAD_SCOPES)?;
    Ok(report_download(run_report(&engine.cx, &find_run(&engine, &id).await?).await?))
}

/// A file that the run's program made.
#[utoipa::path(get, path = "/v1/runs/{id}/artifacts/{name}", tag = "runs", params(("id" = String, Path), ("name" = String, Path)),
    responses((status = 200, content_type = "*/*")))]
pub(crate) async fn download_artifact(
    client: Client,
    InPath((id, name)): InPath<(String, String)>,
) -> ApiResult<Response> {
    let engine = client.view(DOWNLOAD_SCOPES)?;
    let run = find_run(&engine, &id).await?;
    let file = run
        .last_execution()
        .and_then(|(_, execution)| execution.artifacts.iter().find(|file| file.name == name));
    let file = file.ok_or_else(|| ApiError::no_such("file", &name))?;
    Ok(download(&file.name, &file.media_type, engine.cx.store.blob(&file.sha256).await?))
}
