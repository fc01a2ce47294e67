use crate::{
    access::{Rights, Scope},
    call::Client,
    fault::Outcome,
    locked,
    telemetry::Progress,
};
use abacist_types::{Isolation, Language, Limits};
use axum::{Json, http::header, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;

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

/// Whether the server is up. It needs no token.
#[utoipa::path(get, path = "/healthz", tag = "server", security(()), responses((status = 200, body = Health)))]
pub(crate) async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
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
        isolation: app.engine.settings().isolation(),
        limits: app.engine.settings().limits(),
        max_body_bytes: app.settings().max_body,
        max_upload_bytes: app.settings().max_upload,
        progress: locked(&app.progress).clone(),
    })
}

/// For Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = 200, content_type = "application/openmetrics-text")))]
pub(crate) async fn metrics(Client { app, token, .. }: Client) -> Outcome<impl IntoResponse> {
    token.needs(&[Scope::Metrics])?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], app.metrics.text(&app).await?))
}
