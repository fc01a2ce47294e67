//! Linux isolation and limits. It knows no language.
//!
//! This is the supervisor's side. `abacist-lockdown`, whose opening comment draws the processes, is
//! the other. Internal to abacist: only what the `abacist` crate re-exports is stable.

mod confirm;
mod helpers;
mod keeper;
mod link;
mod namespaces;
mod policy;
mod process;
mod syscalls;

pub use keeper::{Keeper, Lease};
pub use namespaces::Namespaces;
pub use policy::{LOCKDOWN_LIBRARY, WORKING_DIRECTORY};
pub use process::{Ending, Process, Sandbox};

use abacist_types::{Isolation, Limits, Result};
use async_trait::async_trait;
use std::path::PathBuf;

/// What a tier can do. A request that needs more is refused.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub mounts: bool,
    pub network: bool,
    pub fork: bool,
}

/// An interpreter that loads [`LOCKDOWN_LIBRARY`] and calls its `abacist_serve`.
#[derive(Clone, Debug)]
pub struct ServerSpec {
    pub command: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Host paths to show read-only, each with its path inside.
    pub binds: Vec<(PathBuf, PathBuf)>,
}

/// One way of isolating programs.
#[async_trait]
pub trait Tier: Send + Sync {
    fn isolation(&self) -> Isolation;

    fn capabilities(&self) -> Capabilities;

    async fn start(&self, spec: &ServerSpec) -> Result<Box<dyn ForkServer>>;
}

/// Dropping a fork server kills it and every sandbox that it made.
#[async_trait]
pub trait ForkServer: Send + Sync {
    /// A fresh sandbox, whose lock-down has been confirmed from outside.
    async fn fork(&self, limits: &Limits) -> Result<Sandbox>;

    fn is_alive(&self) -> bool;
}
