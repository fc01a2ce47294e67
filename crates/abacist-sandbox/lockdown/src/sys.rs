//! System calls that `rustix` does not wrap safely.
//!
//! Every process that runs this crate has one thread, which is what makes forking sound here.

use crate::plan::{Exit, Instruction, LINK_DESCRIPTOR};
use rustix::process::{Pid, Signal};
use std::{
    io,
    mem::{size_of, zeroed},
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    ptr::null_mut,
};

fn checked(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

/// Forks into new namespaces of every kind. The child, which is PID 1 there, gets `None`.
pub fn fork_into_namespaces() -> io::Result<Option<Pid>> {
    let flags = libc::CLONE_NEWUSER
        | libc::CLONE_NEWNS
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWNET
        | libc::CLONE_NEWIPC
        | libc::CLONE_NEWUTS
        | libc::CLONE_NEWCGROUP
        | libc::SIGCHLD;
    // SAFETY: with no stack and no sharing flags this is `fork`, in a process with one thread.
    let pid = unsafe {
        libc::syscall(libc::SYS_clone, flags as libc::c_long, 0usize, 0usize, 0usize, 0usize)
    };
    Ok(Pid::from_raw(checked(pid)? as i32))
}

/// The child gets `None`.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the process has one thread.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() })? as i32))
}

/// Exits without running the handlers that a forked interpreter has registered.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// The control socket of a fork server, moved off the number that its children's channels take.
pub fn take_link() -> io::Result<OwnedFd> {
    // SAFETY: duplicating a descriptor number touches no memory.
    let copy = checked(unsafe { libc::fcntl(LINK_DESCRIPTOR, libc::F_DUPFD_CLOEXEC, 0) })?;
    let placeholder = std::fs::File::open("/dev/null")?;
    set_link(std::os::fd::AsFd::as_fd(&placeholder))?;
    // SAFETY: the descriptor was made above, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy as i32) })
}

/// Makes `fd` descriptor 3, to be inherited over `exec`.
pub fn set_link(fd: BorrowedFd) -> io::Result<()> {
    // SAFETY: callers keep descriptor 3 occupied by a placeholder that no Rust value owns.
    checked(unsafe { libc::dup2(fd.as_raw_fd(), LINK_DESCRIPTOR) }).map(drop)
}

/// Closes all but the standard descriptors. Call it before anything is opened.
pub fn close_inherited() -> io::Result<()> {
    // SAFETY: at the start of `main`, no Rust value owns a descriptor.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, 0u32) }).map(drop)
}

/// Sets `MOUNT_ATTR_*` flags on a mount and all below it.
pub fn restrict_mount(mount: BorrowedFd, attributes: u64) -> io::Result<()> {
    let attr = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path and the attributes outlive the call, and the size is theirs.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            &raw const attr,
            size_of::<libc::mount_attr>(),
        )
    };
    checked(result).map(drop)
}

pub fn apply_filter(filter: &[Instruction]) -> io::Result<()> {
    let program: Vec<_> = (filter.iter())
        .map(|&(code, jt, jf, k)| seccompiler::sock_filter { code, jt, jf, k })
        .collect();
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

/// Whether the kernel reaps this process's children for it.
pub fn reap_automatically(enabled: bool) {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(libc::SIGCHLD, if enabled { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

fn signal_set(full: bool) -> libc::sigset_t {
    // SAFETY: a `sigset_t` is plain data, of which all zeros is the empty set.
    unsafe {
        let mut set = zeroed();
        if full {
            libc::sigfillset(&mut set);
        }
        set
    }
}

pub fn block_signals(blocked: bool) {
    // SAFETY: the set outlives the call.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &signal_set(blocked), null_mut()) };
}

/// Waits for one of the blocked signals.
pub fn next_signal() -> i32 {
    // SAFETY: the set outlives the call.
    unsafe { libc::sigwaitinfo(&signal_set(true), null_mut()) }
}

/// Kills every other process of this PID namespace. For PID 1 of a sandbox only.
pub fn kill_the_rest() {
    if rustix::process::getpid().is_init() {
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
}

/// `status`, with what all reaped children used.
pub fn exit_with_usage(status: i32) -> Exit {
    // SAFETY: an `rusage` is plain data, and outlives the call.
    let usage = unsafe {
        let mut usage: libc::rusage = zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    Exit {
        status,
        cpu_micros: micros(usage.ru_utime) + micros(usage.ru_stime),
        peak_memory_bytes: usage.ru_maxrss as u64 * 1024,
    }
}

/// Has the kernel send the command `SIGTERM` if this process dies first.
pub fn end_with_parent(command: &mut Command) {
    let watch = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?);
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(watch) };
}
