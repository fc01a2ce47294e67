//! The executor that runs programs on this machine.

use crate::{
    ExecEvent, Executor, Host, LanguageProfile, Load, RuntimeOptions, SessionSandbox, SilentHost,
    binaries::{Binaries, Binary},
    files, grants,
    job::{JobStage, SandboxJob},
    languages::runtime,
    outcome,
    pool::{BusySandbox, Pool, ReadySandbox},
    queue::Queue,
    session::{Branch, LocalSession},
    supervise::supervise,
};
use abacist_sandbox::{HostEnvironment, SCRATCH, ServerSpec, Tier};
use abacist_toolchain::Cache;
use abacist_types::{
    Attachment, Error,
    ErrorKind::{Setup, Usage},
    ExecRequest, Execution, Failure, FailureKind, Grants, Isolation, Language, Provisions, Result,
    content_hash,
};
use async_trait::async_trait;
use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::{
    sync::{Mutex, OnceCell},
    time::timeout,
};

/// No program has been sent yet, so a sandbox or fork server that died can simply be replaced.
const TRIES_TO_GET_A_SANDBOX: u32 = 4;
/// How many pools that were made for particular inputs or grants each language keeps.
const MAX_POOLS_WITH_INPUTS: usize = 2;
const COLLECT_TIMEOUT: Duration = Duration::from_secs(60);

/// When a pool's first sandbox is needed.
#[derive(Clone, Copy, PartialEq)]
enum Urgency {
    /// There is time to warm a sandbox before its program comes.
    Ahead,
    /// A program is waiting.
    Now,
}

/// A language's toolchain, and its fork servers. Each has a lock of its own, so that one's
/// installation holds up no other.
#[derive(Default)]
struct LanguagePools {
    installed: OnceCell<ServerSpec>,
    /// The language's pools, the oldest first.
    pools: Mutex<Vec<(PoolKey, Arc<Pool>)>>,
}

/// What two requests must have in common to share a fork server.
///
/// A sandbox is locked down before its program arrives, and can be shown no more files after that.
/// To show it the whole data cache would show it other runs' data. So each set of inputs and grants
/// has its own fork server, and each language keeps its two newest. One with a mount or a session
/// is not shared at all.
#[derive(PartialEq)]
struct PoolKey {
    /// The libraries that the server has loaded. A fork costs more the more there is to copy.
    preloads: Vec<String>,
    compiles: bool,
    /// The files that the server's sandboxes are shown.
    inputs: Vec<Attachment>,
    /// The inodes of the inputs' folders. If a folder is removed from the cache and made again, an
    /// old fork server goes on showing the removed one, now empty.
    inodes: Vec<Option<u64>>,
    provisions: Provisions,
    has_a_browser: bool,
}

impl PoolKey {
    fn is_for_any_request(&self) -> bool {
        self.inputs.is_empty() && self.provisions == Provisions::default() && !self.has_a_browser
    }
}

/// Runs programs in sandboxes on this machine.
pub struct LocalExecutor {
    cache: Cache,
    options: RuntimeOptions,
    host_environment: HostEnvironment,
    first_choice: Arc<dyn Tier>,
    fallback: OnceLock<Arc<dyn Tier>>,
    servers: HashMap<Language, LanguagePools>,
    binaries: Binaries,
    queue: Arc<Queue>,
}

impl LocalExecutor {
    pub fn new(cache: Cache, options: RuntimeOptions) -> Result<Self> {
        let host_environment = options.host_environment(&cache);
        Ok(Self {
            first_choice: host_environment
                .tier(options.isolation.unwrap_or(Isolation::Namespaces))?,
            fallback: OnceLock::new(),
            servers: Language::all().map(|language| (language, LanguagePools::default())).collect(),
            binaries: Binaries::in_cache(&cache.root),
            queue: Queue::new(options.capacity).into(),
            cache,
            options,
            host_environment,
        })
    }

    /// The cgroups in use, or why there are none.
    pub fn cgroups(&self) -> Result<String, String> {
        self.host_environment.cgroups.describe()
    }

    /// Whether the host's own rules have refused the tier of first choice.
    pub fn is_refused(&self) -> bool {
        self.first_choice.is_refused()
    }

