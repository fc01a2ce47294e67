//! Linux isolation and limits. It knows no language.
//!
//! This is the supervisor's side. `abacist-lockdown`, whose opening comment draws the processes, is
//! the other. Internal to abacist: only what the `abacist` crate re-exports is stable.

mod bpf;
mod bundle;
mod cgroup;
mod claim;
mod collect;
mod confirm;
mod forking;
mod gvisor;
mod helpers;
mod hierarchy;
mod keeper;
mod launcher;
mod link;
mod policy;
mod process;
mod remedy;
mod syscalls;

pub use abacist_lockdown::plan::InputFile;
pub use abacist_lockdown::plan::Reading;
pub use collect::Collected;
pub use gvisor::Runsc;
pub use hierarchy::{CgroupChoice, Cgroups, memory_of_host};
pub use keeper::{Keeper, Lease};
pub use policy::{LOCKDOWN_LIBRARY, OWN_FILES, PROXY_PORT, SCRATCH, WORK};
pub use process::{Ending, Process, Sandbox};
pub use remedy::apparmor_profile;

use abacist_types::{ErrorKind::Setup, Isolation, Limits, Result};
use async_trait::async_trait;
use std::{path::PathBuf, sync::Arc};

/// What a tier can do. A request that needs more is refused.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub mounts: bool,
    pub network: bool,
}

/// A command that calls `abacist_serve`, which it links or loads from [`LOCKDOWN_LIBRARY`].
#[derive(Clone, Debug, Default)]
pub struct ServerSpec {
    pub command: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Host paths to show read-only, each with its path inside. A tier that cannot mount puts the
    /// host's path wherever the other starts an argument or a variable.
    pub binds: Vec<(PathBuf, PathBuf)>,
    /// Their sources are paths inside, under one of the binds.
    pub inputs: Vec<InputFile>,
    /// Memory that it maps for itself, and hardly touches.
    pub reserved_bytes: u64,
    /// It does not work unless it can list the mounts, which with no namespaces are the host's.
    pub lists_mounts: bool,
    /// The first is the working directory.
    pub mounts: Vec<HostFolder>,
    /// Each sandbox comes with a listener, which its programs reach at [`PROXY_PORT`].
    pub has_proxy: bool,
    /// Paths inside, each with its text. Only a tier that can mount has them.
    pub texts: Vec<(PathBuf, String)>,
    /// How many a process may have open, if that is more than usual.
    pub descriptors: Option<u64>,
}

/// A folder that a program finds beside its own.
#[derive(Clone, Debug)]
pub struct HostFolder {
    pub source: PathBuf,
    pub name: String,
    /// What it gains then counts against the limits on disk and files.
    pub is_writable: bool,
}

impl ServerSpec {
    /// `text`, with a path inside the sandbox at its start given as the host has it.
    pub fn on_the_host(&self, text: &str) -> String {
        let moved = self.binds.iter().find_map(|(source, target)| {
            let rest = text.strip_prefix(target.to_str()?)?;
            (rest.is_empty() || rest.starts_with('/'))
                .then(|| format!("{}{rest}", source.display()))
        });
        moved.unwrap_or(text.into())
    }
}

/// One way of isolating programs.
#[async_trait]
pub trait Tier: Send + Sync {
    fn isolation(&self) -> Isolation;

    fn capabilities(&self) -> Capabilities;

    async fn start(&self, spec: &ServerSpec) -> Result<Box<dyn ForkServer>>;

    /// The most memory that a sandbox takes before it has a program.
    fn waiting_bytes(&self) -> u64;

    /// The most memory that a sandbox can hold. Its scratch files are memory too.
    fn ceiling(&self, limits: &Limits) -> u64 {
        limits.memory_bytes.saturating_add(limits.disk_bytes).saturating_add(self.waiting_bytes())
    }

    /// Whether the host's own rules have kept this tier from ever making a sandbox.
    fn is_refused(&self) -> bool {
        false
    }
}

/// Dropping a fork server kills it and every sandbox that it made.
#[async_trait]
pub trait ForkServer: Send + Sync {
    /// A fresh sandbox, whose lock-down has been confirmed from outside.
    async fn fork(&self, limits: &Limits) -> Result<Sandbox>;

    fn is_alive(&self) -> bool;
}

/// What the tiers use of this machine.
#[derive(Clone)]
pub struct Site {
    pub cache: PathBuf,
    pub cgroups: Arc<Cgroups>,
    /// gVisor's command, if it is not `runsc`.
    pub runsc: Option<PathBuf>,
}

impl Site {
    pub fn tier(&self, isolation: Isolation) -> Result<Arc<dyn Tier>> {
        use abacist_lockdown::plan::Walls;
        Ok(match isolation {
            Isolation::Namespaces => Arc::new(forking::Forking::new(self, Walls::Namespaces)),
            Isolation::Landlock => Arc::new(forking::Forking::new(self, Walls::Landlock)),
            Isolation::Gvisor => Arc::new(gvisor::Gvisor { site: self.clone() }),
            _ => return Err(Setup.error(format!("there is no {isolation} tier"))),
        })
    }
}
