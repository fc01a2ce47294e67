//! Warm pools of sandboxes, and one folder for each language.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod binaries;
mod channel;
mod executor;
mod fair_queue;
mod files;
mod fonts;
mod grants;
mod harness;
mod host;
mod job;
mod languages;
mod local;
mod options;
mod outcome;
mod pool;
mod queue;
mod session;
mod supervise;

pub use abacist_sandbox::{
    CgroupChoice, HostEnvironment, OWN_FILES, Runsc, ServerSpec, apparmor_profile,
};
pub use channel::with_keys;
pub use executor::Executor;
pub use fair_queue::{FairQueue, Load};
pub use host::{ExecEvent, Host, ProxyConnection, SilentHost};
pub use languages::{
    LanguageHint, LanguageProfile, PAGE_OUTLINE, install, modules_of, resolve_packages,
};
pub use local::LocalExecutor;
pub use options::RuntimeOptions;
pub use queue::Capacity;
pub use session::{RestoreResult, SavedVariable, SessionSandbox, Variable, sandbox_key};