    fn tier(&self) -> &dyn Tier {
        &**self.fallback.get().unwrap_or(&self.first_choice)
    }

    fn job<'a>(&self, request: &'a ExecRequest, stage: JobStage<'a>) -> SandboxJob<'a> {
        SandboxJob::new(request, stage, self.tier().isolation())
    }

    async fn installed(&self, language: Language) -> Result<&ServerSpec> {
        let install = || crate::install(language, &self.cache, &self.options);
        self.servers[&language].installed.get_or_try_init(install).await
    }

    /// The pool for a job. Starts its fork server, if none fits.
    async fn pool(&self, job: &SandboxJob<'_>, urgency: Urgency) -> Result<Arc<Pool>> {
        let (language, compiles) = (job.request.program.language, job.is_compiling());
        // What a compiler makes is cached by its source alone, so it must not see the data.
        let (inputs, provisions): (Vec<_>, _) = if compiles {
            Default::default()
        } else {
            (job.request.inputs.clone(), job.request.provisions.clone())
        };
        // A mount's folder, or a session's, is for one sandbox.
        let is_shared = provisions.folders.is_empty() && provisions.state_folder.is_none();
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
        let rehearses = urgency == Urgency::Ahead || self.options.spares > 0;
        spec.command.extend(runtime(language).arguments(&key.preloads, rehearses));
        if !compiles {
            grants::add_to_spec(&mut spec, job.request)?;
        }
        if has_a_browser {
            runtime(language).add_browser(&mut spec, &self.cache, &self.options).await?;
        }
        files::attach(&mut spec, &key.inputs, &self.cache.root)?;
        let budget = self.queue.for_spares(tier.waiting_bytes() + job.profile.overhead_bytes);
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
        if with_inputs.len() > MAX_POOLS_WITH_INPUTS {
            pools.remove(with_inputs[0]);
        }
        Ok(pool)
    }

