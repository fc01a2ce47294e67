//! The default tier: Linux namespaces, seccomp and Landlock.

use crate::{
    Capabilities, ForkServer, Sandbox, ServerSpec, Tier,
    confirm::Standing,
    helpers,
    link::{Link, explain},
    policy, process,
};
use abacist_lockdown::plan::Report;
use abacist_types::{Context, Error, ErrorKind::Setup, Isolation, Limits, Result};
use async_trait::async_trait;
use rustix::process::{Signal, pidfd_send_signal};
use std::{
    io::{self, PipeReader},
    os::fd::{AsFd, OwnedFd},
    path::PathBuf,
    process::{Child, Stdio},
    sync::OnceLock,
};

const CANNOT_CONNECT: &str = "cannot connect to the sandbox";

pub struct Namespaces {
    cache: PathBuf,
}

impl Namespaces {
    pub fn new(cache: PathBuf) -> Self {
        Self { cache }
    }
}

#[async_trait]
impl Tier for Namespaces {
    fn isolation(&self) -> Isolation {
        Isolation::Namespaces
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { mounts: false, network: false, fork: true }
    }

    async fn start(&self, spec: &ServerSpec) -> Result<Box<dyn ForkServer>> {
        let (control, far_control) = Link::pair().context(Setup, CANNOT_CONNECT)?;
        let (complaints, far_complaints) = io::pipe().context(Setup, CANNOT_CONNECT)?;
        rustix::io::ioctl_fionbio(&complaints, true).context(Setup, CANNOT_CONNECT)?;
        let mut command = helpers::launcher(&self.cache)?;
        command.arg("sandbox").stdin(far_control).stdout(Stdio::null()).stderr(far_complaints);
        let mut server = Server {
            launcher: helpers::spawn(command).await?,
            control,
            complaints,
            pidfd: None,
            cause_of_death: OnceLock::new(),
        };
        let (plan, confinement) = policy::plans(spec, helpers::library(&self.cache)?)?;
        server.control.send(&plan, &[]).await.map_err(|_| server.died())?;
        server.pidfd = match server.control.receive().await {
            Ok((Report::Launched, mut fds)) => fds.pop(),
            Ok((Report::Failed(error), _)) => return Err(explain(error)),
            _ => return Err(server.died()),
        };
        server.control.send(&confinement, &[]).await.map_err(|_| server.died())?;
        Ok(Box::new(server))
    }
}

struct Server {
    launcher: Child,
    control: Link,
    /// The standard error of the launcher and the fork server.
    complaints: PipeReader,
    pidfd: Option<OwnedFd>,
    cause_of_death: OnceLock<Error>,
}

impl Server {
    fn died(&self) -> Error {
        let find_cause = || {
            if let Some(error) = self.control.last_words() {
                return explain(error);
            }
            let mut said = [0; 8192];
            let length = rustix::io::read(&self.complaints, &mut said).unwrap_or(0);
            let said = String::from_utf8_lossy(&said[..length]);
            let last_line = said.trim().lines().last().unwrap_or("it gave no reason");
            Setup.error(format!("the sandbox's fork server stopped: {last_line}"))
        };
        self.cause_of_death.get_or_init(find_cause).clone()
    }

    fn confirm(&self, sandbox: &Sandbox) -> io::Result<()> {
        let server = Standing::of_pidfd(self.pidfd.as_ref().ok_or(io::ErrorKind::NotFound)?)?;
        let mut gaps = Standing::of_pidfd(&sandbox.process.pidfd)?.gaps(&server);
        gaps.extend(server.gaps(&Standing::of("self")?));
        if gaps.is_empty() { Ok(()) } else { Err(io::Error::other(gaps.join("; "))) }
    }
}

#[async_trait]
impl ForkServer for Server {
    async fn fork(&self, limits: &Limits) -> Result<Sandbox> {
        let (status, far_status) = Link::pair().context(Setup, CANNOT_CONNECT)?;
        let plan = policy::child_plan(limits);
        self.control.send(&plan, &[far_status.as_fd()]).await.map_err(|_| self.died())?;
        drop(far_status);
        let fds = match status.receive().await {
            Ok((Report::Locked, fds)) => fds,
            Ok((Report::Failed(error), _)) => return Err(explain(error)),
            _ => return Err(self.died()),
        };
        let sandbox = Sandbox::new(status, fds).context(Setup, CANNOT_CONNECT)?;
        self.confirm(&sandbox).context(Setup, "cannot confirm that the sandbox is locked down")?;
        Ok(sandbox)
    }

    fn is_alive(&self) -> bool {
        self.cause_of_death.get().is_none() && self.pidfd.as_ref().is_some_and(process::is_alive)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The launcher outlives the fork server, which the kernel keeps until its namespace is
        // empty. So after this wait, no process is left.
        match &self.pidfd {
            Some(pidfd) => drop(pidfd_send_signal(pidfd, Signal::KILL)),
            None => drop(self.launcher.kill()),
        }
        let _ = self.launcher.wait();
    }
}
