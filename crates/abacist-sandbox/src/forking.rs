//! The two tiers that fork on the host's kernel: `namespaces`, and `landlock` where it has none.

use crate::{
    Capabilities, ForkServer, Sandbox, ServerSpec, Site, Tier,
    cgroup::Tree,
    claim::Claim,
    confirm::{ALL_NAMESPACES, Standing},
    launcher::{CANNOT_CONNECT, Fault, Launcher},
    link::Link,
    policy::{self, Policy},
    process::{self, Process},
    remedy,
};
use abacist_lockdown::{gauge::Staged, plan::Walls};
use abacist_types::{Context, Error, ErrorKind::Setup, Isolation, Limits, Result};
use async_trait::async_trait;
use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

/// The pages that a warm-up has touched, init, and the kernel's own memory for a sandbox.
const WAITING_BYTES: u64 = 32 << 20;

#[derive(Clone)]
pub(crate) struct Forking {
    site: Site,
    walls: Walls,
    /// Settled by the first sandbox, or by the first refusal.
    is_allowed: Arc<OnceLock<bool>>,
}

impl Forking {
    pub fn new(site: &Site, walls: Walls) -> Self {
        Self { site: site.clone(), walls, is_allowed: Arc::default() }
    }

    fn learn(&self, fault: Fault) -> Error {
        if matches!(&fault, Fault::Step(failed) if remedy::refuses_namespaces(failed)) {
            self.is_allowed.get_or_init(|| false);
        }
        fault.learn(&self.site)
    }

    async fn launch(&self, spec: &ServerSpec) -> Result<Server, Fault> {
        let mut cgroups = Tree::name(&self.site.cgroups)?;
        let mut folder = (self.walls == Walls::Landlock).then(Claim::temporary).transpose()?;
        let launcher = Launcher::spawn(&self.site).await?;
        launcher.entrust(folder.as_mut(), cgroups.as_mut()).await?;
        let policy = Policy::new(self.walls, spec, &self.site.cache)?;
        let plan = policy.launch_plan(folder.as_ref().map(|folder| &*folder.path))?;
        let pidfd = launcher.launch(&plan, &[]).await?;
        launcher.send(&policy.confinement(cgroups.is_some())?, &[]).await?;
        Ok(Server {
            launcher,
            pidfd,
            policy,
            standing: OnceLock::new(),
            cgroups: cgroups.map(Arc::new),
            folder,
            forks: AtomicU64::new(0),
            tier: self.clone(),
        })
    }
}

#[async_trait]
impl Tier for Forking {
    fn isolation(&self) -> Isolation {
        if self.walls == Walls::Landlock { Isolation::Landlock } else { Isolation::Namespaces }
    }

    fn capabilities(&self) -> Capabilities {
        let has_namespaces = self.walls == Walls::Namespaces;
        Capabilities { mounts: has_namespaces, network: has_namespaces }
    }

    async fn start(&self, spec: &ServerSpec) -> Result<Box<dyn ForkServer>> {
        Ok(Box::new(self.launch(spec).await.map_err(|fault| self.learn(fault))?))
    }

    fn waiting_bytes(&self) -> u64 {
        WAITING_BYTES
    }

    fn is_refused(&self) -> bool {
        self.is_allowed.get() == Some(&false)
    }
}

struct Server {
    /// First, so that its processes have gone before their cgroups and folder do.
    launcher: Launcher,
    pidfd: OwnedFd,
    policy: Policy,
    standing: OnceLock<Standing>,
    cgroups: Option<Arc<Tree>>,
    folder: Option<Claim>,
    forks: AtomicU64,
    tier: Forking,
}

impl Server {
    async fn make_sandbox(&self, limits: &Limits) -> Result<Sandbox, Fault> {
        let seat = self.cgroups.as_ref().map(|tree| tree.seat(self.tier.ceiling(limits)));
        // A launcher removes its cgroups when its server has gone.
        let has_gone = || !process::are_alive([&self.pidfd]);
        let seat = (seat.transpose()).map_err(|error| {
            if has_gone() { self.launcher.died() } else { Fault::in_cgroup(error) }
        })?;
        let own_folder = (self.folder.as_ref())
            .map(|folder| folder.path.join(self.forks.fetch_add(1, Relaxed).to_string()));
        let scratch = own_folder.clone().unwrap_or(policy::SCRATCH.into());
        let mut plan = self.policy.child_plan(limits, vec![scratch]);
        let (status, far_status) = Link::pair().context(Setup, CANNOT_CONNECT)?;
        let mut fds = vec![far_status.as_fd()];
        if let Some(seat) = &seat {
            plan.cgroup_files = seat.joins().len();
            fds.extend(seat.joins().chain(seat.folder()));
        }
        self.launcher.send(&plan, &fds).await?;
        drop(far_status);
        let fds = self.launcher.await_lock_down(&status).await?;
        let staged = Some(self.policy.writable_mounts())
            .filter(|folders| !folders.is_empty())
            .map(Staged::new);
        let sandbox = Sandbox::forked(status, fds, seat, own_folder, staged)
            .context(Setup, CANNOT_CONNECT)?;
        (self.confirm(&sandbox.process))
            .context(Setup, "cannot confirm that the sandbox is locked down")?;
        self.tier.is_allowed.get_or_init(|| true);
        Ok(sandbox)
    }

    fn confirm(&self, process: &Process) -> io::Result<()> {
        let own = if self.tier.walls == Walls::Namespaces { ALL_NAMESPACES } else { &[] };
        let server = match self.standing.get() {
            Some(confirmed) => confirmed,
            None => {
                let server = Standing::of(process::pid_of(&self.pidfd)?, own)?;
                server.confirm_within(&Standing::of("self", own)?)?;
                self.standing.get_or_init(|| server)
            }
        };
        let program = process.program().ok_or(io::ErrorKind::NotFound)?;
        Standing::of(program, own)?.confirm_within(server)?;
        process.confirm_cgroup(program)
    }
}

#[async_trait]
impl ForkServer for Server {
    async fn fork(&self, limits: &Limits) -> Result<Sandbox> {
        self.make_sandbox(limits).await.map_err(|fault| self.tier.learn(fault))
    }

    fn is_alive(&self) -> bool {
        let has_lost_cgroups =
            self.cgroups.is_some() && self.tier.site.cgroups.hierarchy().is_err();
        !has_lost_cgroups && !self.launcher.has_died() && process::are_alive([&self.pidfd])
    }
}
