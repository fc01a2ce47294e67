//! The routes about the server itself: its health, its limits and its metrics.

use crate::{
    access::{Rights, Scope},
    api_error::{ApiError, ApiResult, JsonResult},
    app::App,
    call::Client,
    locked,
};
use abacist_disk::is_full_disk;
use abacist_telemetry::Progress;
use abacist_types::{Isolation, Language, Limits};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::Serialize;
use std::{sync::Arc, time::Duration};
use utoipa::ToSchema;

const STORE_CHECK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize, ToSchema)]
pub(crate) struct Health {
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct About {
    version: &'static str,
    /// The name of the request's token, which is empty for the server's own.
    token: String,
    rights: Rights,
    /// The first is used unless a request names another.
    models: Vec<String>,
    languages: Vec<Language>,
    isolation: Isolation,
    limits: Limits,
    max_body_bytes: u64,
    max_upload_bytes: u64,
    progress: Option<Progress>,
}

/// Whether the server is up, and can write to its store. It needs no token.
#[utoipa::path(get, path = "/healthz", tag = "server", security(()), responses((status = 200, body = Health)))]
pub(crate) async fn health(State(app): State<Arc<App>>) -> JsonResult<Health> {
    let check = async {
        let _turn = app.health_check.lock().await;
        app.engine.cx.store.check_writable().await
    };
    // The error has a path of the host, which is for the log alone.
    let why = match tokio::time::timeout(STORE_CHECK_TIMEOUT, check).await {
        Ok(Ok(())) => return Ok(Json(Health { status: "ok" })),
        Ok(Err(error)) => {
            tracing::error!(hint = error.hint, "{error}");
            if is_full_disk(&error) {
                "the disk of the home folder is full"
            } else {
                "the server's log says why"
            }
        }
        Err(_) => "it does not answer",
    };
    let message = format!("the store cannot be written: {why}");
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "storage", message))
}

/// What this token may do, the server's limits, and any download that is under way.
#[utoipa::path(get, path = "/v1/server", tag = "server", responses((status = 200, body = About)))]
pub(crate) async fn about(client: Client) -> Json<About> {
    let Client { app, token, .. } = &client;
    Json(About {
        version: env!("CARGO_PKG_VERSION"),
        token: token.name.clone(),
        rights: token.rights.clone(),
        models: client.models(),
        languages: Language::all().collect(),
        isolation: app.engine.cx.config.settings.tier(),
        limits: app.engine.cx.config.settings.limits(),
        max_body_bytes: app.settings().max_body,
        max_upload_bytes: app.settings().max_upload,
        progress: locked(&app.progress).clone(),
    })
}

/// For Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = 200, content_type = "application/openmetrics-text")))]
pub(crate) async fn metrics(Client { app, token, .. }: Client) -> ApiResult<impl IntoResponse> {
    token.needs(&[Scope::Metrics])?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let working = app.settings().max_requests - app.slots.available_permits();
    let text = app.metrics.text(&app.engine, working, app.sessions.count()).await?;
    Ok(([(header::CONTENT_TYPE, kind)], text))
}
