//! Shows a model what a mounted folder holds.

use abacist_types::{Mount, shorten};
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

const MOST_LISTED: usize = 30;

/// One line of a prompt for each mount.
pub(super) fn list_mounts(mounts: &[Mount]) -> Vec<String> {
    let line = |(index, mount): (usize, &Mount)| {
        let place = if index == 0 {
            "the working directory".into()
        } else {
            format!("../{}", mount.name())
        };
        format!("In {place}: {}", list_folder(mount.path.as_ref()))
    };
    mounts.iter().enumerate().map(line).collect()
}

fn visible_entries(folder: &Path, depth: usize) -> impl Iterator<Item = DirEntry> {
    let walk = WalkDir::new(folder).min_depth(1).max_depth(depth).into_iter();
    walk.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.')).flatten()
}

/// The whole tree if it is small, and otherwise the first names at its top.
fn list_folder(folder: &Path) -> String {
    let is_small = visible_entries(folder, usize::MAX).nth(MOST_LISTED).is_none();
    let name = |entry: DirEntry| {
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
        let end = if entry.path().is_dir() { "/" } else { "" };
        format!("{}{end}", shorten(&path, 60).escape_debug())
    };
    let depth = if is_small { usize::MAX } else { 1 };
    let mut names: Vec<_> = visible_entries(folder, depth).map(name).collect();
    names.sort();
    match names.len() {
        0 => "nothing".into(),
        1..=MOST_LISTED => names.join(", "),
        count => format!("{}, and {} more", names[..MOST_LISTED].join(", "), count - MOST_LISTED),
    }
}

#[cfg(test)]
mod tests {
    use super::list_folder;
    use std::fs;

    #[test]
    fn a_small_tree_is_listed_whole_and_a_large_one_by_its_top() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str| {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        };
        ["a.txt", "web/b.log", ".git/config"].into_iter().for_each(write);
        assert_eq!(list_folder(folder.path()), "a.txt, web/, web/b.log");
        (0..30).for_each(|number| write(&format!("web/{number}.log")));
        assert_eq!(list_folder(folder.path()), "a.txt, web/");
    }
}
