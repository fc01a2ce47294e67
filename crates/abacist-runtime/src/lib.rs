//! Warm pools of sandboxes, and one folder for each language.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod channel;
mod local;
mod pool;
mod python;
mod queue;
mod supervise;
mod verdict;

pub use abacist_sandbox::{CgroupChoice, Runsc, Site, apparmor_profile};
pub use local::{LocalExecutor, RuntimeOptions};
pub use queue::Capacity;

use abacist_sandbox::ServerSpec;
use abacist_toolchain::Cache;
use abacist_types::{ErrorKind, ExecRequest, Execution, Language, Limits, Result, Value};
use async_trait::async_trait;

/// Something that runs programs in sandboxes.
#[async_trait]
pub trait Executor: Send + Sync {
    /// Installs what `language` needs, and starts warming a sandbox without waiting for it.
    async fn prepare(&self, language: Language, limits: &Limits) -> Result<()>;

    /// Runs one program. Its failure is an `Ok`. Dropping the future kills it.
    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution>;
}

/// Output, as it arrives.
#[derive(Clone, Copy, Debug)]
pub enum ExecEvent<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
}

/// The caller's side of a running program.
#[async_trait]
pub trait Host: Send + Sync {
    fn on_event(&self, _event: ExecEvent<'_>) {}

    /// Carries out a function that the request granted. The program's clock stands still
    /// meanwhile, and an `Err` is raised in the program.
    async fn call(&self, name: &str, _arguments: Vec<Value>) -> Result<serde_json::Value, String> {
        Err(format!("the host has no function named {name}"))
    }
}

/// A caller that only wants the result.
impl Host for () {}

/// What one language's folder provides.
#[async_trait]
trait Runtime: Send + Sync {
    /// Installs the toolchain if it is missing, and says how to start a fork server.
    async fn install(&self, cache: &Cache, options: &RuntimeOptions) -> Result<ServerSpec>;

    /// The slow libraries that a fork server for `source` should load.
    fn preloads(&self, source: &str) -> Vec<String>;

    /// More arguments for a fork server. One that `rehearses` takes longer to start, and loads
    /// all that a first program would otherwise wait for.
    fn arguments(&self, preloads: &[String], rehearses: bool) -> Vec<String>;
}

fn runtime(language: Language) -> Result<&'static dyn Runtime> {
    match language {
        Language::Python => Ok(&python::Python),
        _ => Err(ErrorKind::Setup.error(format!("{language} has no runtime"))),
    }
}

/// Installs what `language` needs, and starts nothing.
pub async fn install(language: Language, cache: &Cache, options: &RuntimeOptions) -> Result<()> {
    runtime(language)?.install(cache, options).await.map(drop)
}
