//! Copies of SQLite and DuckDB files. A sandbox queries a copy, so no program's SQL runs on the host.
//!
//! SQL for these engines can read and write files, which is why it must not run on the host. The
//! copy is not given to the program's own sandbox either, where the program could change its bytes:
//! it gets a sandbox of its own.

use crate::{database::Dialect, sqlite_file};
use abacist_data::{CachePin, DataCache, file_stamp, hash_of};
use abacist_disk::{DatabaseInUse, SqliteFiles};
use abacist_formats::{format::start_of, limits::LARGEST_FILE};
use abacist_types::{
    Attachment, Context,
    ErrorKind::{Storage, Usage},
    Result, content_hash, size_text,
};
use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

/// The copy's file name within its cache entry.
const COPY_FILE: &str = "database";
/// A file's times are coarse, so they tell versions apart only once its last change is this old.
const TIME_TO_SETTLE: Duration = Duration::from_secs(3);

/// A copy, in the data cache, of a database file as it was at one moment.
pub struct Snapshot {
    pub dialect: Dialect,
    pub bytes: u64,
    pub(crate) path: PathBuf,
    pub(crate) cache: DataCache,
    pub(crate) sha256: String,
    key: String,
    /// The database's [`version`] when it was copied.
    version: String,
    pin: Option<CachePin>,
}

/// The size and modification time of SQLite's write-ahead log, if that holds anything. Merely
/// opening a database can create an empty log, or as root change the log's owner, and neither
/// changes the data.
pub(crate) fn log_stamp(path: &Path) -> Option<(u64, std::time::SystemTime)> {
    let log = fs::metadata(SqliteFiles::of(path).wal).ok().filter(|log| log.len() > 0)?;
    Some((log.len(), log.modified().ok()?))
}

/// A text that changes whenever the database does, provided that it [`has_settled`].
fn version(path: &Path) -> String {
    format!("{} {:?}", file_stamp(path), log_stamp(path))
}

/// Whether the database's [`version`] identifies what a reader sees. With a write-ahead log it
/// never does: a transaction's pages are in the log before it counts as committed, for as long as
/// the disk takes to sync them.
fn has_settled(path: &Path) -> bool {
    let age = fs::metadata(path).ok().and_then(|file| file.modified().ok()?.elapsed().ok());
    log_stamp(path).is_none() && age.is_some_and(|age| age > TIME_TO_SETTLE)
}

/// The prefix that the cache keys of all copies of this database share.
fn key_prefix(path: &Path) -> String {
    content_hash(path.as_os_str().as_encoded_bytes())[..24].into()
}

impl Snapshot {
    /// Tells SQLite from DuckDB by the file's first bytes. `None` if it is neither.
    pub fn dialect_of(path: &Path) -> Option<Dialect> {
        if !path.is_file() {
            return None;
        }
        match start_of(path).ok()? {
            start if start.starts_with(b"SQLite format 3\0") => Some(Dialect::Sqlite),
            start if start.get(8..12) == Some(b"DUCK") && start.contains(&0) => {
                Some(Dialect::DuckDb)
            }
            _ => None,
        }
    }

    /// Copies the database at `path` into the cache, unless a current copy is there. The cache
    /// keeps the newest copy of each database, and older ones only while they are in use.
    pub fn take(path: &Path, cache: &DataCache) -> Result<Self> {
        let context = format!("cannot use the database {}", path.display());
        let path = &fs::canonicalize(path).context(Usage, &context)?;
        let _in_use = DatabaseInUse::new(path);
        let file = fs::metadata(path).context(Usage, &context)?;
        if file.len() > LARGEST_FILE {
            return Err(Usage.error(format!("{context}: the limit is {}", size_text(LARGEST_FILE))));
        }
        let is_a_file = file.is_file() && file.len() > 0;
        let dialect = if is_a_file && sqlite_file::is_sqlite(path).context(Usage, &context)? {
            Dialect::Sqlite
        } else if Self::dialect_of(path) != Some(Dialect::DuckDb) {
            return Err(Usage
                .error(format!("{context}: it is neither SQLite nor DuckDB"))
                .or_hint("give other files with -f, and a server as postgres://… or mysql://…"));
        } else if path.with_added_extension("wal").exists() {
            return Err(Usage
                .error(format!("{context}: it has changes in its .wal file"))
                .or_hint("open it in DuckDB and close it, or run CHECKPOINT"));
        } else {
            Dialect::DuckDb
        };
        loop {
            let version = version(path);
            let (key, sha256) = copy_to_the_cache(path, dialect, &version, cache)?;
            // Another command, with a newer copy, may have removed this one already.
            let (Some(pin), Some(entry)) = (cache.pin(&key), cache.find(&key)) else { continue };
            cache.remove_unpinned(&key_prefix(path));
            let bytes = fs::metadata(entry.join(COPY_FILE)).context(Storage, &context)?.len();
            let (path, cache, pin) = (path.clone(), cache.clone(), Some(pin));
            return Ok(Self { dialect, bytes, path, cache, sha256, key, version, pin });
        }
    }

    /// A new snapshot of the same database, as it is now.
    pub fn take_again(&self) -> Result<Self> {
        Self::take(&self.path, &self.cache)
    }

    /// The copy, as a read-only file for a sandbox.
    pub fn attachment(&self) -> Attachment {
        Attachment {
            path: COPY_FILE.into(),
            content: self.key.clone(),
            part: COPY_FILE.into(),
            is_writable: false,
        }
    }

    /// Whether `changed`, the bytes of a database file, differ from this copy.
    pub fn differs_from(&self, changed: &[u8]) -> bool {
        content_hash(changed) != self.sha256
    }

    /// Whether both snapshots have the same content.
    pub fn is_the_same_as(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }

    pub(crate) fn open(&self) -> Result<fs::File> {
        let entry = self.cache.find(&self.key).unwrap_or_default();
        fs::File::open(entry.join(COPY_FILE)).context(Storage, "cannot read the database's copy")
    }
}

impl Drop for Snapshot {
    /// Removes the copy if the database has changed since. An outdated copy is of no more use, and
    /// may hold rows that the user has deleted.
    fn drop(&mut self) {
        self.pin = None;
        if version(&self.path) != self.version {
            self.cache.remove_unpinned(&key_prefix(&self.path));
        }
    }
}

/// Copies the database into the cache. Returns the copy's cache key and its SHA-256.
fn copy_to_the_cache(
    path: &Path,
    dialect: Dialect,
    version: &str,
    cache: &DataCache,
) -> Result<(String, String)> {
    let key = |identity: &str| key_prefix(path) + &content_hash(identity)[24..];
    let copy_into = |folder: &Path| {
        let context = format!("cannot use the database {}", path.display());
        match dialect {
            Dialect::Sqlite => {
                sqlite_file::copy(path, &folder.join(COPY_FILE)).context(Usage, context)
            }
            _ => fs::copy(path, folder.join(COPY_FILE)).map(drop).context(Usage, context),
        }
        .map_err(|error| cache.explain_if_full(error))?;
        hash_of(&folder.join(COPY_FILE))
    };
    if has_settled(path) {
        let sha256 = cache.entry(&key(version), copy_into)?;
        return Ok((key(version), sha256));
    }
    let work = cache.temporary()?;
    let sha256 = copy_into(work.path())?;
    cache.entry(&key(&sha256), |folder| {
        let moved = fs::rename(work.path().join(COPY_FILE), folder.join(COPY_FILE));
        moved.context(Storage, "cannot write to the cache").map(|()| sha256.clone())
    })?;
    Ok((key(&sha256), sha256))
}
