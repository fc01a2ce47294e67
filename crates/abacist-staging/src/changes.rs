//! What a program did to its mounts, with the new files' content, in a folder of its own.

use crate::{Replica, Stamp, private_folder, replica::unreadable};
use abacist_types::{
    Change, ChangeKind, Context,
    ErrorKind::{Storage, Usage},
    Failure, FailureKind, Result, size_text,
};
use serde::{Deserialize, Serialize};
use std::{
    ffi::OsString,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

const FORMAT: u32 = 1;
const PLAN: &str = "plan.json";
/// What a killed command left goes after this long.
const TIME_TO_ABANDON: Duration = Duration::from_secs(24 * 3600);

/// Paths need not be UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub root: OsString,
    pub path: OsString,
    pub before: Option<Stamp>,
    pub after: Option<Node>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Node {
    Folder,
    /// Its content is named by its edit's index.
    File {
        bytes: u64,
        mode: u32,
        modified: SystemTime,
    },
    Link(OsString),
}

impl Edit {
    pub fn target(&self) -> PathBuf {
        Path::new(&self.root).join(&self.path)
    }
}

#[derive(Serialize, Deserialize)]
struct Plan {
    format: u32,
    edits: Vec<Edit>,
}

pub struct Changes {
    pub(crate) edits: Vec<Edit>,
    pub(crate) folder: PathBuf,
    /// Unless they have been kept.
    _temporary: Option<tempfile::TempDir>,
}

impl Changes {
    /// Copies them out of the replicas, into a folder under `parent`. The new files may hold `most_bytes`.
    pub fn gather(
        replicas: &[Replica],
        parent: &Path,
        most_bytes: u64,
    ) -> Result<Result<Self, Failure>> {
        let (failing, mut edits, mut bytes) =
            ("cannot stage the program's changes", Vec::new(), 0u64);
        remove_abandoned(parent);
        let folder = private_folder(parent).context(Storage, failing)?;
        for replica in replicas.iter().filter(|replica| replica.mount.is_writable) {
            let own = match replica.edits() {
                Ok(own) => own,
                Err(failure) => return Ok(Err(failure)),
            };
            for edit in own {
                if let Some(Node::File { bytes: more, .. }) = edit.after {
                    bytes = bytes.saturating_add(more);
                    if bytes > most_bytes {
                        let why = format!(
                            "the files that the program wrote hold more than {}",
                            size_text(most_bytes)
                        );
                        return Ok(Err(Failure::new(FailureKind::Disk, "DiskLimit", why)));
                    }
                    // A copy, since the program may still hold the file open.
                    let mut content =
                        match replica.pin(edit.path.as_ref()).and_then(|file| file.content()) {
                            Ok(file) => file.take(more),
                            Err(error) => return Ok(Err(unreadable(error))),
                        };
                    fs::File::create_new(folder.path().join(edits.len().to_string()))
                        .and_then(|mut file| io::copy(&mut content, &mut file))
                        .context(Storage, failing)?;
                }
                edits.push(edit);
            }
        }
        Ok(Ok(Self { edits, folder: folder.path().into(), _temporary: Some(folder) }))
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn list(&self) -> Vec<Change> {
        let describe = |edit: &Edit| {
            let kind = match (&edit.before, &edit.after) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Removed,
                _ => ChangeKind::Changed,
            };
            let (end, bytes) = match (&edit.after, edit.before) {
                (Some(Node::File { bytes, .. }), _) => (String::new(), Some(*bytes)),
                (Some(Node::Link(target)), _) => (format!(" -> {}", target.display()), None),
                (Some(Node::Folder), _) | (None, Some(Stamp::Folder)) => ("/".into(), None),
                (None, _) => (String::new(), None),
            };
            Change::new(kind, format!("{}{end}", edit.target().display()), bytes)
        };
        self.edits.iter().map(describe).collect()
    }

    /// Moves them to `folder`, for [`open`](Self::open).
    pub fn keep(self, folder: &Path) -> Result<()> {
        let keep = || -> io::Result<()> {
            fs::write(
                self.folder.join(PLAN),
                serde_json::to_vec(&Plan { format: FORMAT, edits: self.edits })?,
            )?;
            fs::rename(&self.folder, folder)
        };
        keep().context(Storage, "cannot stage the program's changes")
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let failing = format!("cannot read the staged changes in {}", folder.display());
        let plan = fs::read(folder.join(PLAN)).context(Usage, &failing)?;
        match serde_json::from_slice(&plan).context(Usage, &failing)? {
            Plan { format: FORMAT, edits } => {
                Ok(Self { edits, folder: folder.into(), _temporary: None })
            }
            Plan { format, .. } => Err(Usage.error(format!(
                "{failing}: their format is {format}, and this abacist reads {FORMAT}"
            ))),
        }
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|folder| folder.modified())
            .ok()
            .and_then(|made| made.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(".tmp")
            && age.is_some_and(|age| age > TIME_TO_ABANDON)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
