//! The supervisor's handle on one sandbox.

use crate::{
    cgroup::Seat,
    collect::{Collected, collect},
    confirm::require,
    gvisor::Guest,
    link::Link,
    policy::{SCRATCH, WORK},
};
use abacist_lockdown::{
    cpu_micros_of, field,
    gauge::{Care, Extent, Gauge, Staged},
    plan::{Order, Reading, Report},
    streams::Streams,
};
use abacist_types::{Context, ErrorKind::Setup, Limits, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, kill_process_group, pidfd_send_signal},
};
use std::{
    fmt::Display,
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::ExitStatusExt,
    },
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::net::{TcpListener, UnixStream, unix::pipe};

/// A locked-down process that waits for its program. All that it sends is untrusted.
pub struct Sandbox {
    pub channel: UnixStream,
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
    pub process: Process,
    /// Each connection to it is the program's.
    pub proxy: Option<TcpListener>,
}

impl Sandbox {
    pub(crate) fn new(process: Process, streams: Streams) -> io::Result<Self> {
        let [channel, stdin, stdout, stderr] = streams;
        let channel = std::os::unix::net::UnixStream::from(channel);
        channel.set_nonblocking(true)?;
        Ok(Self {
            channel: UnixStream::from_std(channel)?,
            stdin: pipe::Sender::from_owned_fd(stdin)?,
            stdout: pipe::Receiver::from_owned_fd(stdout)?,
            stderr: pipe::Receiver::from_owned_fd(stderr)?,
            process,
            proxy: None,
        })
    }

    /// Takes the descriptors that come with [`Report::Locked`]. `folder` is the scratch folder of
    /// a sandbox that has no namespaces.
    pub(crate) fn forked(
        status: Link,
        mut fds: Vec<OwnedFd>,
        seat: Option<Seat>,
        folder: Option<PathBuf>,
        staged: Option<Staged>,
    ) -> io::Result<Self> {
        let proxy = fds.split_off(fds.len().min(8)).pop().map(std::net::TcpListener::from);
        proxy.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        let [init, program, proc, fuse, channel, stdin, stdout, stderr] =
            fds.try_into().map_err(|_| io::Error::other("too many files are open"))?;
        let pid = pid_of(&program)?;
        let extent = folder.map_or(Extent::Namespace, |folder| Extent::Group(pid, folder));
        let place = Place::Host {
            init,
            program,
            fuse,
            pid,
            gauge: Gauge::new(proc, extent).with_staged(staged).into(),
        };
        let sandbox =
            Self::new(Process::new(status, place, seat), [channel, stdin, stdout, stderr])?;
        Ok(Self { proxy: proxy.map(TcpListener::from_std).transpose()?, ..sandbox })
    }
}

/// How a program ended, and what it and its children used.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: ExitStatus,
    pub used: Reading,
}

enum Place {
    Host { init: OwnedFd, program: OwnedFd, fuse: OwnedFd, pid: Pid, gauge: Box<Gauge> },
    Guest { latest: Mutex<Reading>, is_measuring: AtomicBool, _guest: Box<Guest> },
}

/// Dropping this kills every process in the sandbox.
pub struct Process {
    status: Link,
    place: Place,
    seat: Option<Seat>,
    /// CPU time before the program came: its process's, and its cgroup's.
    warm_up: (u64, u64),
    is_empty: AtomicBool,
    /// Its init waits to be told what to do with the program's files.
    offers_files: AtomicBool,
}

impl Process {
    fn new(status: Link, place: Place, seat: Option<Seat>) -> Self {
        Self {
            status,
            place,
            seat,
            warm_up: (0, 0),
            is_empty: AtomicBool::new(false),
            offers_files: AtomicBool::new(false),
        }
    }

    pub(crate) fn in_guest(status: Link, guest: Guest, seat: Option<Seat>) -> Self {
        let (latest, is_measuring) = Default::default();
        Self::new(status, Place::Guest { latest, is_measuring, _guest: Box::new(guest) }, seat)
    }

    /// The program's id on the host, where it has one.
    pub(crate) fn program(&self) -> Option<Pid> {
        match self.place {
            Place::Host { pid, .. } => Some(pid),
            Place::Guest { .. } => None,
        }
    }

