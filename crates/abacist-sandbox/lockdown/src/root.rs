//! Builds the read-only file tree that a sandbox sees, and leaves the host's behind.

use crate::{
    plan::{During, Entry, SetupError, SetupStep as Step},
    sys,
};
use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOEXEC, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::{
    fs::{CWD, FileType, Mode, fstat},
    mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags},
    process,
};
use std::{
    fs, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::symlink,
    },
    path::{Path, PathBuf},
};

/// Any folder of the host would do: the mount over it is private.
const BUILDING_SITE: &str = "/tmp";

pub(crate) const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// A detached copy of each mount that `entries` asks for, with its target.
pub(crate) fn take_mounts(entries: &[Entry]) -> io::Result<Vec<(OwnedFd, &Path)>> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let mut mounts = Vec::new();
    for entry in entries {
        let (source, target, attributes) = match entry {
            Entry::Bind { source, target } => {
                (source, target, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV)
            }
            Entry::Writable { source, target } => (source, target, MOUNT_ATTR_NODEV),
            Entry::Device(path) => (path, path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC),
            _ => continue,
        };
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE;
        let tree = mount::open_tree(CWD, source, flags)
            .map_err(|errno| io::Error::other(format!("{}: {errno}", source.display())))?;
        sys::restrict_mount(tree.as_fd(), MOUNT_ATTR_NOSUID | attributes)?;
        mounts.push((tree, target.as_path()));
    }
    Ok(mounts)
}

pub(crate) fn enter(entries: &[Entry], mounts: Vec<(OwnedFd, &Path)>) -> Result<(), SetupError> {
    build(entries, mounts).during(Step::Root)?;
    // The kernel allows a new /proc only while an unobstructed one is still in view.
    mount::mount("proc", "proc", "proc", INERT | MountFlags::NOEXEC, None).during(Step::Proc)?;
    pivot().during(Step::Root)
}

fn build(entries: &[Entry], mounts: Vec<(OwnedFd, &Path)>) -> io::Result<()> {
    process::umask(Mode::from_raw_mode(0o022));
    mount::mount("tmpfs", BUILDING_SITE, "tmpfs", INERT, c"mode=755,size=1m")?;
    process::chdir(BUILDING_SITE)?;
    for (tree, target) in mounts {
        let target = place(target)?;
        if FileType::from_raw_mode(fstat(&tree)?.st_mode).is_dir() {
            fs::create_dir_all(&target)?;
        } else if !target.exists() {
            fs::File::create(&target)?;
        }
        mount::move_mount(&tree, "", CWD, &target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    }
    for entry in entries {
        match entry {
            Entry::Folder(path) => fs::create_dir_all(place(path)?)?,
            Entry::File { path, text } => fs::write(place(path)?, text)?,
            Entry::Link { path, to } => match symlink(to, place(path)?) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                result => result?,
            },
            Entry::Bind { .. } | Entry::Writable { .. } | Entry::Device(_) => {}
        }
    }
    Ok(())
}

/// Where `path` lies in the tree being built, with its parent folders made.
fn place(path: &Path) -> io::Result<PathBuf> {
    let path = Path::new(".").join(path.strip_prefix("/").unwrap_or(path));
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(path)
}

fn pivot() -> rustix::io::Result<()> {
    process::pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    process::chdir("/")?;
    mount::mount_remount("/", MountFlags::BIND | MountFlags::RDONLY | INERT, "")
}
