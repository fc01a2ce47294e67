//! The parent of one program. It forks it, reaps, kills its tree, and reports how it ended.

use crate::{
    collect::{self, Collector},
    confine,
    gate::Gate,
    gauge::{self, Care, Extent, Gauge},
    plan::{
        ChildPlan, Confinement, During, Leftover, Order, Reading, Report, SetupError,
        SetupStep as Step, Walls,
    },
    proc::Proc,
    streams::{self, Streams},
    sys, wire,
};
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{self, DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions},
    time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
        timerfd_settime,
    },
};
use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    time::Duration,
};

pub(crate) struct Init<'a> {
    pub confinement: &'a Confinement,
    pub plan: &'a ChildPlan,
    pub status: OwnedFd,
}

/// A program that has been forked and locked down.
struct Forked {
    program: Pid,
    signals: OwnedFd,
    fuse: OwnedFd,
    gate: Option<Gate>,
}

impl Init<'_> {
    /// Returns in the program's process, and never in init's.
    pub fn start_program(self, cgroup_files: Vec<OwnedFd>, streams: Option<Streams>) {
        let report = match self.lock_and_fork(cgroup_files, streams) {
            Ok(None) => return,
            Ok(Some(forked)) => Report::Exited(self.supervise(&forked), self.last_reading()),
            Err(error) => Report::Failed(error),
        };
        // If the supervisor has gone, there is nobody left to tell.
        let _ = wire::send(&self.status, &report, &[]);
        if let Report::Exited(_, Reading { has_left_files: true, .. }) = report {
            self.offer_files();
        }
        if self.confinement.walls == Walls::Landlock {
            self.plan
                .scratch
                .iter()
                .for_each(|own| Leftover::Folder(own.clone()).remove_deserted());
        }
        sys::exit_now(0);
    }

    fn lock_and_fork(
        &self,
        cgroup_files: Vec<OwnedFd>,
        streams: Option<Streams>,
    ) -> Result<Option<Forked>, SetupError> {
        confine::join_cgroup(&cgroup_files)?;
        drop(cgroup_files);
        sys::reap_automatically(false);
        sys::block_signals(true);
        let mut proxy = None;
        match self.confinement.walls {
            Walls::Namespaces => proxy = confine::in_namespaces(self.confinement, self.plan)?,
            Walls::Landlock => process::set_child_subreaper(Some(Pid::INIT)).during(Step::Fork)?,
            Walls::Gvisor => {}
        }
        let far_ends = match streams {
            Some(given) => streams::adopt(given).map(|()| None),
            None => streams::connect().map(Some),
        };
        let far_ends = far_ends.during(Step::Pipes)?;
        let (from_program, to_init) = wire::pair().during(Step::Pipes)?;
        let Some(program) = sys::fork().during(Step::Fork)? else {
            if let Err(error) = self.confine_program(&to_init) {
                let _ = wire::send(to_init, &Report::Failed(error), &[]);
                sys::exit_now(1);
            }
            return Ok(None);
        };
        drop(to_init);
        let mut listener = None;
        // The program closes its end when it is locked down, or has died.
        while let Ok((report, mut fds)) = wire::receive(&from_program) {
            if let Report::Failed(error) = report {
                return Err(error);
            }
            listener = fds.pop();
        }
        self.hand_over(program, far_ends, proxy, listener).map(Some).during(Step::Pipes)
    }

    /// Gives up what init keeps.
    fn confine_program(&self, to_init: &OwnedFd) -> Result<(), SetupError> {
        sys::block_signals(false);
        match self.confinement.walls {
            Walls::Namespaces => {
                process::set_dumpable_behavior(DumpableBehavior::Dumpable).during(Step::Fork)?;
            }
            Walls::Landlock => {
                let listener = confine::on_the_host(self.confinement, self.plan)?;
                wire::send(to_init, &Report::Locked, &[listener.as_fd()]).during(Step::Pipes)?;
            }
            Walls::Gvisor => confine::in_the_guest(self.confinement, self.plan)?,
        }
        confine::last_of_all(self.confinement, self.plan)
    }

    fn hand_over(
        &self,
        program: Pid,
        far_ends: Option<Streams>,
        proxy: Option<OwnedFd>,
        listener: Option<OwnedFd>,
    ) -> io::Result<Forked> {
        streams::release()?;
        let (proc, signals) = (Proc::own()?, sys::signal_descriptor()?);
        let fuse = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let mut fds = Vec::new();
        if let Some(far_ends) = far_ends {
            for process in [process::getpid(), program] {
                fds.push(process::pidfd_open(process, PidfdFlags::empty())?);
            }
            fds.extend([proc.0.try_clone()?, fuse.try_clone()?]);
            fds.extend(far_ends.into_iter().chain(proxy));
        }
        wire::send(
            &self.status,
            &Report::Locked,
            &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
        )?;
        let most_tasks = self.plan.processes;
        let gate = listener.map(|listener| Gate { listener, proc, group: program, most_tasks });
        Ok(Forked { program, signals, fuse, gate })
    }

    /// Serves until the program ends or must, then kills all that it left. Returns its status.
    fn supervise(&self, Forked { program, signals, fuse, gate }: &Forked) -> i32 {
        loop {
            let waited = [signals, &self.status, fuse]
                .into_iter()
                .chain(gate.iter().map(|gate| &gate.listener));
            let mut waited: Vec<_> = waited.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
            let _ = poll(&mut waited, None);
            if !waited[0].revents().is_empty() {
                let _ = rustix::io::read(signals, &mut [0; 512]);
                if reap_all_but(*program) {
                    break;
                }
            }
            if !waited[2].revents().is_empty() {
                break;
            }
            if !waited[1].revents().is_empty() {
                match wire::receive(&self.status) {
                    Ok((Order::Measure, _)) => {
                        let _ =
                            wire::send(&self.status, &Report::Measured(self.guest_reading()), &[]);
                    }
                    Ok((Order::SetFuse(delay), _)) if set_fuse(fuse, delay) => {}
                    _ => break,
                }
            }
            if let Some(gate) = gate.as_ref().filter(|_| waited[3].revents() == PollFlags::IN) {
                gate.decide_one();
            }
        }
        if self.confinement.walls == Walls::Landlock {
            // The program has not been reaped, so the group's id is still its own.
            let _ = process::kill_process_group(*program, Signal::KILL);
        } else {
            sys::kill_the_rest();
        }
        // Unlike Linux, gVisor lets a killed process finish a fork, and spares that child. So there
        // init never blocks on a child, and kills again until none is left.
        let waiting = match self.confinement.walls {
            Walls::Gvisor => WaitOptions::NOHANG,
            _ => WaitOptions::empty(),
        };
        let mut ending = libc::SIGKILL;
        while let Ok(reaped) = process::wait(waiting) {
            match reaped {
                Some((process, status)) if process == *program => ending = status.as_raw(),
                Some(_) => {}
                None => {
                    std::thread::sleep(Duration::from_millis(1));
                    sys::kill_the_rest();
                }
            }
        }
        ending
    }

    fn guest_reading(&self) -> Reading {
        let care = Care { memory_bytes: u64::MAX, files: self.plan.files, finds_hidden: false };
        let gauge = |proc: Proc| Gauge::new(proc.0, Extent::Guest(self.plan.scratch.clone()));
        let mut reading = Proc::own().map(|proc| gauge(proc).read(care)).unwrap_or_default();
        reading.cpu_micros += sys::used_by_children().cpu_micros;
        reading
    }

    fn last_reading(&self) -> Reading {
        let mut reading = Reading::default();
        match (self.confinement.walls, &self.plan.scratch[..]) {
            (Walls::Namespaces, [scratch]) => reading = gauge::used_of(scratch),
            (_, folders) => gauge::add_files(&mut reading, folders, self.plan.files),
        }
        let has_left_files = collect::open_folder(rustix::fs::CWD, self.work())
            .is_ok_and(|work| collect::holds_anything(&work));
        Reading {
            disk_bytes: reading.disk_bytes,
            files: reading.files,
            has_left_files,
            ..sys::used_by_children()
        }
    }

    fn work(&self) -> PathBuf {
        self.plan
            .scratch
            .iter()
            .take(1)
            .map(PathBuf::as_path)
            .chain(self.confinement.scratch_folders.first().map(Path::new))
            .collect()
    }

    /// Orders that were given while the program ran may still be waiting.
    fn offer_files(&self) {
        while let Ok((order, _)) = wire::receive(&self.status) {
            match order {
                Order::Collect(0) => return,
                Order::Collect(bytes) => {
                    return drop(Collector::send_all(
                        &self.work(),
                        &self.confinement.inputs,
                        bytes,
                        &self.status,
                    ));
                }
                _ => {}
            }
        }
    }
}

/// Has init kill its program after `delay`, or with `None` not at all. Returns whether it is set.
pub fn set_fuse(fuse: &OwnedFd, delay: Option<Duration>) -> bool {
    let it_value = delay.and_then(|delay| delay.try_into().ok()).unwrap_or_default();
    let once = Itimerspec { it_value, it_interval: Timespec::default() };
    timerfd_settime(fuse, TimerfdTimerFlags::empty(), &once).is_ok()
}

/// Reaps the children that have ended, and returns whether `program`, which stays, is one.
fn reap_all_but(program: Pid) -> bool {
    while let Some(ended) = sys::ended_child() {
        if ended == program {
            return true;
        }
        let _ = process::waitpid(Some(ended), WaitOptions::empty());
    }
    false
}
