//! The web page, whose built files are in the binary. It needs no token: it holds nobody's data.

use crate::{
    api_error::{ApiError, ApiResult},
    app::App,
    extract::InPath,
};
use axum::{
    Router,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use rust_embed::Embed;
use std::sync::Arc;

/// The first parts of the paths that serve `index.html`, as `web/src/shell/App.tsx` has them. The page
/// itself says "not found" for whatever follows that it does not know.
const SCREENS: [&str; 5] = ["conversations", "runs", "review", "recipes", "dashboard"];
/// The page's content security policy. It allows `data:` images for programs' plots, since no
/// script runs in those.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Embed)]
#[folder = "web/dist"]
struct Built;

fn file(name: &str) -> ApiResult<Response> {
    // A debug build reads the folder, so a name must not lead out of it.
    let content = if Built::iter().any(|own| own == name) { Built::get(name) } else { None };
    let content = content.ok_or_else(|| ApiError::no_such("file", name))?.data;
    let kind = mime_guess::from_path(name).first_or_octet_stream();
    let kind = format!("{kind}{}", if kind.type_() == "text" { "; charset=utf-8" } else { "" });
    Ok(([(header::CONTENT_TYPE, &*kind), (header::CONTENT_SECURITY_POLICY, POLICY)], content)
        .into_response())
}

pub(crate) fn routes() -> Router<Arc<App>> {
    let assets = Router::new()
        .route("/assets/{name}", get(async |InPath(name): InPath<String>| file(&name)));
    let paths = SCREENS
        .iter()
        .flat_map(|screen| ["", "/", "/{*rest}"].map(|end| format!("/{screen}{end}")));
    paths
        .chain(["/".into()])
        .fold(assets, |all, path| all.route(&path, get(async || file("index.html"))))
}
