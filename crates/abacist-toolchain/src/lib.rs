//! Installs interpreters, the local model's engine and its weights into the cache, on first need.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod conda;
mod download;
mod hub;
mod install;
mod llama_cpp;
mod npm_pin;
mod pin;

pub use conda::CondaEnvironment;
pub use download::{Checksum, Download};
pub use hub::{Hub, HubListing};
pub use install::{PendingInstall, gigabytes, lock};
pub use llama_cpp::{Converter, LlamaCpp};
pub use npm_pin::NpmPin;
pub use pin::{CondaPin, ResolvedPackage, refuse_unpinned};

use abacist_types::{
    Context,
    ErrorKind::{Setup, Usage},
    Observer, Result,
};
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

/// Writes what is at `url` to a new file. It stops as soon as that is past `most_bytes`.
pub async fn fetch(url: &url::Url, file: &Path, max_bytes: u64) -> Result<()> {
    let failing = format!("cannot download from {}", origin(url));
    let sent = http_client(reqwest::redirect::Policy::default())?.get(url.clone()).send().await;
    let mut response = sent.map_err(reqwest::Error::without_url).context(Usage, &failing)?;
    if !response.status().is_success() {
        return Err(Usage.error(format!("{failing}: it answers {}", response.status())));
    }
    let (mut output, mut bytes) = (write_context(std::fs::File::create(file), file)?, 0);
    while bytes.max(response.content_length().unwrap_or(0)) <= max_bytes {
        let Some(chunk) =
            response.chunk().await.map_err(reqwest::Error::without_url).context(Usage, &failing)?
        else {
            return Ok(());
        };
        bytes += chunk.len() as u64;
        write_context(std::io::Write::write_all(&mut output, &chunk), file)?;
    }
    Err(Usage.error(format!("{failing}: the limit is {}", abacist_types::size_text(max_bytes))))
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

/// Turns the I/O error of a write to `path` into one that names the path.
fn write_context<T>(result: std::io::Result<T>, path: &Path) -> Result<T> {
    result.context(Setup, format_args!("cannot write to {}", path.display()))
}
