//! What a sandbox sees and may use. `syscalls.rs` has the system calls.

use crate::{ServerSpec, helpers, syscalls};
use abacist_lockdown::plan::{
    ChildPlan, Confinement, Enclosure, Entry, FileRules, InputFile, LaunchPlan, SANDBOX_ID, Walls,
};
use abacist_types::{Limits, Result};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Where a fork server finds the lock-down library.
pub const LOCKDOWN_LIBRARY: &str = "/opt/abacist/liblockdown.so";
pub(crate) const GUEST_LAUNCHER: &str = "/opt/abacist/launcher";
pub const SCRATCH: &str = "/scratch";
pub const WORK: &str = "work";
/// Where a mount is the working directory, this folder beside it has the program's own files.
pub const OWN_FILES: &str = "out";
pub const PROXY_PORT: u16 = 3128;
const WORKING_DIRECTORY: &str = "/scratch/work";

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

const MOST_DESCRIPTORS: u64 = 256;
const THREAD_STACK_BYTES: u64 = 8 << 20;
const UNTOUCHED_BUFFER_BYTES: u64 = 256 << 20;

/// The rules for the sandboxes of one interpreter, in one tier.
pub(crate) struct Policy {
    walls: Walls,
    spec: ServerSpec,
}

impl Policy {
    pub fn new(walls: Walls, spec: &ServerSpec, cache: &Path) -> Result<Self> {
        let mut spec = spec.clone();
        spec.binds.push((helpers::library(cache)?, LOCKDOWN_LIBRARY.into()));
        if walls == Walls::Gvisor {
            spec.binds.push((helpers::launcher_file(cache)?, GUEST_LAUNCHER.into()));
        }
        Ok(Self { walls, spec })
    }

    /// `scratch_folders` is where sandboxes that have no namespaces make theirs.
    pub fn launch_plan(&self, scratch_folders: Option<&Path>) -> Result<LaunchPlan> {
        let enclosure = match self.walls {
            Walls::Namespaces => Enclosure::Namespaces(self.tree()),
            Walls::Landlock => {
                let mut files = self.file_rules();
                // Init counts its program's processes.
                files.readable.push("/proc".into());
                files.writable.extend(scratch_folders.map(PathBuf::from));
                Enclosure::Landlock(files)
            }
            Walls::Gvisor => Enclosure::Guest,
        };
        let environment = (ENVIRONMENT.iter().map(|&(name, value)| (name.into(), value.into())))
            .chain(
                (!self.spec.mounts.is_empty())
                    .then(|| ("HOME".into(), format!("{SCRATCH}/{OWN_FILES}"))),
            )
            // A program's "today" must be the prompt's.
            .chain(std::env::var("TZ").map(|zone| ("TZ".into(), zone)))
            .chain(self.preloading().into_iter().flatten())
            .chain(self.spec.environment.iter().map(|(name, text)| (name.clone(), self.seen(text))))
            .collect();
        Ok(LaunchPlan {
            enclosure,
            command: self.spec.command.iter().map(|argument| self.seen(argument)).collect(),
            environment,
            filter: syscalls::server_filter()?,
        })
    }

    /// `counts_all_memory` is whether anything but the watchdog sees what a program holds.
    pub fn confinement(&self, counts_all_memory: bool) -> Result<Confinement> {
        let own_files = if self.spec.mounts.is_empty() { WORK } else { OWN_FILES };
        Ok(Confinement {
            walls: self.walls,
            scratch_folders: [own_files, "tmp", "shm"].map(String::from).into(),
            mounts: (self.spec.mounts.iter().enumerate())
                .map(|(index, folder)| {
                    (mount_point(index), if index == 0 { WORK } else { &folder.name }.into())
                })
                .collect(),
            proxy_port: self.spec.has_proxy.then_some(PROXY_PORT),
            inputs: (self.spec.inputs.iter())
                .map(|input| InputFile {
                    source: self.seen(&input.source.to_string_lossy()).into(),
                    ..input.clone()
                })
                .collect(),
            files: self.file_rules(),
            filter: syscalls::program_filter(self.walls, counts_all_memory)?,
            gate_filter: syscalls::gate_filter()?,
        })
    }

    pub fn writable_mounts(&self) -> Vec<PathBuf> {
        let writable = self.spec.mounts.iter().filter(|folder| folder.is_writable);
        writable.map(|folder| folder.source.clone()).collect()
    }

