//! The launcher: starts a fork server in namespaces of its own, and waits for it.

use crate::{
    confine,
    plan::{During, Report, SANDBOX_ID, ServerPlan, SetupError, SetupStep as Step},
    root, sys, wire,
};
use rustix::{
    process::{self, Gid, Pid, PidfdFlags, Signal, Uid, WaitOptions},
    thread,
};
use std::{
    fs,
    io::{self, PipeReader, Read, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    process::{Command, Stdio},
};

const NOBODY: u32 = 65534;

/// Reads a [`ServerPlan`] from the control socket, which is standard input.
pub fn run() -> io::Result<()> {
    sys::close_inherited()?;
    // Out of the terminal's session, so that neither its signals nor its input can be reached.
    process::setsid()?;
    sys::set_link(io::stdin().as_fd())?;
    let (plan, _) = wire::receive::<ServerPlan>(io::stdin())?;
    match launch(&plan) {
        Ok(server) => {
            rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
            sys::set_link(io::stdin().as_fd())?;
            rustix::io::retry_on_intr(|| process::waitpid(Some(server), WaitOptions::empty()))?;
            Ok(())
        }
        Err(error) => wire::send(io::stdin(), &Report::Failed(error), &[]),
    }
}

fn launch(plan: &ServerPlan) -> Result<Pid, SetupError> {
    let (mapped, mut tell_mapped) = io::pipe().during(Step::Pipes)?;
    let to_nobody = is_privileged();
    let Some(server) = sys::fork_into_namespaces().during(Step::Namespaces)? else {
        drop(tell_mapped);
        let Err(error) = become_server(plan, mapped, to_nobody);
        let _ = wire::send(io::stdin(), &Report::Failed(error), &[]);
        sys::exit_now(1);
    };
    let process = format!("/proc/{}", server.as_raw_nonzero());
    if to_nobody {
        write_maps(&process, NOBODY, NOBODY)
    } else {
        map_own_user(&process, process::geteuid().as_raw(), process::getegid().as_raw())
    }
    .during(Step::MapUser)?;
    let pidfd = process::pidfd_open(server, PidfdFlags::empty()).during(Step::Fork)?;
    wire::send(io::stdin(), &Report::Launched, &[pidfd.as_fd()]).during(Step::Pipes)?;
    tell_mapped.write_all(&[1]).during(Step::Pipes)?;
    Ok(server)
}

/// Root ignores the limit on processes, and owns the host's files, so its sandboxes run as nobody.
/// The root of a user namespace that has no nobody is somebody's ordinary user already.
fn is_privileged() -> bool {
    let covers_nobody = |line: &str| {
        let fields: Vec<u64> = line.split_whitespace().flat_map(str::parse).collect();
        matches!(fields[..], [first, _, count] if (first..first + count).contains(&NOBODY.into()))
    };
    process::geteuid().is_root()
        && fs::read_to_string("/proc/self/uid_map")
            .map_or(true, |map| map.lines().any(covers_nobody))
}

pub(crate) fn map_own_user(process: &str, uid: u32, gid: u32) -> io::Result<()> {
    fs::write(format!("{process}/setgroups"), "deny")?;
    write_maps(process, uid, gid)
}

fn write_maps(process: &str, uid: u32, gid: u32) -> io::Result<()> {
    fs::write(format!("{process}/uid_map"), format!("{SANDBOX_ID} {uid} 1"))?;
    fs::write(format!("{process}/gid_map"), format!("{SANDBOX_ID} {gid} 1"))
}

fn become_server(
    plan: &ServerPlan,
    mut mapped: PipeReader,
    to_nobody: bool,
) -> Result<std::convert::Infallible, SetupError> {
    if mapped.read_exact(&mut [0]).is_err() {
        // The launcher reports why.
        sys::exit_now(1);
    }
    // Before the change of user: nobody may not be able to walk to the sources.
    let mounts = root::take_mounts(&plan.root).during(Step::Root)?;
    if to_nobody {
        let (uid, gid) = (Uid::from_raw(SANDBOX_ID), Gid::from_raw(SANDBOX_ID));
        thread::set_thread_groups(&[]).during(Step::MapUser)?;
        thread::set_thread_res_gid(gid, gid, gid).during(Step::MapUser)?;
        thread::set_thread_res_uid(uid, uid, uid).during(Step::MapUser)?;
    }
    process::set_parent_process_death_signal(Some(Signal::KILL)).during(Step::Fork)?;
    root::enter(&plan.root, mounts)?;
    rustix::system::sethostname(b"sandbox").during(Step::Namespaces)?;
    confine::drop_capabilities().during(Step::Capabilities)?;
    sys::apply_filter(&plan.filter).during(Step::Seccomp)?;
    let control = io::stdin().as_fd().try_clone_to_owned().during(Step::Pipes)?;
    let program = plan.command.first().map_or("", String::as_str);
    let error = Command::new(program)
        .args(plan.command.iter().skip(1))
        .env_clear()
        .envs(plan.environment.iter().cloned())
        .stdin(Stdio::null())
        .exec();
    // A failed `exec` has replaced standard input already.
    rustix::stdio::dup2_stdin(control).during(Step::Pipes)?;
    Err(SetupError { step: Step::Exec, cause: format!("{program}: {error}") })
}