    /// Calls `attempt` again after an error, for as long as another try could succeed.
    async fn with_retries<T, Trying: Future<Output = Result<T>>>(
        &self,
        job: &SandboxJob<'_>,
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

    async fn sandbox_for(&self, job: &SandboxJob<'_>) -> Result<(ReadySandbox, Arc<Pool>)> {
        let take = async || {
            let pool = self.pool(job, Urgency::Now).await?;
            Ok((pool.take(&job.limits).await?, pool))
        };
        self.with_retries(job, take).await
    }

    /// Runs one job in a fresh sandbox. A job that compiles also returns its binary.
    async fn run_job(
        &self,
        job: &SandboxJob<'_>,
        host: &dyn Host,
    ) -> Result<(Execution, Option<Binary>)> {
        let limits = &job.limits;
        self.refuse_unsupported(job)?;
        let (_turn, memory) = if host.serves_another() {
            (None, None)
        } else {
            let ceiling = self.tier().ceiling(limits);
            let (turn, memory) =
                self.queue.admit(host.tenant(), ceiling, &job.stated_limits).await?;
            (Some(turn), Some(memory))
        };
        let (ready, pool) = self.sandbox_for(job).await?;
        let mut in_use = BusySandbox::new(ready, memory, pool.clone(), *limits);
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
        let mut execution = outcome::build_execution(observed, job, pool.isolation, &paths);
        files::blame_a_full_disk(&execution, sandbox.process.host_folder())?;
        if execution.error.is_none() && !job.is_compiling() {
            let max_bytes =
                if host.serves_another() { limits.disk_bytes } else { files::MAX_ARTIFACT_BYTES };
            let late = |_| Setup.error("the sandbox did not hand over the program's files in time");
            let collected = timeout(COLLECT_TIMEOUT, sandbox.process.collect(max_bytes))
                .await
                .map_err(late)??;
            files::add_artifacts(&mut execution, collected, max_bytes);
        }
        execution.toolchain = std::mem::take(&mut sandbox.toolchain);
        in_use.finish();
        Ok((execution, binary))
    }

    /// Runs a program briefly with the runtime's JIT compiler off. `None` if it must run again with
    /// the compiler on. That is safe only for a program with no grant, which has no effect outside
    /// its sandbox.
    async fn try_first(
        &self,
        request: &ExecRequest,
        timeout_ms: u64,
        host: &dyn Host,
    ) -> Result<Option<Execution>> {
        let (execution, _) = self
            .run_job(&self.job(request, JobStage::FirstTry(timeout_ms)), &SilentHost(host.tenant()))
            .await?;
        // A limit or a crash may be the interpreter's fault: interpreted code takes more time,
        // memory and stack.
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
        // The spec's paths hold the hashes of the toolchain and the harness, so the key covers
        // both.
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
                .run_job(&self.job(request, JobStage::Compile), &SilentHost(host.tenant()))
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
            self.run_job(&self.job(request, JobStage::Run(&binary)), host).await?;
        execution.usage.compile_ms = compile_ms;
        Ok(execution)
    }

    /// Whether another try could give a sandbox. Steps down a tier where that is allowed.
    fn recover(&self, error: Error, language: Language) -> Result<bool> {
        if let Some(why) = self.host_environment.cgroups.take_failure_notice() {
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
        if self.fallback.set(self.host_environment.tier(Isolation::Landlock)?).is_ok() {
            self.cache.observer.notice(
                "This host refuses user namespaces, so programs run in the weaker landlock tier. \
                 `abacist doctor` has the remedy.",
            );
        }
        Ok(true)
    }

    /// Fails if the language or the tier lacks something that the request needs. A request is
    /// honoured in full, or refused.
    fn refuse_unsupported(&self, &SandboxJob { request, profile, .. }: &SandboxJob) -> Result<()> {
        if request.grants.callable().next().is_some() && profile.database_prompt.is_none() {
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
        if !request.grants.mounts.is_empty() || request.provisions.state_folder.is_some() {
            self.refuse_unsupported(&self.job(request, JobStage::Interpret))?;
            return self.installed(request.program.language).await.map(drop);
        }
        let compiles = LanguageProfile::of(request.program.language).compiles();
        let stages: &[JobStage] = if compiles {
            &[JobStage::Interpret, JobStage::Compile]
        } else {
            &[JobStage::Interpret]
        };
        for &stage in stages {
            let job = &self.job(request, stage);
            self.with_retries(job, || self.pool(job, Urgency::Ahead)).await?.fill(&job.limits, 1);
        }
        Ok(())
    }

    fn offers(&self, language: Language) -> bool {
        LanguageProfile::of(language)
            .large_toolchain
            .is_none_or(|toolchain| toolchain.folder(&self.cache).exists())
    }

    async fn execute(&self, request: &ExecRequest, host: &dyn Host) -> Result<Execution> {
        let profile = LanguageProfile::of(request.program.language);
        if request.session.is_some() {
            return Err(Usage.error("a session's program needs the sandbox that holds its state"));
        }
        if let Some(timeout_ms) = profile.first_try_ms
            && request.grants == Grants::default()
            && let Some(execution) = self.try_first(request, timeout_ms, host).await?
        {
            return Ok(execution);
        }
        match profile.compiler {
            Some(_) => self.compile_and_run(request, host).await,
            None => Ok(self.run_job(&self.job(request, JobStage::Interpret), host).await?.0),
        }
    }

    async fn open_session(
        &self,
        request: &ExecRequest,
        _tenant: &str,
    ) -> Result<Box<dyn SessionSandbox>> {
        if request.program.language != Language::Python {
            return Err(Usage.error(format!("{} holds no state", request.program.language)));
        }
        let job = self.job(request, JobStage::Hold);
        let (ready, pool) = self.sandbox_for(&job).await?;
        let ceiling = self.tier().ceiling(&job.limits);
        let (queue, cache) = (self.queue.clone(), self.cache.clone());
        let session = LocalSession::new(ready, pool, queue, cache, &job, ceiling).await?;
        Ok(Box::new(Branch::first(session)))
    }

    fn load(&self) -> Load {
        let pools = self.servers.values().filter_map(|servers| servers.pools.try_lock().ok());
        let warm = pools.map(|pools| pools.iter().map(|(_, pool)| pool.warm()).sum::<usize>());
        Load { warm: warm.sum(), ..self.queue.load() }
    }
}
