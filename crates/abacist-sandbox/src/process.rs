//! The supervisor's handle on one sandbox.

use crate::{confirm::field, link::Link};
use abacist_lockdown::plan::Report;
use abacist_types::{ErrorKind::Setup, Result};
use rustix::process::{Signal, pidfd_send_signal};
use std::{
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::ExitStatusExt,
    },
    path::PathBuf,
    process::ExitStatus,
    time::Duration,
};
use tokio::net::{UnixStream, unix::pipe};

/// A locked-down process that waits for its program. All that it sends is untrusted.
pub struct Sandbox {
    pub channel: UnixStream,
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
    pub process: Process,
}

impl Sandbox {
    /// Takes the descriptors that come with [`Report::Locked`].
    pub(crate) fn new(status: Link, fds: Vec<OwnedFd>) -> io::Result<Self> {
        let [pidfd, proc, channel, stdin, stdout, stderr] =
            fds.try_into().map_err(|_| io::Error::other("too many files are open"))?;
        let process = Process { pidfd, proc, status };
        let channel = std::os::unix::net::UnixStream::from(channel);
        channel.set_nonblocking(true)?;
        Ok(Self {
            channel: UnixStream::from_std(channel)?,
            stdin: pipe::Sender::from_owned_fd(stdin)?,
            stdout: pipe::Receiver::from_owned_fd(stdout)?,
            stderr: pipe::Receiver::from_owned_fd(stderr)?,
            process,
        })
    }
}

/// How a program ended, and what it and its children used.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: ExitStatus,
    pub cpu: Duration,
    pub peak_memory_bytes: u64,
}

/// Dropping this kills every process in the sandbox.
pub struct Process {
    pub(crate) pidfd: OwnedFd,
    proc: OwnedFd,
    status: Link,
}

impl Process {
    /// Waits until the program and all that it started have gone. Safe to cancel.
    pub async fn ended(&self) -> Result<Ending> {
        match self.status.receive().await {
            Ok((Report::Exited(exit), _)) => Ok(Ending {
                status: ExitStatus::from_raw(exit.status),
                cpu: Duration::from_micros(exit.cpu_micros),
                peak_memory_bytes: exit.peak_memory_bytes,
            }),
            Ok((Report::Failed(error), _)) => Err(crate::link::explain(error)),
            _ => Err(Setup.error("the sandbox was killed from outside while the program ran")),
        }
    }

    /// Has init kill the program's whole tree, after which [`ended`](Self::ended) returns.
    pub fn stop(&self) {
        // It fails only if the sandbox has gone already.
        let _ = pidfd_send_signal(&self.pidfd, Signal::TERM);
    }

    pub fn is_alive(&self) -> bool {
        is_alive(&self.pidfd)
    }

    /// Whether the program's processes together hold more than `limit` bytes in memory.
    pub fn exceeds_memory(&self, limit: u64) -> bool {
        let processes: Vec<PathBuf> =
            fs::read_dir(format!("/proc/self/fd/{}", self.proc.as_raw_fd()))
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| {
                    entry.file_name().to_string_lossy().parse().is_ok_and(|pid: u32| pid > 1)
                })
                .map(|entry| entry.path())
                .collect();
        let resident = |process: &PathBuf| size(process, "status", "VmRSS");
        // Forks share pages, which only the proportional size counts once. It is slow to read.
        let proportional =
            |process: &PathBuf| size(process, "smaps_rollup", "Pss").or_else(|| resident(process));
        processes.iter().filter_map(resident).sum::<u64>() > limit
            && processes.iter().filter_map(proportional).sum::<u64>() > limit
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = pidfd_send_signal(&self.pidfd, Signal::KILL);
    }
}

/// A size from one of a process's files. A process whose first thread has ended shows its memory
/// only through the others.
fn size(process: &std::path::Path, file: &str, name: &str) -> Option<u64> {
    let read = |folder: PathBuf| {
        // The program chooses its own name, which need not be UTF-8.
        let bytes = fs::read(folder.join(file)).ok()?;
        field(&String::from_utf8_lossy(&bytes), name)?.strip_suffix(" kB")?.parse::<u64>().ok()
    };
    let kilobytes = read(process.into()).or_else(|| {
        fs::read_dir(process.join("task")).ok()?.flatten().find_map(|thread| read(thread.path()))
    });
    Some(kilobytes? * 1024)
}

pub(crate) fn is_alive(pidfd: &OwnedFd) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(pidfd, PollFlags::IN)], Some(&Timespec::default())) != Ok(1)
}
