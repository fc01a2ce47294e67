//! The executor that runs programs on this machine.

use crate::{
    ExecEvent, Executor, Holder, Host, Load, Profile, Unheard,
    binaries::{Binaries, Binary},
    files, grants,
    holder::LocalHolder,
    job::{Job, Stage},
    languages::runtime,
    pool::{InUse, Pool, Ready},
    queue::{Capacity, Queue},
    supervise::supervise,
    verdict,
};
use abacist_sandbox::{CgroupChoice, Cgroups, SCRATCH, ServerSpec, Site, Tier};
use abacist_toolchain::{Cache, NpmPin, Pin};
use abacist_types::{
    Attachment, Error,
    ErrorKind::{Setup, Usage},
    ExecRequest, Execution, Failure, FailureKind, Grants, Isolation, Language, Provisions, Result,
    content_hash,
};
use async_trait::async_trait;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::{
    sync::{Mutex, OnceCell},
    time::timeout,
};

/// No program has been sent yet, so a sandbox or fork server that died can simply be replaced.
const TRIES_TO_GET_A_SANDBOX: u32 = 4;
/// For each language.
const MOST_POOLS_WITH_INPUTS: usize = 2;
const TIME_TO_COLLECT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct RuntimeOptions {
    /// The user's own interpreter, in place of the one that abacist installs.
    pub python: Option<PathBuf>,
    pub python_packages: Vec<Pin>,
    pub node_packages: Vec<NpmPin>,
    pub bash_packages: Vec<Pin>,
    /// The browser, if it is not on PATH.
    pub chromium: Option<PathBuf>,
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
    Now,
}

/// A language's toolchain, and its fork servers. Each has a lock of its own, so that one's
/// installation holds up no other.
#[derive(Default)]
struct Servers {
    installed: OnceCell<ServerSpec>,
    /// The oldest first.
    pools: Mutex<Vec<(PoolKey, Arc<Pool>)>>,
}

#[derive(PartialEq)]
struct PoolKey {
    /// A fork costs more the more there is to copy.
    preloads: Vec<String>,
    compiles: bool,
    /// A sandbox that is locked down can be shown no more files.
    inputs: Vec<Attachment>,
    /// A fork server goes on showing a folder that has been removed from the cache, now empty.
    inodes: Vec<Option<u64>>,
    provisions: Provisions,
    has_a_browser: bool,
}

impl PoolKey {
    fn is_for_any_request(&self) -> bool {
        self.inputs.is_empty() && self.provisions == Provisions::default() && !self.has_a_browser
    }
}

pub struct LocalExecutor {
    cache: Cache,
    options: RuntimeOptions,
    site: Site,
    first_choice: Arc<dyn Tier>,
    fallback: OnceLock<Arc<dyn Tier>>,
    servers: HashMap<Language, Servers>,
    binaries: Binaries,
    queue: Arc<Queue>,
}

