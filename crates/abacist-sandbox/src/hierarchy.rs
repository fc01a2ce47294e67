//! Finds where this process may make cgroups. Limits hold without them too.

use rustix::fs::{Access, access};
use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum CgroupChoice {
    #[default]
    Auto,
    Off,
    /// A cgroup that has been delegated to abacist.
    Under(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hierarchy {
    V1 { memory: PathBuf, cpu: Option<PathBuf> },
    V2(PathBuf),
}

/// The host's cgroups, looked for on first need.
pub struct Cgroups {
    choice: CgroupChoice,
    found: OnceLock<Result<Hierarchy, String>>,
    failure: OnceLock<String>,
    is_told: AtomicBool,
}

impl Cgroups {
    pub fn new(choice: CgroupChoice) -> Self {
        Self {
            choice,
            found: OnceLock::new(),
            failure: OnceLock::new(),
            is_told: AtomicBool::new(false),
        }
    }

    /// The version and place in use, or why there is none.
    pub fn describe(&self) -> Result<String, String> {
        Ok(match self.hierarchy()? {
            Hierarchy::V1 { memory, .. } => format!("v1, under {}", memory.display()),
            Hierarchy::V2(parent) => format!("v2, under {}", parent.display()),
        })
    }

    pub(crate) fn hierarchy(&self) -> Result<&Hierarchy, String> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        let find = || match &self.choice {
            CgroupChoice::Off => Err("the cgroup setting is off".into()),
            CgroupChoice::Auto => Own::read().choose(),
            CgroupChoice::Under(folder) if folder.join("memory.limit_in_bytes").exists() => {
                writable(folder).map(|memory| Hierarchy::V1 { memory, cpu: None })
            }
            CgroupChoice::Under(folder) => delegating(folder).map(Hierarchy::V2),
        };
        self.found.get_or_init(find).as_ref().map_err(String::clone)
    }

    /// Whether the user has named a cgroup, which is then never done without.
    pub(crate) fn is_required(&self) -> bool {
        matches!(self.choice, CgroupChoice::Under(_))
    }

    /// Why cgroups that looked usable are no longer used. It is said once.
    pub fn take_news(&self) -> Option<&str> {
        self.failure.get().filter(|_| !self.is_told.swap(true, Relaxed)).map(String::as_str)
    }

    /// The hierarchy looked usable, and is not.
    pub(crate) fn give_up(&self, why: &str) {
        if !self.is_required() {
            self.failure.get_or_init(|| why.into());
        }
    }
}

/// The folders of this process's own cgroups.
#[derive(Debug, Default, PartialEq)]
struct Own {
    memory: Option<PathBuf>,
    cpu: Option<PathBuf>,
    unified: Option<PathBuf>,
}

impl Own {
    fn read() -> Self {
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        Self::parse(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"))
    }

    fn parse(memberships: &str, mounts: &str) -> Self {
        let has = |list: &str, controller: &str| list.split(',').any(|one| one == controller);
        // Version 2 is the hierarchy with no controller named.
        let folder = |controller: &str| {
            let own = memberships.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
                has(controllers, controller).then_some(path)
            })?;
            mounts.lines().rev().find_map(|line| {
                let (place, kind) = line.split_once(" - ")?;
                let mut place = place.split(' ').skip(3);
                let (root, point) = (place.next()?, place.next()?);
                let is_it = match kind.split(' ').collect::<Vec<_>>()[..] {
                    ["cgroup2", ..] => controller.is_empty(),
                    ["cgroup", _, options] => has(options, controller),
                    _ => false,
                };
                let below = Path::new(own).strip_prefix(root).ok().filter(|_| is_it)?;
                Some(Path::new(point).join(below).components().collect())
            })
        };
        Self { memory: folder("memory"), cpu: folder("cpuacct"), unified: folder("") }
    }

    fn choose(self) -> Result<Hierarchy, String> {
        if let Some(memory) = self.memory {
            let cpu = self.cpu.and_then(|cpu| writable(&cpu).ok());
            return Ok(Hierarchy::V1 { memory: writable(&memory)?, cpu });
        }
        let own = self.unified.ok_or("no cgroup file system is mounted")?;
        // A cgroup that holds processes can have no limited children, unless it is the root.
        let parent = own.parent().filter(|parent| parent.join("cgroup.procs").exists());
        let Some(parent) = parent else { return delegating(&own).map(Hierarchy::V2) };
        // Not `pids.max`, which systemd gives to every unit.
        let is_set =
            |limit| fs::read_to_string(own.join(limit)).is_ok_and(|set| !set.starts_with("max"));
        if ["memory.max", "memory.high", "cpu.max"].into_iter().any(is_set) {
            return Err(format!("sandboxes beside {} would escape its own limit", own.display()));
        }
        delegating(parent).map(Hierarchy::V2)
    }
}

fn writable(folder: &Path) -> Result<PathBuf, String> {
    match access(folder, Access::WRITE_OK) {
        Ok(()) => Ok(folder.into()),
        Err(errno) => Err(format!("cannot write to {}: {errno}", folder.display())),
    }
}

/// `folder`, once its children have the memory controller.
fn delegating(folder: &Path) -> Result<PathBuf, String> {
    let control = writable(folder)?.join("cgroup.subtree_control");
    let enabled = fs::read_to_string(&control)
        .map_err(|_| format!("{} is not a cgroup with memory limits", folder.display()))?;
    if !enabled.contains("memory") {
        fs::write(&control, "+memory").map_err(|error| {
            format!("cannot turn on the memory controller in {}: {error}", folder.display())
        })?;
    }
    Ok(folder.into())
}

pub(crate) fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

/// The machine's memory, or the least that a cgroup around this process allows.
pub fn memory_of_host() -> u64 {
    let (own, machine) = (Own::read(), rustix::system::sysinfo());
    let file = if own.memory.is_some() { "memory.limit_in_bytes" } else { "memory.max" };
    let folder = own.memory.or(own.unified).unwrap_or_default();
    let limits = folder.ancestors().filter_map(|above| number_in(&above.join(file)));
    limits.fold(machine.totalram * u64::from(machine.mem_unit), u64::min)
}

#[cfg(test)]
mod tests {
    use super::Own;

    #[test]
    fn own_cgroups_are_found_in_each_layout() {
        let systemd = Own::parse(
            "0::/user.slice/a:b.scope\n",
            "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
        );
        let unified = Some("/sys/fs/cgroup/user.slice/a:b.scope".into());
        assert_eq!(systemd, Own { unified, ..Own::default() });
        let container = Own::parse(
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1/x\n0::/\n",
            "1 2 0:3 /docker/1 /cg/memory ro - cgroup cgroup rw,memory\n\
             1 2 0:4 /docker/1 /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct\n",
        );
        let (memory, cpu) = (Some("/cg/memory".into()), Some("/cg/cpu/x".into()));
        assert_eq!(container, Own { memory, cpu, unified: None });
    }
}
