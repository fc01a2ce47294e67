//! The executor that runs programs on this machine.

use crate::{Executor, Host, Runtime, pool::Pool, supervise::supervise, verdict};
use abacist_sandbox::{Namespaces, ServerSpec, Tier};
use abacist_toolchain::Cache;
use abacist_types::{
    ErrorKind::{Setup, Usage},
    ExecRequest, Execution, Isolation, Language, Limits, Result,
};
use async_trait::async_trait;
use std::{collections::HashMap, path::PathBuf, sync::Arc};
use tokio::sync::{Mutex, Semaphore};

#[derive(Clone, Debug, Default)]
pub struct RuntimeOptions {
    /// The user's own interpreter, in place of the one that abacist installs.
    pub python: Option<PathBuf>,
    /// The tier that the user requires.
    pub isolation: Option<Isolation>,
    /// How many sandboxes each pool keeps warm for later programs.
    pub spares: usize,
}

#[derive(Default)]
struct Servers {
    installed: HashMap<Language, ServerSpec>,
    /// By the libraries that each has loaded: a fork costs more, the more there is to copy.
    pools: HashMap<(Language, Vec<String>), Arc<Pool>>,
}

pub struct LocalExecutor {
    cache: Cache,
    options: RuntimeOptions,
    tier: Box<dyn Tier>,
    servers: Mutex<Servers>,
    /// Callers beyond this wait their turn, off their programs' clocks.
    running: Semaphore,
}

impl LocalExecutor {
    pub fn new(cache: Cache, options: RuntimeOptions) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            tier: Box::new(Namespaces::new(cache.root.clone())),
            cache,
            options,
            servers: Mutex::default(),
            running: Semaphore::new(cores * 2),
        }
    }

    async fn pool(&self, language: Language, source: &str) -> Result<Arc<Pool>> {
        let own = self.tier.isolation();
        if let Some(required) = self.options.isolation.filter(|&required| required != own) {
            let message =
                format!("the {required} tier is required, and this release has only {own}");
            return Err(Setup.error(message));
        }
        let runtime: &dyn Runtime = crate::runtime(language)
            .ok_or_else(|| Setup.error(format!("{language} has no runtime")))?;
        let key = (language, runtime.preloads(source));
        let mut servers = self.servers.lock().await;
        if let Some(pool) = servers.pools.get(&key).filter(|pool| pool.is_alive()) {
            return Ok(pool.clone());
        }
        let mut spec = match servers.installed.get(&language) {
            Some(spec) => spec.clone(),
            None => runtime.install(&self.cache, &self.options).await?,
        };
        servers.installed.insert(language, spec.clone());
        spec.command.extend(key.1.iter().cloned());
        let pool = Arc::new(Pool::new(self.tier.start(&spec).await?));
        servers.pools.insert(key, pool.clone());
        Ok(pool)
    }

    /// A request is honoured in full, or refused.
    fn refuse_unsupported(&self, request: &ExecRequest) -> Result<()> {
        let can = self.tier.capabilities();
        let missing = [
            ("network grants", !request.grants.hosts.is_empty() && !can.network),
            ("mounts", !request.grants.mounts.is_empty() && !can.mounts),
            ("input files", !request.inputs.is_empty()),
            ("sessions", request.session.is_some()),
        ];
        match missing.into_iter().find(|&(_, is_missing)| is_missing) {
            Some((what, _)) => {
                Err(Usage.error(format!("the {} tier cannot take {what}", self.tier.isolation())))
            }
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn prepare(&self, language: Language, limits: &Limits) -> Result<()> {
        self.pool(language, "").await?.fill(limits, self.options.spares.max(1));
        Ok(())
    }

    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution> {
        self.refuse_unsupported(request)?;
        let _turn = self.running.acquire().await;
        let pool = self.pool(request.program.language, &request.program.source).await?;
        let mut ready = pool.take(&request.limits, self.options.spares).await?;
        let toolchain = std::mem::take(&mut ready.toolchain);
        let observed = supervise(ready, request, host).await?;
        let mut execution = verdict::judge(observed, request, self.tier.isolation());
        execution.toolchain = toolchain;
        Ok(execution)
    }
}