    /// The scratch folder, where that is one of the host's.
    pub fn host_folder(&self) -> Option<&Path> {
        match &self.place {
            Place::Host { gauge, .. } => gauge.host_folder(),
            Place::Guest { .. } => None,
        }
    }

    pub(crate) fn confirm_cgroup(&self, process: impl Display) -> io::Result<()> {
        let Some(seat) = &self.seat else { return Ok(()) };
        let memberships = fs::read_to_string(format!("/proc/{process}/cgroup"))?;
        require(seat.holds(&memberships), "it is not in its cgroup")
    }

    /// Counts CPU time from here on. Call it once the sandbox waits for its program.
    pub async fn settle(&mut self) {
        let own = match &self.place {
            Place::Host { pid, .. } => cpu_micros_of(*pid).unwrap_or(0),
            Place::Guest { .. } => {
                self.status.tell(&Order::Measure);
                match self.status.receive().await {
                    Ok((Report::Measured(reading), _)) => reading.cpu_micros,
                    _ => 0,
                }
            }
        };
        self.warm_up = (own, self.seat.as_ref().and_then(Seat::cpu_micros).unwrap_or(0));
    }

    /// All that a living program has used, if it has started no other and left no file, so that there
    /// is no more to learn from its end.
    pub fn glance(&self, limits: &Limits) -> Option<Reading> {
        let Place::Host { gauge, pid, .. } = &self.place else { return None };
        let reading = gauge.read_quickly(care(limits, false));
        let cpu_micros = cpu_micros_of(*pid)?.saturating_sub(self.warm_up.0);
        (!reading.has_forked && reading.peak_bytes > 0 && gauge.is_bare(SCRATCH, WORK))
            .then_some(Reading { cpu_micros, ..reading })
    }

    /// What the program uses now. Under gVisor it is one call behind, and arrives only while
    /// [`ended`](Self::ended) is awaited.
    pub fn measure(&self, limits: &Limits) -> Reading {
        self.for_the_program(match &self.place {
            Place::Host { gauge, .. } => {
                gauge.read(care(limits, self.seat.is_none() || gauge.host_folder().is_some()))
            }
            Place::Guest { latest, is_measuring, .. } => {
                // A reading can take init longer than the watchdog's interval. Orders that piled up
                // would delay the order to stop, or fill the socket, so that it was never sent.
                if !is_measuring.swap(true, Relaxed) {
                    self.status.tell(&Order::Measure);
                }
                *latest.lock().unwrap_or_else(PoisonError::into_inner)
            }
        })
    }

    /// Takes the warm-up off a reading, and adds what only its cgroup knows.
    fn for_the_program(&self, mut reading: Reading) -> Reading {
        reading.cpu_micros = reading.cpu_micros.saturating_sub(self.warm_up.0);
        // Under gVisor, the cgroup's time is mostly its kernel's.
        if let (Some(seat), Place::Host { .. }) = (&self.seat, &self.place) {
            let counted = seat.cpu_micros().unwrap_or(0).saturating_sub(self.warm_up.1);
            reading.cpu_micros = reading.cpu_micros.max(counted);
        }
        reading
    }

    /// The CPU time of a gVisor sandbox, its kernel's included, as its cgroup counts it. gVisor's own
    /// count takes a task for running while it waits for one of the host's processors.
    pub fn cpu_micros_under_gvisor(&self) -> Option<u64> {
        match self.place {
            Place::Guest { .. } => self.seat.as_ref()?.cpu_micros(),
            Place::Host { .. } => None,
        }
    }

    /// Whether the kernel has killed a process of the sandbox for want of memory.
    pub fn has_run_out(&self) -> bool {
        self.seat.as_ref().is_some_and(Seat::has_run_out)
    }

