//! How far staged changes have got. The user's folder itself says so, since no record of ours can
//! change in the same instant as the folder does.

use crate::{
    Changes, Stamp,
    changes::{Edit, Node},
    have_the_same_content, open_to_read,
};
use abacist_types::WriteStatus;
use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

/// One system call's worth of change, to the edit with this index. Each is atomic.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Remove(usize),
    Put(usize),
}

#[derive(PartialEq)]
pub(crate) enum State {
    Pending,
    Done,
    /// Something else has changed this path.
    Conflict(PathBuf),
}

impl Edit {
    /// The folders between its mount and its target, the deepest first, and the mount itself.
    pub fn parents(&self) -> Vec<PathBuf> {
        let parents = Path::new(&self.path).ancestors().skip(1);
        parents.map(|parent| Path::new(&self.root).join(parent).components().collect()).collect()
    }

    /// What is at its target now. What lies behind a link is not in the mount, and does not count.
    pub fn now(&self) -> Option<Stamp> {
        let is_reachable =
            self.parents().iter().all(|parent| Stamp::at(parent) == Some(Stamp::Folder));
        if is_reachable { Stamp::at(&self.target()) } else { None }
    }

    /// Whether its target is the entry that the program found. To remove one link to a file changes
    /// the inode's time for the others, so that time is left out.
    pub fn is_as_before(&self) -> bool {
        self.now().map(Stamp::without_change_time) == self.before.map(Stamp::without_change_time)
    }

    /// Whether its old entry must go before its new one can come: a rename replaces no folder.
    fn changes_kind(&self) -> bool {
        matches!(
            (self.before, &self.after),
            (Some(Stamp::Folder), Some(_)) | (Some(_), Some(Node::Folder))
        )
    }
}

impl Changes {
    /// In their order. Whatever can wait is removed last, once the new entries are in place.
    pub(crate) fn operations(&self) -> Vec<Operation> {
        let replaced: HashSet<_> =
            self.edits.iter().filter(|edit| edit.changes_kind()).map(Edit::target).collect();
        let (mut in_the_way, mut puts, mut removals) = (Vec::new(), Vec::new(), Vec::new());
        for (index, edit) in self.edits.iter().enumerate() {
            let is_in_the_way = edit.target().ancestors().any(|path| replaced.contains(path));
            if edit.before.is_some() && is_in_the_way {
                in_the_way.push(index);
            } else if edit.after.is_none() {
                removals.push(index);
            }
            if edit.after.is_some() {
                puts.push(Operation::Put(index));
            }
        }
        // What a folder holds goes before the folder.
        in_the_way.sort_by_key(|&index| self.edits[index].target());
        let remove = |indices: Vec<usize>| indices.into_iter().rev().map(Operation::Remove);
        remove(in_the_way).chain(puts).chain(remove(removals)).collect()
    }

    /// Each operation with its state. Until an apply has begun to change the folder, none is done,
    /// and any change to a target is a conflict.
    pub(crate) fn states(&self) -> Vec<(Operation, State)> {
        let targets: HashSet<_> = self.edits.iter().map(Edit::target).collect();
        let (counted, is_count_sure) = (self.operations_done(), self.was_counted_since_boot());
        let mut states = Vec::new();
        for (position, operation) in self.operations().into_iter().enumerate() {
            let (Operation::Remove(index) | Operation::Put(index)) = operation;
            let edit = &self.edits[index];
            let state = match counted {
                None if edit.now() == edit.before => State::Pending,
                None => State::Conflict(edit.target()),
                Some(_) => self.state_once_begun(operation),
            };
            let state = match (state, self.obstacle(edit, &targets)) {
                (State::Pending | State::Conflict(_), Some(path)) => State::Conflict(path),
                (state, _) => state,
            };
            // The user may have changed, moved or removed a file since it was put there. But after
            // a loss of power, the count may have reached the disk where the change has not.
            let was_done = counted.is_some_and(|count| position < count);
            states.push(match state {
                State::Conflict(_) if was_done => (operation, State::Done),
                State::Pending if was_done && is_count_sure => (operation, State::Done),
                state => (operation, state),
            });
        }
        states
    }

    fn state_once_begun(&self, operation: Operation) -> State {
        let (Operation::Remove(index) | Operation::Put(index)) = operation;
        let edit = &self.edits[index];
        match (operation, edit.now()) {
            (Operation::Remove(_), None) => State::Done,
            (Operation::Put(_), None) => State::Pending,
            _ if edit.is_as_before() => State::Pending,
            _ if self.is_in_place(index) => State::Done,
            _ => State::Conflict(edit.target()),
        }
    }

    /// Whether the edit's target is its new entry.
    fn is_in_place(&self, index: usize) -> bool {
        let target = self.edits[index].target();
        let Ok(found) = fs::symlink_metadata(&target) else { return false };
        match &self.edits[index].after {
            None => false,
            Some(Node::Folder) => found.is_dir(),
            Some(Node::Link(to)) => fs::read_link(&target).is_ok_and(|now| now == *to),
            Some(Node::File { .. }) => found.is_file() && self.has_the_content(index, &target),
        }
    }

    /// Whether the file at `path` holds the edit's new content.
    pub(crate) fn has_the_content(&self, index: usize, path: &Path) -> bool {
        let compare =
            || have_the_same_content(&*open_to_read(path)?, &fs::File::open(self.content(index))?);
        compare().unwrap_or(false)
    }

    /// A parent that is no longer a folder, or a newcomer in a folder that is to go.
    fn obstacle(&self, edit: &Edit, targets: &HashSet<PathBuf>) -> Option<PathBuf> {
        for parent in edit.parents().into_iter().rev() {
            if !targets.contains(&parent) && Stamp::at(&parent) != Some(Stamp::Folder) {
                return Some(parent);
            }
        }
        if edit.before != Some(Stamp::Folder) || edit.now() != Some(Stamp::Folder) {
            return None;
        }
        let inside = fs::read_dir(edit.target()).into_iter().flatten().flatten();
        inside.map(|entry| entry.path()).find(|path| !targets.contains(path))
    }

    pub fn status(&self) -> WriteStatus {
        if !self.has_begun() {
            return WriteStatus::NotMade;
        }
        let states = self.states();
        match states.iter().filter(|(_, state)| *state == State::Done).count() {
            0 => WriteStatus::NotMade,
            done if done == states.len() => WriteStatus::Made,
            _ => WriteStatus::PartlyMade,
        }
    }
}
