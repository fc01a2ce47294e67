//! The executor that runs programs on this machine.

use crate::{
    Executor, Host,
    pool::{InUse, Pool, Ready},
    queue::{Capacity, Queue},
    supervise::supervise,
    verdict,
};
use abacist_sandbox::{CgroupChoice, Cgroups, ServerSpec, Site, Tier};
use abacist_toolchain::{Cache, Pin};
use abacist_types::{
    Error,
    ErrorKind::{Setup, Usage},
    ExecRequest, Execution, Isolation, Language, Limits, Result,
};
use async_trait::async_trait;
use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};
use tokio::sync::Mutex;

/// No program has been sent yet, so a sandbox or fork server that died can simply be replaced.
const TRIES_TO_GET_A_SANDBOX: u32 = 4;

#[derive(Clone, Debug, Default)]
pub struct RuntimeOptions {
    /// The user's own interpreter, in place of the one that abacist installs.
    pub python: Option<PathBuf>,
    pub python_packages: Vec<Pin>,
    /// The tier that the user requires.
    pub isolation: Option<Isolation>,
    /// With no tier required, whether `landlock` may stand in where `namespaces` is refused.
    pub may_fall_back: bool,
    pub cgroup: CgroupChoice,
    pub runsc: Option<PathBuf>,
    pub capacity: Capacity,
    /// How many sandboxes each pool keeps warm for later programs.
    pub spares: usize,
}

impl RuntimeOptions {
    pub fn site(&self, cache: &Cache) -> Site {
        let cgroups = Arc::new(Cgroups::new(self.cgroup.clone()));
        Site { cache: cache.root.clone(), cgroups, runsc: self.runsc.clone() }
    }
}

/// Why a pool is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// There is time to warm a sandbox before its program comes.
    Ahead,
    /// The pool is taken to be alive, as it nearly always is.
    FirstTry,
    Retry,
}

#[derive(Default)]
struct Servers {
    installed: HashMap<Language, ServerSpec>,
    /// By the libraries that each has loaded: a fork costs more, the more there is to copy.
    pools: HashMap<(Language, Vec<String>), (Isolation, Arc<Pool>)>,
}

pub struct LocalExecutor {
    cache: Cache,
    options: RuntimeOptions,
    site: Site,
    first_choice: Arc<dyn Tier>,
    fallback: OnceLock<Arc<dyn Tier>>,
    servers: Mutex<Servers>,
    queue: Queue,
}

impl LocalExecutor {
    pub fn new(cache: Cache, options: RuntimeOptions) -> Result<Self> {
        let site = options.site(&cache);
        Ok(Self {
            first_choice: site.tier(options.isolation.unwrap_or(Isolation::Namespaces))?,
            fallback: OnceLock::new(),
            servers: Mutex::default(),
            queue: Queue::new(options.capacity),
            cache,
            options,
            site,
        })
    }

    /// The cgroups in use, or why there are none.
    pub fn cgroups(&self) -> Result<String, String> {
        self.site.cgroups.describe()
    }

    /// Whether the host's own rules have refused the tier of first choice.
    pub fn is_refused(&self) -> bool {
        self.first_choice.is_refused()
    }

    fn tier(&self) -> &dyn Tier {
        &**self.fallback.get().unwrap_or(&self.first_choice)
    }

    async fn pool(
        &self,
        language: Language,
        source: &str,
        occasion: Occasion,
    ) -> Result<(Isolation, Arc<Pool>)> {
        let runtime = crate::runtime(language)?;
        let key = (language, runtime.preloads(source));
        let mut servers = self.servers.lock().await;
        let tier = self.tier();
        if let Some((isolation, pool)) = servers.pools.get(&key)
            && *isolation == tier.isolation()
            && (occasion == Occasion::FirstTry || pool.is_alive())
        {
            return Ok((*isolation, pool.clone()));
        }
        let mut spec = match servers.installed.get(&language) {
            Some(spec) => spec.clone(),
            None => runtime.install(&self.cache, &self.options).await?,
        };
        servers.installed.insert(language, spec.clone());
        let rehearses = occasion == Occasion::Ahead || self.options.spares > 0;
        spec.command.extend(runtime.arguments(&key.1, rehearses));
        let budget = self.queue.for_spares(tier.waiting_bytes());
        let pool = Arc::new(Pool::new(tier.start(&spec).await?, self.options.spares, budget));
        servers.pools.insert(key, (tier.isolation(), pool.clone()));
        Ok((tier.isolation(), pool))
    }

