//! Warm pools of sandboxes, and one folder for each language.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod binaries;
mod channel;
mod files;
mod fonts;
mod grants;
mod harness;
mod holder;
mod job;
mod languages;
mod local;
mod pool;
mod queue;
mod supervise;
mod turns;
mod verdict;

pub use abacist_sandbox::{CgroupChoice, OWN_FILES, Runsc, ServerSpec, Site, apparmor_profile};
pub use channel::with_keys;
pub use holder::{Holder, Restored, Saved, Variable, fit};
pub use languages::{Cue, PAGE_OUTLINE, Profile};
pub use local::{LocalExecutor, RuntimeOptions};
pub use queue::Capacity;
pub use turns::{Load, Turns};

use abacist_toolchain::Cache;
use abacist_types::{ExecRequest, Execution, Language, Result, Value};
use async_trait::async_trait;
use futures::stream::BoxStream;
use std::path::Path;
use tokio::io::{AsyncRead, AsyncWrite};

/// Something that runs programs in sandboxes.
#[async_trait]
pub trait Executor: Send + Sync {
    /// Installs what a request like this needs, and starts warming a sandbox without waiting for it.
    async fn prepare(&self, request: &ExecRequest) -> Result<()>;

    /// Whether it can run `language` with no large installation.
    fn offers(&self, language: Language) -> bool;

    /// Runs one program. Its failure is an `Ok`. Dropping the future kills it.
    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution>;

    /// A sandbox that holds Python's state for requests like this one. It starts empty.
    async fn hold(&self, request: &ExecRequest, tenant: &str) -> Result<Box<dyn Holder>>;

    /// The holder with this [address](Holder::address), if it lives and has not moved on.
    async fn rejoin(&self, _address: &str, _vault: &Path) -> Option<Box<dyn Holder>> {
        None
    }

    fn load(&self) -> Load;
}

/// Output, as it arrives.
#[derive(Clone, Copy, Debug)]
pub enum ExecEvent<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
}

/// One that a program has opened to its proxy.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// The caller's side of a running program.
#[async_trait]
pub trait Host: Send + Sync {
    fn on_event(&self, _event: ExecEvent<'_>) {}

    /// Whose program it is. Tenants share the pool fairly, and no compiled binary.
    fn tenant(&self) -> &str {
        ""
    }

    /// Whether the program holds a database for another one, which waits for it. It then waits in no
    /// queue, and can give back as much as its scratch folder holds.
    fn serves_another(&self) -> bool {
        false
    }

    /// Serves the connections of a program that was granted hosts, until it is dropped.
    async fn carry(&self, _connections: BoxStream<'_, Box<dyn Connection>>) {
        std::future::pending().await
    }

    /// Carries out a function that the request granted. The program's clock stands still
    /// meanwhile, and an `Err` is raised in the program.
    async fn call(&self, name: &str, _arguments: Vec<Value>) -> Result<serde_json::Value, String> {
        Err(format!("the host has no function named {name}"))
    }
}

/// A caller that only wants the result.
impl Host for () {}

/// Likewise, for this tenant.
pub struct Unheard<'a>(pub &'a str);

impl Host for Unheard<'_> {
    fn tenant(&self) -> &str {
        self.0
    }
}

/// Installs what `language` needs, and says how its fork server starts.
pub async fn install(
    language: Language,
    cache: &Cache,
    options: &RuntimeOptions,
) -> Result<ServerSpec> {
    languages::runtime(language).install(cache, options).await.map_err(|mut error| {
        if let Some(hint) = error.hint.as_mut().filter(|hint| hint.contains("network")) {
            *hint = format!("{hint}; then run `abacist setup {language}`");
        }
        error
    })
}
