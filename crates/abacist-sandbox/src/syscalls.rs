//! The seccomp policy, as data.
//!
//! A fork server gets an allow-list, which its children inherit. All else fails with `ENOSYS`:
//! io_uring, bpf, ptrace, keyctl, `unshare`, `setns`, x32 calls, and whatever a later kernel adds.
//! Each child then adds a short filter that takes away what only the server needed.

use abacist_lockdown::plan::Instruction;
use abacist_types::{Context, ErrorKind::Setup, Result};
use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};
use std::collections::BTreeMap;

#[rustfmt::skip]
const ORDINARY: &[c_long] = &[
    // Files and descriptors.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_openat, SYS_openat2, SYS_close, SYS_close_range, SYS_lseek,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2,
    SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat, SYS_mknodat,
    SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_fchmod, SYS_fchmodat,
    SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_umask, SYS_truncate, SYS_ftruncate, SYS_fallocate,
    SYS_fsync, SYS_fdatasync, SYS_flock, SYS_fcntl, SYS_ioctl, SYS_dup, SYS_dup3, SYS_pipe2,
    SYS_copy_file_range, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr,
    SYS_flistxattr,
    // Memory. No `memfd_create` or System V segments: they hold memory that no limit counts.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore,
    SYS_membarrier,
    // Processes and threads. No `clone3`: a filter cannot read its flags, and libc falls back.
    SYS_clone, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid,
    SYS_pidfd_open, SYS_pidfd_send_signal, SYS_futex, SYS_set_tid_address, SYS_set_robust_list,
    SYS_rseq, SYS_prctl, SYS_prlimit64, SYS_getrusage, SYS_getpriority, SYS_setpriority,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_sched_getparam,
    SYS_sched_getscheduler, SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_getcpu,
    // Identity.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_getpgid, SYS_setpgid, SYS_getsid, SYS_setsid,
    SYS_setuid, SYS_setgid, SYS_setresuid, SYS_setresgid, SYS_capget, SYS_uname, SYS_sysinfo,
    SYS_getrandom,
    // Signals and time.
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,
    SYS_rt_sigpending, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_signalfd4,
    SYS_restart_syscall, SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep,
    SYS_gettimeofday, SYS_times, SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_settime,
    SYS_timer_gettime, SYS_timer_delete, SYS_timerfd_create, SYS_timerfd_settime,
    SYS_timerfd_gettime,
    // Waiting.
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2,
    SYS_eventfd2,
    // Sockets. The network namespace is empty; asyncio and multiprocessing need Unix sockets.
    SYS_socket, SYS_socketpair, SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_connect,
    SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_sendto,
    SYS_recvfrom, SYS_sendmsg, SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg,
    // These only ever take rights away.
    SYS_seccomp, SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self,
    SYS_capset,
];

/// Older forms of the above, which x86-64 still uses.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const LEGACY: &[c_long] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents, SYS_mkdir,
    SYS_rmdir, SYS_unlink, SYS_rename, SYS_link, SYS_symlink, SYS_chmod, SYS_chown, SYS_lchown,
    SYS_utime, SYS_utimes, SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create,
    SYS_epoll_wait, SYS_eventfd, SYS_fork, SYS_vfork, SYS_arch_prctl, SYS_getpgrp, SYS_getrlimit,
    SYS_setrlimit, SYS_alarm, SYS_pause, SYS_time, SYS_sendfile, SYS_fadvise64,
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY: &[c_long] = &[];

/// What a new child needs in order to lock itself down, and then loses.
const SET_UP: &[c_long] = &[SYS_mount];

const NAMESPACE_FLAGS: &[c_int] = &[
    CLONE_NEWUSER,
    CLONE_NEWNS,
    CLONE_NEWPID,
    CLONE_NEWNET,
    CLONE_NEWIPC,
    CLONE_NEWUTS,
    CLONE_NEWCGROUP,
];
/// Not vsock, above all, which ignores network namespaces.
const SOCKET_FAMILIES: &[c_int] = &[AF_UNIX, AF_INET, AF_INET6];
/// These type into a terminal.
const TERMINAL_REQUESTS: &[Ioctl] = &[TIOCSTI, TIOCLINUX];

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

pub(crate) fn server_filter() -> Result<Vec<Instruction>> {
    let rules = [ORDINARY, LEGACY, SET_UP].concat().into_iter().map(|call| (call, Vec::new()));
    compile(Ok(rules.collect()), SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))
}

pub(crate) fn program_filter() -> Result<Vec<Instruction>> {
    compile(refusals(), SeccompAction::Errno(EPERM as u32), SeccompAction::Allow)
}

fn refusals() -> Result<Rules, BackendError> {
    let argument = |index, comparison, value: u64| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value)
    };
    let mut rules: Rules = SET_UP.iter().map(|&call| (call, Vec::new())).collect();
    for &flag in NAMESPACE_FLAGS {
        let is_set = argument(0, SeccompCmpOp::MaskedEq(flag as u64), flag as u64)?;
        rules.entry(SYS_clone).or_default().push(SeccompRule::new(vec![is_set])?);
    }
    for &request in TERMINAL_REQUESTS {
        let is_it = argument(1, SeccompCmpOp::Eq, request as _)?;
        rules.entry(SYS_ioctl).or_default().push(SeccompRule::new(vec![is_it])?);
    }
    let is_another_family = (SOCKET_FAMILIES.iter())
        .map(|&family| argument(0, SeccompCmpOp::Ne, family as u64))
        .collect::<Result<Vec<_>, _>>()?;
    for call in [SYS_socket, SYS_socketpair] {
        rules.insert(call, vec![SeccompRule::new(is_another_family.clone())?]);
    }
    Ok(rules)
}

fn compile(
    rules: Result<Rules, BackendError>,
    on_match: SeccompAction,
    otherwise: SeccompAction,
) -> Result<Vec<Instruction>> {
    let program = rules.and_then(|rules| {
        let architecture = std::env::consts::ARCH.try_into()?;
        BpfProgram::try_from(SeccompFilter::new(rules, otherwise, on_match, architecture)?)
    });
    let program = program.context(Setup, "cannot compile the seccomp policy")?;
    Ok(program.into_iter().map(|step| (step.code, step.jt, step.jf, step.k)).collect())
}
