//! Finds the processes, cgroups and folders of a command's sandboxes.

use rustix::process::{Pid, Signal, kill_process};
use std::{fs, path::PathBuf, time::Duration};

/// Polls until `holds` does. The bound only keeps a failure from hanging the suite.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(300), polling).await.expect(what);
}

/// A process's parent, unless it has ended.
pub fn parent(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z").and(fields.next()?.parse().ok())
}

pub fn all_processes() -> Vec<u32> {
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}

/// All below `top`, nearest first.
pub fn descendants(top: u32) -> Vec<u32> {
    let depth =
        |pid| std::iter::successors(parent(pid), |&pid| parent(pid)).position(|above| above == top);
    let mut below: Vec<_> =
        all_processes().into_iter().filter_map(|pid| Some((depth(pid)?, pid))).collect();
    below.sort();
    below.into_iter().map(|(_, pid)| pid).collect()
}

pub fn any_alive(processes: &[u32]) -> bool {
    processes.iter().any(|&pid| parent(pid).is_some())
}

/// It may have ended already.
pub fn send(signal: Signal, process: u32) {
    let _ = kill_process(Pid::from_raw(process as i32).unwrap(), signal);
}

/// The cgroups and temporary folders that the process `owner` has made and not removed.
pub fn claims_of(owner: u32) -> Vec<PathBuf> {
    let cgroups = walkdir::WalkDir::new("/sys/fs/cgroup");
    let all = cgroups.into_iter().chain(walkdir::WalkDir::new(std::env::temp_dir()).max_depth(1));
    let prefix = format!("abacist-sandbox-{owner}-");
    let is_owned =
        |entry: &walkdir::DirEntry| entry.file_name().to_string_lossy().starts_with(&prefix);
    all.flatten().filter(is_owned).map(walkdir::DirEntry::into_path).collect()
}
