//! A cgroup for each sandbox: the kernel's ceiling on its memory, and the count of its CPU time.

use crate::{
    claim::Claim,
    hierarchy::{Cgroups, Hierarchy, number_in},
};
use abacist_lockdown::plan::Leftover;
use abacist_types::{ErrorKind::Setup, Result};
use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::FileExt,
    },
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

/// The cgroups of one launcher. They are reused: making one is slow, and its remains linger.
pub(crate) struct Tree {
    is_v2: bool,
    /// For v1, that of memory and then that of CPU time.
    claims: Vec<Claim>,
    made: AtomicU64,
    free: Mutex<Vec<Cgroup>>,
    abandoned: Abandoned,
}

/// Cgroups that were still busy when they were dropped.
type Abandoned = Arc<Mutex<Vec<PathBuf>>>;

struct Cgroup {
    folders: Vec<PathBuf>,
    ceiling: u64,
    joins: Vec<File>,
    /// Into a v2 cgroup's folder, a process can be forked.
    folder: Option<File>,
    events: File,
    abandoned: Abandoned,
}

impl Tree {
    /// `None` where there are no cgroups to be had, and the user has named none.
    pub fn name(cgroups: &Cgroups) -> Result<Option<Self>> {
        let tree = cgroups.hierarchy().and_then(|hierarchy| {
            let parents = match hierarchy {
                Hierarchy::V1 { memory, cpu } => [memory].into_iter().chain(cpu).collect(),
                Hierarchy::V2(parent) => vec![parent],
            };
            let claims = parents.into_iter().map(|parent| Claim::name(parent, Leftover::Cgroup));
            Ok(Self {
                is_v2: matches!(hierarchy, Hierarchy::V2(_)),
                claims: claims.collect::<io::Result<_>>().map_err(|error| error.to_string())?,
                made: AtomicU64::new(0),
                free: Mutex::default(),
                abandoned: Abandoned::default(),
            })
        });
        match tree {
            Err(why) if cgroups.is_required() => {
                Err(Setup
                    .error(format!("cannot use the cgroup that the cgroup setting names: {why}")))
            }
            tree => Ok(tree.ok()),
        }
    }

    pub fn leftovers(&self) -> impl Iterator<Item = Leftover> {
        self.claims.iter().map(|claim| claim.leftover.clone())
    }

    pub fn make(&mut self) -> io::Result<()> {
        self.claims.iter_mut().try_for_each(Claim::make)?;
        if self.is_v2 {
            fs::write(self.claims[0].path.join("cgroup.subtree_control"), "+memory")?;
        }
        Ok(())
    }

    /// An empty cgroup, which can hold `ceiling` bytes. The watchdog holds the exact limit.
    pub fn seat(self: &Arc<Self>, ceiling: u64) -> io::Result<Seat> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let cgroup = match free.filter(|free| free.ceiling == ceiling) {
            Some(free) => free,
            None => self.new_cgroup(ceiling)?,
        };
        Ok(Seat { tree: self.clone(), cgroup })
    }

    fn new_cgroup(&self, ceiling: u64) -> io::Result<Cgroup> {
        (self.abandoned.lock().unwrap_or_else(PoisonError::into_inner))
            .retain(|cgroup| is_still_busy(cgroup));
        let name = self.made.fetch_add(1, Relaxed).to_string();
        let folders: Vec<_> = self.claims.iter().map(|claim| claim.path.join(&name)).collect();
        folders.iter().try_for_each(fs::create_dir)?;
        let memory = &folders[0];
        // Joining through `tasks` takes no global lock.
        let (limit, (swap, with_swap), join, events) = match self.is_v2 {
            true => ("memory.max", ("memory.swap.max", 0), "cgroup.procs", "memory.events"),
            false => (
                "memory.limit_in_bytes",
                ("memory.memsw.limit_in_bytes", ceiling),
                "tasks",
                "memory.oom_control",
            ),
        };
        fs::write(memory.join(limit), ceiling.to_string())?;
        if memory.join(swap).exists() {
            fs::write(memory.join(swap), with_swap.to_string())?;
        }
        let open = |folder: &PathBuf| File::options().write(true).open(folder.join(join));
        Ok(Cgroup {
            joins: folders.iter().map(open).collect::<io::Result<_>>()?,
            folder: self.is_v2.then(|| File::open(memory)).transpose()?,
            events: File::open(memory.join(events))?,
            abandoned: self.abandoned.clone(),
            folders,
            ceiling,
        })
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let busy = self.folders.drain(..).filter(|folder| is_still_busy(folder));
        self.abandoned.lock().unwrap_or_else(PoisonError::into_inner).extend(busy);
    }
}

/// Removes a cgroup, unless it has processes.
fn is_still_busy(cgroup: &Path) -> bool {
    fs::remove_dir(cgroup).is_err_and(|error| error.kind() == io::ErrorKind::ResourceBusy)
}

/// A cgroup that one sandbox has to itself.
pub(crate) struct Seat {
    tree: Arc<Tree>,
    cgroup: Cgroup,
}

impl Seat {
    pub fn joins(&self) -> impl ExactSizeIterator<Item = BorrowedFd<'_>> {
        self.cgroup.joins.iter().map(AsFd::as_fd)
    }

    pub fn folder(&self) -> Option<BorrowedFd<'_>> {
        self.cgroup.folder.as_ref().map(AsFd::as_fd)
    }

    /// Whether a process with this `/proc/PID/cgroup` is in it.
    pub fn holds(&self, memberships: &str) -> bool {
        let own: PathBuf = {
            let folder = &self.cgroup.folders[0];
            folder.components().skip(folder.components().count() - 2).collect()
        };
        memberships.lines().any(|line| Path::new(line).ends_with(&own))
    }

    /// Whether the kernel has killed a process at the ceiling.
    pub fn has_run_out(&self) -> bool {
        let mut bytes = [0; 256];
        let length = self.cgroup.events.read_at(&mut bytes, 0).unwrap_or(0);
        keyed(&String::from_utf8_lossy(&bytes[..length]), "oom_kill").is_some_and(|kills| kills > 0)
    }

    /// Of all that have ever been in it.
    pub fn cpu_micros(&self) -> Option<u64> {
        if self.tree.is_v2 {
            keyed(&fs::read_to_string(self.cgroup.folders[0].join("cpu.stat")).ok()?, "usage_usec")
        } else {
            Some(number_in(&self.cgroup.folders.get(1)?.join("cpuacct.usage"))? / 1000)
        }
    }

    /// Offers the cgroup, which must be empty, to a later sandbox.
    pub fn vacate(self) {
        if !self.has_run_out() {
            self.tree.free.lock().unwrap_or_else(PoisonError::into_inner).push(self.cgroup);
        }
    }
}

fn keyed(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}
