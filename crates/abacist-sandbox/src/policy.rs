//! What a sandbox sees and may use. `syscalls.rs` has the system calls.

use crate::{ServerSpec, syscalls};
use abacist_lockdown::plan::{ChildPlan, Confinement, Entry, SANDBOX_ID, ServerPlan};
use abacist_types::{Limits, Result};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Where a fork server finds the lock-down library.
pub const LOCKDOWN_LIBRARY: &str = "/opt/abacist/liblockdown.so";
pub const WORKING_DIRECTORY: &str = "/scratch/work";
const SCRATCH: &str = "/scratch";

/// The C library that interpreters link to, and the basic commands. All of `/usr` would bring
/// `/usr/local` and `/usr/src`, where people keep their own things.
const HOST_PATHS: &[&str] = &[
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/zoneinfo",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
];
/// Links into `/usr` on most hosts, and folders on the rest.
const HOST_ALIASES: &[&str] = &["/bin", "/lib", "/lib64"];
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const LINKS: &[(&str, &str)] = &[
    ("/tmp", "/scratch/tmp"),
    ("/dev/shm", "/scratch/shm"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
const ENVIRONMENT: &[(&str, &str)] = &[
    ("HOME", WORKING_DIRECTORY),
    ("TMPDIR", "/scratch/tmp"),
    ("USER", "sandbox"),
    ("LANG", "C.UTF-8"),
];

const MOST_FILES: u64 = 10_000;
const MOST_DESCRIPTORS: u64 = 256;
const THREAD_STACK_BYTES: u64 = 8 << 20;
const UNTOUCHED_BUFFER_BYTES: u64 = 256 << 20;

pub(crate) fn plans(spec: &ServerSpec, library: PathBuf) -> Result<(ServerPlan, Confinement)> {
    let root = root(spec, library);
    let mut readable = vec![PathBuf::from("/proc"), PathBuf::from("/etc")];
    readable.extend(root.iter().filter_map(|entry| match entry {
        Entry::Bind { target, .. } if !target.starts_with("/etc") => Some(target.clone()),
        _ => None,
    }));
    let confinement = Confinement {
        scratch: SCRATCH.into(),
        scratch_folders: ["work", "tmp", "shm"].map(String::from).into(),
        readable,
        writable: DEVICES.iter().chain(&[SCRATCH]).map(PathBuf::from).collect(),
        filter: syscalls::program_filter()?,
    };
    let environment = (ENVIRONMENT.iter().map(|&(name, value)| (name.into(), value.into())))
        // A program's "today" must be the prompt's.
        .chain(std::env::var("TZ").map(|zone| ("TZ".into(), zone)))
        .chain(spec.environment.iter().cloned())
        .collect();
    let filter = syscalls::server_filter()?;
    Ok((ServerPlan { root, command: spec.command.clone(), environment, filter }, confinement))
}

fn root(spec: &ServerSpec, library: PathBuf) -> Vec<Entry> {
    let same_place = |path: &str| {
        Path::new(path).exists().then(|| Entry::Bind { source: path.into(), target: path.into() })
    };
    let file = |path: &str, text: String| Entry::File { path: path.into(), text };
    let mut root: Vec<_> = HOST_PATHS.iter().copied().filter_map(same_place).collect();
    root.extend(HOST_ALIASES.iter().filter_map(|&path| match fs::read_link(path) {
        Ok(to) => Some(Entry::Link { path: path.into(), to }),
        Err(_) => same_place(path),
    }));
    root.extend(spec.binds.iter().cloned().map(|(source, target)| Entry::Bind { source, target }));
    root.extend(DEVICES.iter().map(|path| Entry::Device(path.into())));
    root.extend(LINKS.iter().map(|(path, to)| Entry::Link { path: path.into(), to: to.into() }));
    root.extend([
        Entry::Bind { source: library, target: LOCKDOWN_LIBRARY.into() },
        Entry::Folder("/proc".into()),
        Entry::Folder(SCRATCH.into()),
        file(
            "/etc/passwd",
            format!("sandbox:x:{SANDBOX_ID}:{SANDBOX_ID}::{WORKING_DIRECTORY}:/bin/sh\n"),
        ),
        file("/etc/group", format!("sandbox:x:{SANDBOX_ID}:\n")),
        file("/etc/hosts", "127.0.0.1 localhost sandbox\n".into()),
    ]);
    root
}

pub(crate) fn child_plan(limits: &Limits) -> ChildPlan {
    // The watchdog holds the limit on resident memory. This one stops a single huge allocation
    // before it is touched, so it leaves room for what is reserved and never used.
    let reserved = limits.processes * THREAD_STACK_BYTES + UNTOUCHED_BUFFER_BYTES;
    ChildPlan {
        disk_bytes: limits.disk_bytes,
        files: MOST_FILES,
        data_bytes: limits.memory_bytes.saturating_add(reserved),
        processes: limits.processes,
        descriptors: MOST_DESCRIPTORS,
    }
}
