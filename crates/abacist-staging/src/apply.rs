//! Makes staged changes in the user's folder.

use crate::{
    Changes, Stamp,
    changes::{Edit, Node},
    is_root,
};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result,
};
use std::{
    collections::HashMap,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink},
    path::{Path, PathBuf},
};
use tempfile::TempPath;

impl Changes {
    /// Fails if anything that they touch is not as the program found it.
    pub fn verify(&self) -> Result<()> {
        let edits: HashMap<_, _> = self.edits.iter().map(|edit| (edit.target(), edit)).collect();
        let stale = |path: &Path| {
            Err(Usage
                .error(format!(
                    "{} has changed since the program ran, so nothing is applied",
                    path.display()
                ))
                .or_hint("run the program again"))
        };
        for (target, edit) in &edits {
            let parents =
                target.ancestors().skip(1).take_while(|parent| parent.starts_with(&edit.root));
            if let Some(parent) = parents.clone().find(|parent| {
                !edits.contains_key(*parent) && Stamp::at(parent) != Some(Stamp::Folder)
            }) {
                return stale(parent);
            }
            // What lies behind a link that gives way to a folder is not touched.
            let is_in_a_new_folder =
                parents.into_iter().any(|parent| Stamp::at(parent) != Some(Stamp::Folder));
            if !is_in_a_new_folder && Stamp::at(target) != edit.before {
                return stale(target);
            }
            let mut inside =
                fs::read_dir(target).into_iter().flatten().flatten().map(|entry| entry.path());
            if edit.before == Some(Stamp::Folder)
                && let Some(new) = inside.find(|path| !edits.contains_key(path))
            {
                return stale(&new);
            }
        }
        Ok(())
    }

    /// An error of the kind `Usage` means that nothing was changed. New content is on the disk before
    /// anything is removed.
    pub fn apply(&self) -> Result<()> {
        self.verify()?;
        let mut ready = Vec::new();
        for (index, edit) in self.edits.iter().enumerate() {
            let failing =
                format!("nothing is applied, since {} cannot be written", edit.target().display());
            ready.push(self.prepare(index, edit).context(Usage, failing)?);
        }
        self.verify()?;
        let failing = |edit: &Edit| {
            format!("the changes are applied in part: cannot change {}", edit.target().display())
        };
        let is_in_the_way = |edit: &&Edit| {
            edit.after.is_some()
                && edit.before.is_some()
                && (edit.before == Some(Stamp::Folder) || matches!(edit.after, Some(Node::Folder)))
        };
        let replaced: Vec<_> = self.edits.iter().filter(is_in_the_way).map(Edit::target).collect();
        let goes_first = |edit: &&Edit| {
            edit.before.is_some() && replaced.iter().any(|path| edit.target().starts_with(path))
        };
        let mut first: Vec<_> = self.edits.iter().filter(goes_first).collect();
        first.sort_by_key(|edit| edit.target());
        for edit in first.into_iter().rev() {
            remove(edit).context(Storage, failing(edit))?;
        }
        for (edit, file) in self.edits.iter().zip(ready) {
            put(edit, file).context(Storage, failing(edit))?;
        }
        for edit in self.edits.iter().rev().filter(|edit| edit.after.is_none() && !goes_first(edit))
        {
            remove(edit).context(Storage, failing(edit))?;
        }
        let _ = fs::remove_dir_all(&self.folder);
        Ok(())
    }

    /// A file's content, under another name on the file system of its place.
    fn prepare(&self, index: usize, edit: &Edit) -> io::Result<Option<TempPath>> {
        let folder = nearest_folder(edit);
        rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK)?;
        let Some(Node::File { mode, modified, .. }) = edit.after else { return Ok(None) };
        let (mut file, path) =
            tempfile::Builder::new().prefix(".abacist-").tempfile_in(&folder)?.into_parts();
        io::copy(&mut File::open(self.folder.join(index.to_string()))?, &mut file)?;
        let replaced = Some(edit.target()).filter(|_| edit.before.is_some());
        give_to_the_owner(&path, &replaced.unwrap_or(folder))?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.set_modified(modified)?;
        file.sync_all().map(|()| Some(path))
    }
}

/// The deepest that is on the way to the edit's place now, with no link followed.
fn nearest_folder(edit: &Edit) -> PathBuf {
    let mut folder = PathBuf::from(&edit.root);
    for part in Path::new(&edit.path).parent().into_iter().flatten() {
        if Stamp::at(&folder.join(part)) != Some(Stamp::Folder) {
            break;
        }
        folder.push(part);
    }
    folder
}

/// Root must not leave its own files among another user's.
fn give_to_the_owner(path: &Path, like: &Path) -> io::Result<()> {
    let like = fs::symlink_metadata(like)?;
    if is_root() { lchown(path, Some(like.uid()), Some(like.gid())) } else { Ok(()) }
}

fn remove(edit: &Edit) -> io::Result<()> {
    if edit.before == Some(Stamp::Folder) {
        fs::remove_dir(edit.target())
    } else {
        fs::remove_file(edit.target())
    }
}

fn put(edit: &Edit, file: Option<TempPath>) -> io::Result<()> {
    let target = edit.target();
    match (&edit.after, file) {
        (_, Some(file)) => return Ok(file.persist(&target)?),
        (Some(Node::Link(to)), _) => {
            let _ = fs::remove_file(&target);
            symlink(to, &target)?
        }
        (Some(_), _) => fs::create_dir(&target)?,
        (None, _) => return Ok(()),
    }
    give_to_the_owner(&target, &nearest_folder(edit))
}
