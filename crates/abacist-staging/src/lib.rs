//! Copies of mounted folders, and a program's changes to them.
//!
//! A program never writes to the user's folder. It gets a [`Replica`], which is compared with what it
//! was once the program has gone. The [`Changes`] can be applied then, or kept for later.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod apply;
mod changed;
mod changes;
mod replica;

pub use changed::last_change;
pub use changes::Changes;
pub use replica::{Replica, Survey};

use serde::{Deserialize, Serialize};
use std::{
    fs::{self, DirBuilder, Metadata},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::Path,
};

/// Changes whenever a file does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Stamp {
    /// Its own times change with each entry, and its entries have stamps.
    Folder,
    Other {
        inode: u64,
        bytes: u64,
        modified: (i64, i64),
        changed: (i64, i64),
    },
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        if file.is_dir() {
            return Self::Folder;
        }
        Self::Other {
            inode: file.ino(),
            bytes: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    fn at(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().as_ref().map(Self::of)
    }
}

/// In `parent`, which only this user can enter.
fn private_folder(parent: &Path) -> io::Result<tempfile::TempDir> {
    DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    tempfile::tempdir_in(parent)
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
