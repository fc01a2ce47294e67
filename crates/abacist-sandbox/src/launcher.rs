//! The supervisor's handle on a launcher, and on all that it starts and leaves.

use crate::{Site, cgroup::Tree, claim::Claim, helpers, link::Link, remedy::explain};
use abacist_lockdown::plan::{LaunchPlan, Report, SetupError, SetupStep};
use abacist_types::{Context, Error, ErrorKind::Setup, Result, last_line};
use std::{
    io::{self, PipeReader},
    os::fd::{BorrowedFd, OwnedFd},
    process::{Child, Stdio},
    sync::OnceLock,
};

pub(crate) const CANNOT_CONNECT: &str = "cannot connect to the sandbox";

/// Errors that a later try may not meet.
const PASSING: &[i32] = &[libc::EMFILE, libc::ENFILE, libc::ENOMEM, libc::EAGAIN];

/// Why a sandbox could not be had.
#[derive(Clone)]
pub(crate) enum Fault {
    Step(SetupError),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Step(failed) => explain(&failed),
            Fault::Other(error) => error,
        }
    }
}

/// Dropping this ends all that the launcher started, and waits until that has gone.
pub(crate) struct Launcher {
    child: Child,
    pub control: Link,
    /// The standard error of the launcher and the fork server.
    complaints: PipeReader,
    cause_of_death: OnceLock<Fault>,
}

impl Launcher {
    pub async fn spawn(site: &Site) -> Result<Self> {
        let (control, far_control) = Link::pair().context(Setup, CANNOT_CONNECT)?;
        let (complaints, far_complaints) = io::pipe().context(Setup, CANNOT_CONNECT)?;
        rustix::io::ioctl_fionbio(&complaints, true).context(Setup, CANNOT_CONNECT)?;
        let mut command = helpers::launcher(&site.cache)?;
        command.arg("sandbox").stdin(far_control).stdout(Stdio::null()).stderr(far_complaints);
        let child = helpers::spawn(command).await?;
        Ok(Self { child, control, complaints, cause_of_death: OnceLock::new() })
    }

    /// Has the launcher remove these when it ends, and then makes them.
    pub async fn entrust(
        &self,
        folder: Option<&mut Claim>,
        cgroups: Option<&mut Tree>,
    ) -> Result<(), Fault> {
        let mut leftovers: Vec<_> = cgroups.iter().flat_map(|tree| tree.leftovers()).collect();
        leftovers.extend(folder.iter().map(|folder| folder.leftover.clone()));
        self.send(&leftovers, &[]).await?;
        if let Some(folder) = folder {
            (folder.make())
                .context(Setup, format_args!("cannot make {}", folder.path.display()))?;
        }
        cgroups.map_or(Ok(()), Tree::make).map_err(Fault::in_cgroup)
    }

    /// Returns the pidfd of what it has started.
    pub async fn launch(
        &self,
        plan: &LaunchPlan,
        fds: &[BorrowedFd<'_>],
    ) -> Result<OwnedFd, Fault> {
        self.send(plan, fds).await?;
        match self.control.receive().await {
            Ok((Report::Launched, mut fds)) => fds.pop().ok_or_else(|| self.died()),
            Ok((Report::Failed(error), _)) => Err(Fault::Step(error)),
            _ => Err(self.died()),
        }
    }

    pub async fn send(
        &self,
        plan: &impl serde::Serialize,
        fds: &[BorrowedFd<'_>],
    ) -> Result<(), Fault> {
        self.control.send(plan, fds).await.map_err(|_| self.died())
    }

    /// The descriptors that come from a new sandbox, once it is locked down.
    pub async fn await_lock_down(&self, status: &Link) -> Result<Vec<OwnedFd>, Fault> {
        match status.receive().await {
            Ok((Report::Locked, fds)) => Ok(fds),
            Ok((Report::Failed(error), _)) => Err(Fault::Step(error)),
            _ if !self.control.is_closed() => {
                Err(Setup.error("the sandbox was killed from outside while it started").into())
            }
            _ => Err(self.died()),
        }
    }

    pub fn has_died(&self) -> bool {
        self.cause_of_death.get().is_some() || self.control.is_closed()
    }

    pub fn died(&self) -> Fault {
        let find_cause = || {
            if let Some(error) = self.control.last_words() {
                return Fault::Step(error);
            }
            let mut said = [0; 8192];
            let length = rustix::io::read(&self.complaints, &mut said).unwrap_or(0);
            let reason = last_line(&said[..length]).unwrap_or("it gave no reason".into());
            Setup.error(format!("the sandbox's fork server stopped: {reason}")).into()
        };
        self.cause_of_death.get_or_init(find_cause).clone()
    }
}

impl Fault {
    pub fn in_cgroup(error: io::Error) -> Self {
        let step = SetupStep::Cgroup;
        Self::Step(SetupError { step, cause: error.to_string(), errno: error.raw_os_error() })
    }

    /// Notes a cgroup that does not work, so that the next try goes without.
    pub fn learn(self, site: &Site) -> Error {
        if let Self::Step(SetupError { step: SetupStep::Cgroup, cause, errno }) = &self
            && !errno.is_some_and(|errno| PASSING.contains(&errno))
        {
            site.cgroups.give_up(cause);
        }
        Error::from(self)
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        self.control.close();
        let _ = self.child.wait();
    }
}
