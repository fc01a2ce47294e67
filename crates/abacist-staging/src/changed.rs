//! When a file or a folder was last changed.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, SystemTime},
};
use walkdir::WalkDir;

/// The time of the last change to `path` or to anything in it, or `None` if it is not there. This
/// is the inode's time of change, which a removal or a renaming sets too, and no program can set back.
pub fn last_change(path: &Path) -> Option<SystemTime> {
    let inside = WalkDir::new(path).into_iter().flatten().flat_map(|entry| entry.metadata());
    let since_1970 = |file: fs::Metadata| {
        Some(Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?))
    };
    // If `path` is a link, the walk gives the link's time, and `metadata` that of its target.
    let newest = inside.chain(fs::metadata(path)).filter_map(since_1970).max()?;
    SystemTime::UNIX_EPOCH.checked_add(newest)
}