    async fn sandbox(&self, request: &ExecRequest) -> Result<(Isolation, Arc<Pool>, Ready)> {
        let mut tries = 0;
        loop {
            tries += 1;
            let program = &request.program;
            let occasion = if tries == 1 { Occasion::FirstTry } else { Occasion::Retry };
            let error = match self.pool(program.language, &program.source, occasion).await {
                Ok((isolation, pool)) => match pool.take(&request.limits).await {
                    Ok(ready) => return Ok((isolation, pool, ready)),
                    Err(error) => error,
                },
                Err(error) => error,
            };
            if !self.recover(error.clone(), program.language).await?
                || tries == TRIES_TO_GET_A_SANDBOX
            {
                return Err(error);
            }
            // The tier may now be another.
            self.refuse_unsupported(request)?;
        }
    }

    /// Whether another try could give a sandbox. Steps down a tier where that is allowed.
    async fn recover(&self, error: Error, language: Language) -> Result<bool> {
        if let Some(why) = self.site.cgroups.take_news() {
            let notice = format!(
                "Cgroups cannot be used here, so the watchdog alone holds the memory limit: {why}"
            );
            self.cache.observer.notice(notice);
        }
        if !self.first_choice.is_refused() || self.fallback.get().is_some() {
            return Ok(self.servers.lock().await.installed.contains_key(&language));
        }
        if self.options.isolation.is_some() {
            return Err(error);
        }
        if !self.options.may_fall_back {
            let remedy = error.hint.clone().unwrap_or_default();
            let hint = format!("{remedy}; or accept a weaker tier, with isolation = \"landlock\"");
            return Err(Setup.error(error.message).or_hint(hint));
        }
        if self.fallback.set(self.site.tier(Isolation::Landlock)?).is_ok() {
            self.cache.observer.notice(
                "This host refuses user namespaces, so programs run in the weaker landlock tier. \
                 `abacist doctor` has the remedy.",
            );
        }
        Ok(true)
    }

    /// A request is honoured in full, or refused.
    fn refuse_unsupported(&self, request: &ExecRequest) -> Result<()> {
        let can = self.tier().capabilities();
        let missing = [
            ("network grants", !request.grants.hosts.is_empty() && !can.network),
            ("mounts", !request.grants.mounts.is_empty() && !can.mounts),
            ("input files", !request.inputs.is_empty()),
            ("sessions", request.session.is_some()),
        ];
        match missing.into_iter().find(|&(_, is_missing)| is_missing) {
            Some((what, _)) => {
                Err(Usage.error(format!("the {} tier cannot take {what}", self.tier().isolation())))
            }
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn prepare(&self, language: Language, limits: &Limits) -> Result<()> {
        let mut pool = self.pool(language, "", Occasion::Ahead).await;
        if let Err(error) = &pool
            && self.recover(error.clone(), language).await?
        {
            pool = self.pool(language, "", Occasion::Ahead).await;
        }
        pool.map(|(_, pool)| pool.fill(limits, 1))
    }

    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution> {
        self.refuse_unsupported(request)?;
        let limits = &request.limits;
        let (_turn, memory) = self.queue.admit(self.tier().ceiling(limits), limits).await?;
        let (isolation, pool, ready) = self.sandbox(request).await?;
        let mut in_use = InUse::new(ready, memory, pool, *limits);
        let mut execution =
            verdict::judge(supervise(in_use.sandbox(), request, host).await?, request, isolation);
        execution.toolchain = std::mem::take(&mut in_use.sandbox().toolchain);
        in_use.finish();
        Ok(execution)
    }
}
