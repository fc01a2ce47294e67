//! The web page, whose built files are in the binary. It needs no token: it holds nobody's data.

use crate::{
    app::App,
    extract::InPath,
    fault::{Fault, Outcome},
};
use axum::{
    Router,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use rust_embed::Embed;
use std::sync::Arc;

/// The page's own router knows each of these.
const SCREENS: [&str; 7] =
    ["/", "/runs", "/runs/{id}", "/review", "/recipes", "/recipes/{name}", "/dashboard"];
/// A program's picture is shown from a `data:` URL, in which no script runs.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Embed)]
#[folder = "web/dist"]
struct Built;

fn file(name: &str) -> Outcome<Response> {
    // A debug build reads the folder, so a name must not lead out of it.
    let content = Built::iter().any(|own| own == name).then(|| Built::get(name)).flatten();
    let content = content.ok_or_else(|| Fault::no_such("file", name))?.data;
    let kind = mime_guess::from_path(name).first_or_octet_stream();
    let kind = format!("{kind}{}", if kind.type_() == "text" { "; charset=utf-8" } else { "" });
    Ok(([(header::CONTENT_TYPE, &*kind), (header::CONTENT_SECURITY_POLICY, POLICY)], content)
        .into_response())
}

pub(crate) fn routes() -> Router<Arc<App>> {
    let assets = Router::new()
        .route("/assets/{name}", get(async |InPath(name): InPath<String>| file(&name)));
    SCREENS.into_iter().fold(assets, |all, path| all.route(path, get(async || file("index.html"))))
}