    /// Waits until the program and all that it started have gone. Safe to cancel.
    pub async fn ended(&self) -> Result<Ending> {
        let (status, used) = loop {
            match (self.status.receive().await, &self.place) {
                (Ok((Report::Measured(reading), _)), Place::Guest { latest, is_measuring, .. }) => {
                    *latest.lock().unwrap_or_else(PoisonError::into_inner) = reading;
                    is_measuring.store(false, Relaxed);
                }
                (Ok((Report::Exited(status, used), _)), _) => {
                    self.is_empty.store(true, Relaxed);
                    self.offers_files.store(used.has_left_files, Relaxed);
                    break (status, used);
                }
                // Init had closed its end with an order unread. Its report follows.
                (Err(error), _) if error.kind() == io::ErrorKind::ConnectionReset => {}
                _ => {
                    self.kill_orphans();
                    if !self.has_run_out() {
                        return Err(Setup
                            .error("the sandbox was killed from outside while the program ran"));
                    }
                    // The kernel's choice fell on init.
                    break (libc::SIGKILL, Reading::default());
                }
            }
        };
        Ok(Ending { status: ExitStatus::from_raw(status), used: self.for_the_program(used) })
    }

    /// The files that a program which has [`ended`](Self::ended) left in its working directory.
    pub async fn collect(&self, most_bytes: u64) -> Result<Collected> {
        if !self.offers_files.swap(false, Relaxed) {
            return Ok(Collected::default());
        }
        collect(&self.status, most_bytes).await.context(Setup, "cannot collect the program's files")
    }

    /// With no PID namespace, the death of init does not end its program.
    fn kill_orphans(&self) {
        if let Some(pid) = self.program().filter(|_| self.host_folder().is_some())
            && !self.is_empty.swap(true, Relaxed)
        {
            let _ = kill_process_group(pid, Signal::KILL);
        }
    }

    /// Kills the program. Init kills the rest, after which [`ended`](Self::ended) returns.
    pub fn stop(&self) {
        match &self.place {
            // It fails only if the program has gone already.
            Place::Host { program, .. } => drop(pidfd_send_signal(program, Signal::KILL)),
            Place::Guest { .. } => self.status.tell(&Order::Stop),
        }
    }

    /// Has init kill the program after `delay`, whatever becomes of this process, or with `None`
    /// not at all. Returns whether it is sure to.
    pub fn set_fuse(&self, delay: Option<Duration>) -> bool {
        match &self.place {
            Place::Host { fuse, .. } => abacist_lockdown::set_fuse(fuse, delay),
            Place::Guest { .. } => {
                self.status.tell(&Order::SetFuse(delay));
                false
            }
        }
    }

    pub fn is_alive(&self) -> bool {
        match &self.place {
            Place::Host { init, program, .. } => are_alive([init, program]),
            Place::Guest { .. } => !self.status.is_closed(),
        }
    }

    /// Waits until init has gone too, and then offers the cgroup to a later sandbox.
    pub async fn retire(mut self) {
        if let Place::Guest { .. } = self.place {
            // Its launcher takes a while to end, and is waited for.
            return drop(tokio::task::spawn_blocking(|| drop(self)).await);
        }
        if !self.is_empty.load(Relaxed) && self.ended().await.is_err() {
            return;
        }
        if self.offers_files.load(Relaxed) {
            self.status.tell(&Order::Collect(0));
        }
        while self.status.receive().await.is_ok() {}
        self.seat.take().into_iter().for_each(Seat::vacate);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        match &self.place {
            Place::Host { init, .. }
                if self.host_folder().is_none() && !self.is_empty.load(Relaxed) =>
            {
                let _ = pidfd_send_signal(init, Signal::KILL);
            }
            _ if self.status.is_closed() && !self.status.has_unread() => self.kill_orphans(),
            // Init acts when the status socket closes.
            _ => {}
        }
    }
}

fn care(limits: &Limits, finds_hidden: bool) -> Care {
    Care { memory_bytes: limits.memory_bytes, files: limits.files, finds_hidden }
}

pub(crate) fn pid_of(pidfd: &OwnedFd) -> io::Result<Pid> {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd()))?;
    let pid = field(&info, "Pid").and_then(|pid| Pid::from_raw(pid.parse::<i32>().ok()?.max(0)));
    pid.ok_or_else(|| io::Error::other("it has been killed"))
}

pub(crate) fn are_alive<const N: usize>(pidfds: [&OwnedFd; N]) -> bool {
    let mut ends = pidfds.map(|pidfd| PollFd::new(pidfd, PollFlags::IN));
    !matches!(poll(&mut ends, Some(&Timespec::default())), Ok(1..))
}
