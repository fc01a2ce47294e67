//! SQLite and DuckDB files. A sandbox queries a copy, so no program's SQL runs on the host.

use super::Dialect;
use crate::{
    LARGEST_FILE,
    cache::{DataCache, hash_of, stamp},
    format::start_of,
};
use abacist_types::{
    Attachment, Context,
    ErrorKind::{Storage, Usage},
    Result, content_hash, size_text,
};
use rusqlite::{Connection, MAIN_DB, OpenFlags, backup::Progress};
use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

const PART: &str = "database";
const TIME_FOR_A_LOCK: Duration = Duration::from_secs(10);

/// A database as it was at one moment.
#[derive(Clone)]
pub struct Snapshot {
    pub dialect: Dialect,
    pub bytes: u64,
    path: PathBuf,
    cache: DataCache,
    key: String,
    sha256: String,
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

impl Snapshot {
    /// `None` if the file is no database.
    pub fn dialect_of(path: &Path) -> Option<Dialect> {
        match start_of(path.is_file().then_some(path)?).ok()? {
            start if start.starts_with(b"SQLite format 3\0") => Some(Dialect::Sqlite),
            start if start.get(8..12) == Some(b"DUCK") && start.contains(&0) => {
                Some(Dialect::DuckDb)
            }
            _ => None,
        }
    }

    pub fn take(path: &Path, cache: &DataCache) -> Result<Self> {
        let failing = format!("cannot use the database {}", path.display());
        let path = &fs::canonicalize(path).context(Usage, &failing)?;
        let unknown = || {
            Usage
                .error(format!("{failing}: it is neither SQLite nor DuckDB"))
                .or_hint("give other files with -f, and PostgreSQL as postgres://…")
        };
        let dialect = Self::dialect_of(path).ok_or_else(unknown)?;
        let bytes = fs::metadata(path).context(Usage, &failing)?.len();
        if bytes > LARGEST_FILE {
            return Err(Usage.error(format!("{failing}: the limit is {}", size_text(LARGEST_FILE))));
        } else if dialect == Dialect::DuckDb && beside(path, ".wal").exists() {
            return Err(Usage
                .error(format!("{failing}: it has changes in its .wal file"))
                .or_hint("open it in DuckDB and close it, or run CHECKPOINT"));
        }
        let key = content_hash(stamp(path) + &stamp(&beside(path, "-wal")));
        let sha256 = cache.entry(&key, |folder| {
            let copy = folder.join(PART);
            if dialect == Dialect::Sqlite {
                open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
                    .and_then(|live| live.backup(MAIN_DB, &copy, None::<fn(Progress)>))
                    .context(Usage, &failing)?;
            } else {
                fs::copy(path, &copy).context(Usage, &failing)?;
            }
            hash_of(&copy)
        })?;
        Ok(Self { dialect, bytes, path: path.clone(), cache: cache.clone(), key, sha256 })
    }

    pub fn attachment(&self) -> Attachment {
        Attachment {
            path: PART.into(),
            content: self.key.clone(),
            part: PART.into(),
            is_writable: false,
        }
    }

    pub fn differs_from(&self, changed: &[u8]) -> bool {
        content_hash(changed) != self.sha256
    }

    /// Puts `changed` in the database's place, unless something else has written to it since.
    pub fn replace_with(&self, changed: &[u8]) -> Result<()> {
        let failing = format!("cannot write to the database {}", self.path.display());
        let refuse_if_changed = |now: &Path| match hash_of(now)? == self.sha256 {
            true => Ok(()),
            false => Err(Usage
                .error(format!("{failing}: it has changed since the program read it"))
                .or_hint("run it again")),
        };
        if self.dialect == Dialect::Sqlite {
            let work = self.cache.temporary()?;
            let (now, next) = (work.path().join("now"), work.path().join("next"));
            fs::write(&next, changed).context(Usage, &failing)?;
            let mut live =
                open(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE).context(Usage, &failing)?;
            // The lock is then held until it is closed.
            live.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
                .context(Usage, &failing)?;
            live.backup(MAIN_DB, &now, None::<fn(Progress)>).context(Usage, &failing)?;
            refuse_if_changed(&now)?;
            return live.restore(MAIN_DB, next, None::<fn(Progress)>).context(Storage, &failing);
        }
        let live = File::options().write(true).open(&self.path).context(Usage, &failing)?;
        let mut next = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))
            .context(Usage, &failing)?;
        (next
            .write_all(changed)
            .and_then(|()| next.as_file().set_permissions(live.metadata()?.permissions()))
            .and_then(|()| next.as_file().sync_all()))
        .context(Usage, &failing)?;
        refuse_if_changed(&self.path)?;
        // DuckDB holds this kind of lock on a file that it has open. To read the file would drop ours.
        rustix::fs::fcntl_lock(&live, rustix::fs::FlockOperation::NonBlockingLockExclusive)
            .context(Usage, format_args!("{failing}, which another program has open"))?;
        next.persist(&self.path).map(drop).context(Usage, &failing)
    }
}

fn open(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(TIME_FOR_A_LOCK).map(|()| connection)
}
