//! Tells which of a program's new entries are old ones that it has moved.

use crate::{
    Stamp,
    changes::{Edit, Node},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// Where a moved entry was in the user's folder, and what it is to keep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// A whole path.
    pub path: OsString,
    pub owner: u32,
    pub group: u32,
    pub mode: u32,
    /// Seconds and nanoseconds.
    pub accessed: (i64, i64),
    pub modified: (i64, i64),
}

impl Origin {
    pub fn at(path: &Path) -> Option<Self> {
        let entry = fs::symlink_metadata(path).ok()?;
        Some(Self {
            path: path.into(),
            owner: entry.uid(),
            group: entry.gid(),
            mode: entry.mode() & 0o7777,
            accessed: (entry.atime(), entry.atime_nsec()),
            modified: (entry.mtime(), entry.mtime_nsec()),
        })
    }
}

/// Completes the origins that each replica has found by inode. A move from one mount to another is
/// a copy and a removal, so it is known only by the file's name, size and time.
pub(crate) fn match_origins(edits: &mut [Edit]) {
    let targets: HashSet<PathBuf> = edits.iter().map(Edit::target).collect();
    let mut removed = HashMap::new();
    for edit in edits.iter().filter(|edit| edit.after.is_none()) {
        let path = edit.target();
        if let Some(Stamp::Other { bytes, .. }) = edit.before
            && let Ok(modified) = fs::symlink_metadata(&path).and_then(|file| file.modified())
        {
            removed.insert(outline(edit, bytes, modified), path);
        }
    }
    for edit in edits {
        // A second link to a file that stays is no move.
        edit.moved_from.take_if(|origin| !targets.contains(Path::new(&origin.path)));
        if let (None, Some(Node::File { bytes, modified, .. })) = (&edit.moved_from, &edit.after)
            && let Some(path) = removed.get(&outline(edit, *bytes, *modified))
        {
            edit.moved_from = Origin::at(path);
        }
    }
}

fn outline(edit: &Edit, bytes: u64, modified: SystemTime) -> (Option<OsString>, u64, SystemTime) {
    (Path::new(&edit.path).file_name().map(OsString::from), bytes, modified)
}
