//! PID 1 of one sandbox. It locks down, forks the program, reaps, and reports how it ended.

use crate::{
    confine,
    plan::{ChildPlan, Confinement, During, Report, SetupError, SetupStep as Step},
    sys, wire,
};
use rustix::{
    process::{self, DumpableBehavior, Pid, PidfdFlags, WaitOptions},
    stdio,
};
use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

/// Returns in the program's process, and never in init's.
pub(crate) fn start_program(confinement: &Confinement, plan: &ChildPlan, status: OwnedFd) {
    let report = match lock_and_fork(confinement, plan, &status) {
        Ok(None) => return,
        Ok(Some(program)) => Report::Exited(sys::exit_with_usage(supervise(program))),
        Err(error) => Report::Failed(error),
    };
    // If the supervisor has gone, there is nobody left to tell.
    let _ = wire::send(&status, &report, &[]);
    sys::exit_now(0);
}

fn lock_and_fork(
    confinement: &Confinement,
    plan: &ChildPlan,
    status: &OwnedFd,
) -> Result<Option<Pid>, SetupError> {
    sys::reap_automatically(false);
    sys::block_signals(true);
    let pidfd = process::pidfd_open(Pid::INIT, PidfdFlags::empty()).during(Step::Fork)?;
    confine::lock_down(confinement, plan)?;
    hand_over(status, pidfd).during(Step::Pipes)?;
    let program = sys::fork().during(Step::Fork)?;
    if program.is_some() {
        release_streams().during(Step::Pipes)?;
    } else {
        sys::block_signals(false);
        process::set_dumpable_behavior(DumpableBehavior::Dumpable).during(Step::Fork)?;
    }
    Ok(program)
}

/// Made here, the pipes belong to the sandbox's user, so a program can reopen `/dev/stdin`.
fn hand_over(status: &OwnedFd, pidfd: OwnedFd) -> io::Result<()> {
    let (channel, far_channel) = UnixStream::pair()?;
    let (stdin, far_stdin) = io::pipe()?;
    let (far_stdout, stdout) = io::pipe()?;
    let (far_stderr, stderr) = io::pipe()?;
    stdio::dup2_stdin(stdin)?;
    stdio::dup2_stdout(stdout)?;
    stdio::dup2_stderr(stderr)?;
    sys::set_link(channel.as_fd())?;
    let proc = File::open("/proc")?;
    let fds = [
        pidfd.as_fd(),
        proc.as_fd(),
        far_channel.as_fd(),
        far_stdin.as_fd(),
        far_stdout.as_fd(),
        far_stderr.as_fd(),
    ];
    wire::send(status, &Report::Locked, &fds)
}

/// Init lets go of the program's streams, so that they close when the program ends.
fn release_streams() -> io::Result<()> {
    let null = File::open("/dev/null")?;
    stdio::dup2_stdin(&null)?;
    stdio::dup2_stdout(&null)?;
    stdio::dup2_stderr(&null)?;
    sys::set_link(null.as_fd())
}

/// Reaps until the program ends, then kills what it left behind. `SIGTERM` hastens that.
fn supervise(program: Pid) -> i32 {
    let status = loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == program => break status.as_raw(),
            Ok(Some(_)) => {}
            _ if sys::next_signal() == libc::SIGTERM => sys::kill_the_rest(),
            _ => {}
        }
    };
    sys::kill_the_rest();
    while process::wait(WaitOptions::empty()).is_ok() {}
    status
}
