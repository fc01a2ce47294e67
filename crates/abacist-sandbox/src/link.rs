//! The supervisor's end of a control or status socket.

use abacist_lockdown::{
    plan::{Report, SetupError, SetupStep},
    wire,
};
use abacist_types::{Error, ErrorKind::Setup};
use std::{
    io,
    os::fd::{BorrowedFd, OwnedFd},
};
use tokio::{io::Interest, net::UnixDatagram};

/// Tokio has no type for a sequenced-packet socket, and this one serves to wait on any.
pub(crate) struct Link(UnixDatagram);

impl Link {
    /// A link, and the descriptor for its far end.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (near, far) = wire::pair()?;
        rustix::io::ioctl_fionbio(&near, true)?;
        Ok((Self(UnixDatagram::from_std(near.into())?), far))
    }

    pub async fn send(
        &self,
        plan: &impl serde::Serialize,
        fds: &[BorrowedFd<'_>],
    ) -> io::Result<()> {
        self.0.async_io(Interest::WRITABLE, || wire::send(&self.0, plan, fds)).await
    }

    pub async fn receive(&self) -> io::Result<(Report, Vec<OwnedFd>)> {
        self.0.async_io(Interest::READABLE, || wire::receive(&self.0)).await
    }

    /// The report of a failed set-up, if the far end left one before it went.
    pub fn last_words(&self) -> Option<SetupError> {
        // A peer that closes with our messages unread shows first as a reset.
        (0..2).find_map(|_| match wire::receive(&self.0) {
            Ok((Report::Failed(error), _)) => Some(error),
            _ => None,
        })
    }
}

pub(crate) fn explain(SetupError { step, cause }: SetupError) -> Error {
    const NAMESPACES: &str = "this host must allow unprivileged user namespaces, which Ubuntu \
        24.04 and Docker refuse by default; docs/sandbox.md has the settings. abacist never runs a \
        program outside its sandbox";
    const LANDLOCK: &str = "abacist needs Linux 5.14 or later, with `landlock` in the lsm= list";
    let (doing, hint) = match step {
        SetupStep::Namespaces => ("create namespaces", Some(NAMESPACES)),
        SetupStep::MapUser => ("map the sandbox's user", Some(NAMESPACES)),
        SetupStep::Root => ("build the sandbox's file tree", Some(NAMESPACES)),
        SetupStep::Proc => ("mount /proc", Some(NAMESPACES)),
        SetupStep::Scratch => ("mount the scratch folder", None),
        SetupStep::Pipes => ("connect the program's streams", None),
        SetupStep::Limits => ("set limits", None),
        SetupStep::Capabilities => ("drop capabilities", None),
        SetupStep::Landlock => ("enforce Landlock", Some(LANDLOCK)),
        SetupStep::Seccomp => ("install the seccomp filter", None),
        SetupStep::Fork => ("fork", None),
        SetupStep::Exec => ("start the interpreter", None),
    };
    let error = Setup.error(format!("the sandbox could not be set up: cannot {doing}: {cause}"));
    hint.into_iter().fold(error, Error::or_hint)
}
