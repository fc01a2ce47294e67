//! Installs interpreters and model files into the cache, on first need.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod conda;
mod download;
mod hub;
mod install;
mod npm_pin;
mod pin;

pub use conda::CondaEnvironment;
pub use download::{Checksum, Download};
pub use hub::{Hub, Offer};
pub use install::{Staging, lock};
pub use npm_pin::NpmPin;
pub use pin::{Pin, refuse_unpinned};

use abacist_types::{Context, ErrorKind::Setup, Observer, Result};
use std::{
    path::{Path, PathBuf},
    time::Duration,
};

/// The cache folder, and where its contents come from.
#[derive(Clone)]
pub struct Cache {
    pub root: PathBuf,
    /// A copy of the conda-forge channel to use in its place.
    pub conda_mirror: Option<url::Url>,
    pub observer: Observer,
}

/// A client that honours the proxy variables, and gives up on a server that falls silent.
fn http_client(redirects: reqwest::redirect::Policy) -> Result<reqwest::Client> {
    reqwest::Client::builder()
        .user_agent(concat!("abacist/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(300))
        .redirect(redirects)
        .no_gzip()
        .build()
        .context(Setup, "cannot set up HTTPS")
}

/// An address without its credentials, path or query, any of which may be secret.
fn origin(url: &url::Url) -> String {
    if url.has_host() { url.origin().ascii_serialization() } else { url.to_string() }
}

fn writing<T>(result: std::io::Result<T>, path: &Path) -> Result<T> {
    result.context(Setup, format_args!("cannot write to {}", path.display()))
}