    /// The variables that load `abacist_lockdown::preload`. The first could hold no space.
    fn preloading(&self) -> Option<[(String, String); 2]> {
        let library = self.seen(LOCKDOWN_LIBRARY);
        let (folder, file) = library.rsplit_once('/')?;
        (self.walls == Walls::Landlock && !folder.contains([':', ';'])).then(|| {
            [("LD_PRELOAD".into(), file.into()), ("LD_LIBRARY_PATH".into(), folder.into())]
        })
    }

    /// `text`, with a path at its start given as this tier's programs see it.
    fn seen(&self, text: &str) -> String {
        if self.walls == Walls::Landlock { self.spec.on_the_host(text) } else { text.into() }
    }

    fn file_rules(&self) -> FileRules {
        // Mapped while it is open for writing, `/dev/zero` holds memory that no filter sees.
        let (mut readable, writable): (Vec<_>, _) =
            DEVICES.iter().map(PathBuf::from).partition(|device| device == "/dev/zero");
        let binds = self.tree().into_iter().filter_map(|entry| match entry {
            Entry::Bind { source, target } => Some((source, target)),
            _ => None,
        });
        if self.walls == Walls::Landlock {
            readable.extend(binds.map(|(source, _)| source));
            // The C library finds the first thread's stack there, without which .NET does not start.
            readable.push("/proc/self/maps".into());
            readable.extend(self.spec.lists_mounts.then(|| "/proc/self/mountinfo".into()));
            return FileRules { listable: Vec::new(), readable, writable };
        }
        readable.extend(["/proc", "/etc"].map(PathBuf::from));
        readable.extend(binds.map(|(_, target)| target).filter(|path| !path.starts_with("/etc")));
        FileRules { listable: vec!["/".into()], readable, writable }
    }

    /// All that a sandbox with a root of its own finds there.
    pub fn tree(&self) -> Vec<Entry> {
        let bind = |(source, target)| Entry::Bind { source, target };
        let same_place =
            |path: &str| Path::new(path).exists().then(|| bind((path.into(), path.into())));
        let file = |path: &str, text: String| Entry::File { path: path.into(), text };
        let mut tree: Vec<_> = HOST_PATHS.iter().copied().filter_map(same_place).collect();
        tree.extend(HOST_ALIASES.iter().filter_map(|&path| match fs::read_link(path) {
            Ok(to) => Some(Entry::Link { path: path.into(), to }),
            Err(_) => same_place(path),
        }));
        tree.extend(self.spec.binds.iter().cloned().map(bind));
        for (index, folder) in self.spec.mounts.iter().enumerate() {
            let (source, target) = (folder.source.clone(), mount_point(index));
            tree.push(if folder.is_writable {
                Entry::Writable { source, target }
            } else {
                bind((source, target))
            });
        }
        tree.extend(self.spec.texts.iter().cloned().map(|(path, text)| Entry::File { path, text }));
        tree.extend(DEVICES.iter().map(|path| Entry::Device(path.into())));
        tree.extend(
            LINKS.iter().map(|(path, to)| Entry::Link { path: path.into(), to: to.into() }),
        );
        tree.extend([
            Entry::Folder("/proc".into()),
            Entry::Folder(SCRATCH.into()),
            file(
                "/etc/passwd",
                format!("sandbox:x:{SANDBOX_ID}:{SANDBOX_ID}::{WORKING_DIRECTORY}:/bin/sh\n"),
            ),
            file("/etc/group", format!("sandbox:x:{SANDBOX_ID}:\n")),
            file("/etc/hosts", "127.0.0.1 localhost sandbox\n".into()),
        ]);
        tree
    }

    pub fn child_plan(&self, limits: &Limits, scratch: Vec<PathBuf>) -> ChildPlan {
        // The watchdog holds the limit on resident memory. This one stops a single huge allocation
        // before it is touched, so it leaves room for what is reserved and never used.
        let reserved = limits.processes * THREAD_STACK_BYTES
            + UNTOUCHED_BUFFER_BYTES
            + self.spec.reserved_bytes;
        ChildPlan {
            scratch,
            cgroup_files: 0,
            disk_bytes: limits.disk_bytes,
            files: limits.files,
            data_bytes: limits.memory_bytes.saturating_add(reserved),
            processes: limits.processes,
            descriptors: self.spec.descriptors.unwrap_or(MOST_DESCRIPTORS),
        }
    }
}

/// Where the fork server has it. Each init then puts it into the scratch folder.
fn mount_point(index: usize) -> PathBuf {
    format!("/mnt/{index}").into()
}