impl LocalExecutor {
    pub fn new(cache: Cache, options: RuntimeOptions) -> Result<Self> {
        let site = options.site(&cache);
        Ok(Self {
            first_choice: site.tier(options.isolation.unwrap_or(Isolation::Namespaces))?,
            fallback: OnceLock::new(),
            servers: Language::all().map(|language| (language, Servers::default())).collect(),
            binaries: Binaries::in_cache(&cache.root),
            queue: Queue::new(options.capacity).into(),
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

    fn job<'a>(&self, request: &'a ExecRequest, stage: Stage<'a>) -> Job<'a> {
        Job::new(request, stage, self.tier().isolation())
    }

    async fn installed(&self, language: Language) -> Result<&ServerSpec> {
        let install = || crate::install(language, &self.cache, &self.options);
        self.servers[&language].installed.get_or_try_init(install).await
    }

    async fn pool(&self, job: &Job<'_>, occasion: Occasion) -> Result<Arc<Pool>> {
        let (language, compiles) = (job.request.program.language, job.is_compiling());
        // What a compiler makes is kept by its source, so it must not see the data.
        let (inputs, provisions): (Vec<_>, _) = if compiles {
            Default::default()
        } else {
            (job.request.inputs.clone(), job.request.provisions.clone())
        };
        // A mount's folder, or a session's, is for one sandbox.
        let is_shared = provisions.folders.is_empty() && provisions.vault.is_none();
        let has_a_browser = job.request.grants.browser;
        let inodes = files::inodes(&inputs, &self.cache.root);
        let key = PoolKey {
            preloads: job.preloads(),
            compiles,
            inputs,
            inodes,
            provisions,
            has_a_browser,
        };
        let mut pools = self.servers[&language].pools.lock().await;
        let tier = self.tier();
        if let Some((_, pool)) = pools.iter().find(|(own, _)| *own == key)
            && pool.isolation == tier.isolation()
            // A dead server's sandboxes can look well until its launcher has killed them.
            && pool.is_alive()
        {
            return Ok(pool.clone());
        }
        let mut spec = self.installed(language).await?.clone();
        let rehearses = occasion == Occasion::Ahead || self.options.spares > 0;
        spec.command.extend(runtime(language).arguments(&key.preloads, rehearses));
        if !compiles {
            grants::furnish(&mut spec, job.request)?;
        }
        if has_a_browser {
            runtime(language).add_browser(&mut spec, &self.cache, &self.options).await?;
        }
        files::attach(&mut spec, &key.inputs, &self.cache.root)?;
        let budget = self.queue.for_spares(tier.waiting_bytes() + job.profile.own_bytes);
        let server = tier.start(&spec).await?;
        let spares = if is_shared { self.options.spares } else { 0 };
        let pool = Arc::new(Pool::new(server, job.profile, tier.isolation(), spares, budget));
        if !is_shared {
            return Ok(pool);
        }
        pools.retain(|(own, _)| *own != key);
        pools.push((key, pool.clone()));
        let with_inputs: Vec<_> =
            (0..pools.len()).filter(|&index| !pools[index].0.is_for_any_request()).collect();
        if with_inputs.len() > MOST_POOLS_WITH_INPUTS {
            pools.remove(with_inputs[0]);
        }
        Ok(pool)
    }

    /// Tries again for as long as that could give another outcome.
    async fn persistently<T, Trying: Future<Output = Result<T>>>(
        &self,
        job: &Job<'_>,
        attempt: impl Fn() -> Trying,
    ) -> Result<T> {
        let mut tries = 0;
        loop {
            tries += 1;
            // The tier may now be another.
            self.refuse_unsupported(job)?;
            match attempt().await {
                Err(error)
                    if self.recover(error.clone(), job.request.program.language)?
                        && tries < TRIES_TO_GET_A_SANDBOX => {}
                outcome => return outcome,
            }
        }
    }

    async fn sandbox_for(&self, job: &Job<'_>) -> Result<(Ready, Arc<Pool>)> {
        let take = async || {
            let pool = self.pool(job, Occasion::Now).await?;
            Ok((pool.take(&job.limits).await?, pool))
        };
        self.persistently(job, take).await
    }

    /// Also returns what a compiler has made.
    async fn carry_out(
        &self,
        job: &Job<'_>,
        host: &dyn Host,
    ) -> Result<(Execution, Option<Binary>)> {
        let limits = &job.limits;
        self.refuse_unsupported(job)?;
        let (_turn, memory) = match host.serves_another() {
            true => (None, None),
            false => Some(
                self.queue
                    .admit(host.tenant(), self.tier().ceiling(limits), &job.stated_limits)
                    .await?,
            )
            .unzip(),
        };
        let (ready, pool) = self.sandbox_for(job).await?;
        let mut in_use = InUse::new(ready, memory, pool.clone(), *limits);
        let sandbox = in_use.sandbox();
        // What has killed this sandbox may have hit the others, which take a moment to show it.
        let mut observed = supervise(sandbox, job, host, &self.cache)
            .await
            .inspect_err(|_| pool.discard_spares())?;
        let compiled = observed.report.as_mut().and_then(|report| report.compiled.take());
        let binary =
            compiled.map(|compiled| Binary { compiled, findings: observed.findings.clone() });
        let binds = &self.installed(job.request.program.language).await?.binds;
        let mut paths: Vec<_> =
            binds.iter().map(|(source, target)| (&**source, &**target)).collect();
        paths.extend(sandbox.process.host_folder().map(|folder| (folder, Path::new(SCRATCH))));
        let mut execution = verdict::judge(observed, job, pool.isolation, &paths);
        files::blame_a_full_disk(&execution, sandbox.process.host_folder())?;
        if execution.error.is_none() && !job.is_compiling() {
            let most_bytes =
                if host.serves_another() { limits.disk_bytes } else { files::MOST_ARTIFACT_BYTES };
            let late = |_| Setup.error("the sandbox did not hand over the program's files in time");
            let collected = timeout(TIME_TO_COLLECT, sandbox.process.collect(most_bytes))
                .await
                .map_err(late)??;
            files::add_artifacts(&mut execution, collected, most_bytes);
        }
        execution.toolchain = std::mem::take(&mut sandbox.toolchain);
        in_use.finish();
        Ok((execution, binary))
    }

    /// With no grant, a program has no effect outside its sandbox, and so can start again unseen.
    async fn try_first(
        &self,
        request: &ExecRequest,
        timeout_ms: u64,
        host: &dyn Host,
    ) -> Result<Option<Execution>> {
        let (execution, _) = self
            .carry_out(&self.job(request, Stage::FirstTry(timeout_ms)), &Unheard(host.tenant()))
            .await?;
        // Interpreted code also takes more memory and more stack.
        let is_the_programs_own = |failure: &Failure| {
            matches!(failure.kind, FailureKind::Syntax | FailureKind::Blocked)
                || failure.kind == FailureKind::Runtime
                    && !["Killed", "StackOverflowError"].contains(&&*failure.name)
        };
        if !execution.error.as_ref().is_none_or(is_the_programs_own) {
            return Ok(None);
        }
        host.on_event(ExecEvent::Stdout(execution.stdout.as_bytes()));
        host.on_event(ExecEvent::Stderr(execution.stderr.as_bytes()));
        Ok(Some(execution))
    }

    async fn compile_and_run(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution> {
        let ExecRequest { program, policy, allow_imports, answering, explains, .. } = request;
        // Its paths hold the hashes of the toolchain and the harness.
        let toolchain = self.installed(program.language).await?;
        let lifted = grants::lifted(&request.grants);
        let traps_overflow = *answering || !request.tables.is_empty();
        let key = content_hash(format!(
            "{:?}",
            (
                toolchain,
                program,
                policy,
                allow_imports,
                traps_overflow,
                explains,
                lifted,
                host.tenant()
            )
        ));
        let (binary, compile_ms) = match self.binaries.find(&key) {
            Some(binary) => (binary, None),
            None => match self
                .carry_out(&self.job(request, Stage::Compile), &Unheard(host.tenant()))
                .await?
            {
                (execution, Some(binary)) if execution.error.is_none() => {
                    // If it cannot be kept, the next run only compiles again.
                    let _ = self.binaries.keep(&key, &binary);
                    (binary, Some(execution.usage.wall_ms))
                }
                (execution, _) => return Ok(execution),
            },
        };
        let (mut execution, _) =
            self.carry_out(&self.job(request, Stage::Run(&binary)), host).await?;
        execution.usage.compile_ms = compile_ms;
        Ok(execution)
    }

    /// Whether another try could give a sandbox. Steps down a tier where that is allowed.
    fn recover(&self, error: Error, language: Language) -> Result<bool> {
        if let Some(why) = self.site.cgroups.take_news() {
            let notice = format!(
                "Cgroups cannot be used here, so the watchdog alone holds the memory limit: {why}"
            );
            self.cache.observer.notice(notice);
        }
        if !self.first_choice.is_refused() || self.fallback.get().is_some() {
            return Ok(error.kind != Usage && self.servers[&language].installed.initialized());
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
    fn refuse_unsupported(&self, &Job { request, profile, .. }: &Job) -> Result<()> {
        if !request.grants.functions.is_empty() && profile.database_is.is_none() {
            return Err(Usage
                .error(format!("{} cannot call the host's functions", request.program.language)));
        }
        let can = self.tier().capabilities();
        let missing = [
            ("network grants", request.grants.has_network() && !can.network),
            ("mounts", !request.grants.mounts.is_empty() && !can.mounts),
            ("a browser", request.grants.browser && !can.network),
        ];
        match missing.into_iter().find(|&(_, is_missing)| is_missing) {
            Some((what, _)) => Err(Usage
                .error(format!("the {} tier cannot take {what}", self.tier().isolation()))
                .or_hint(
                    "the namespaces tier can; `abacist doctor` says whether this host has it",
                )),
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn prepare(&self, request: &ExecRequest) -> Result<()> {
        if !request.grants.mounts.is_empty() || request.provisions.vault.is_some() {
            self.refuse_unsupported(&self.job(request, Stage::Interpret))?;
            return self.installed(request.program.language).await.map(drop);
        }
        let compiles = Profile::of(request.program.language).compiles();
        for stage in [Stage::Interpret].into_iter().chain(compiles.then_some(Stage::Compile)) {
            let job = &self.job(request, stage);
            self.persistently(job, || self.pool(job, Occasion::Ahead)).await?.fill(&job.limits, 1);
        }
        Ok(())
    }

    fn offers(&self, language: Language) -> bool {
        Profile::of(language)
            .large_toolchain
            .is_none_or(|toolchain| toolchain.folder(&self.cache).exists())
    }

    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution> {
        let profile = Profile::of(request.program.language);
        if request.session.is_some() {
            return Err(Usage.error("a session's program needs the sandbox that holds its state"));
        }
        if let Some(timeout_ms) =
            profile.first_try_ms.filter(|_| request.grants == Grants::default())
            && let Some(execution) = self.try_first(request, timeout_ms, host).await?
        {
            return Ok(execution);
        }
        match profile.compiler {
            Some(_) => self.compile_and_run(request, host).await,
            None => Ok(self.carry_out(&self.job(request, Stage::Interpret), host).await?.0),
        }
    }

    async fn hold(&self, request: &ExecRequest, _tenant: &str) -> Result<Box<dyn Holder>> {
        if request.program.language != Language::Python {
            return Err(Usage.error(format!("{} holds no state", request.program.language)));
        }
        let job = self.job(request, Stage::Hold);
        let (ready, pool) = self.sandbox_for(&job).await?;
        let ceiling = self.tier().ceiling(&job.limits);
        let (queue, cache) = (self.queue.clone(), self.cache.clone());
        Ok(Box::new(LocalHolder::new(ready, pool, queue, cache, &job, ceiling).await?))
    }

    fn load(&self) -> Load {
        let pools = self.servers.values().filter_map(|servers| servers.pools.try_lock().ok());
        let warm = pools.map(|pools| pools.iter().map(|(_, pool)| pool.warm()).sum::<usize>());
        Load { warm: warm.sum(), ..self.queue.load() }
    }
}
