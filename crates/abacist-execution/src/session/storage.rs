//! A session's folder, which has its blobs by their hashes, copies of its files' tables, and its
//! lock.

use crate::{
    context::blocking,
    file_share::{FileShare, Lock},
};
use abacist_data::{CacheHolder, DataCache, ENTRY_METADATA};
use abacist_disk::{DiskSpace, Folder, TempDir, temp_file_in};
use abacist_types::{Context, ErrorKind::Storage, Result, content_hash};
use std::{
    collections::{HashMap, HashSet},
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

/// The subfolder that has a file `TURN-RUN` for each run whose writes wait to be applied. `TURN` is
/// the turn from whose state the program would run again.
const WAITING: &str = "waiting";

/// A blob of up to this size can be inline: its name is [`INLINE`] and then its content, in
/// hexadecimal. It needs no file, whose two syncs would take longer than the rest of a turn.
const MAX_INLINE_BYTES: usize = 256;
const INLINE: &str = "data:";

pub(super) fn is_inline(name: &str) -> bool {
    name.starts_with(INLINE)
}

/// The name of `content` as an inline blob, if it is small enough to be one.
pub(super) fn inline(content: &[u8]) -> Option<String> {
    if content.len() > MAX_INLINE_BYTES {
        return None;
    }
    Some(format!("{INLINE}{}", hex::encode(content)))
}

/// Each file below `folder`, by its path within it, with its size. In a cluster, the shared files
/// are listed in place of this machine's.
pub(super) async fn file_sizes(
    folder: &Path,
    file_share: Option<&dyn FileShare>,
) -> Result<Vec<(String, u64)>> {
    let Some(file_share) = file_share else {
        let folder = folder.to_owned();
        return blocking(move || Ok(abacist_disk::file_sizes(&folder))).await;
    };
    let files = file_share.list(folder).await?.into_iter();
    Ok(files.map(|(path, file)| (path, file.bytes as u64)).collect())
}

/// The folder in which one session keeps its blobs and its copies of tables.
#[derive(Clone)]
pub(super) struct SessionStorage {
    folder: PathBuf,
    home: PathBuf,
    /// With one, the folder has only the contents that were gathered.
    file_share: Option<Arc<dyn FileShare>>,
}

impl SessionStorage {
    pub fn new(folder: PathBuf, home: &Path, file_share: Option<Arc<dyn FileShare>>) -> Self {
        Self { folder, home: home.into(), file_share }
    }

    /// All of an owner's sessions have their temporary files in one folder, which each command
    /// sweeps.
    fn temporary_folder(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    pub fn free_bytes(&self) -> u64 {
        DiskSpace::of(&self.folder).free
    }

    pub fn cache_holder(&self) -> CacheHolder {
        CacheHolder::at(&self.folder)
    }

    /// The folder of contents named by their hashes. The session's sandbox can read it.
    pub fn blobs(&self) -> PathBuf {
        self.folder.join("blobs")
    }

    /// Where the session keeps its copy of the data cache's entry `key`.
    pub fn data(&self, key: &str) -> PathBuf {
        self.folder.join("data").join(key)
    }

    /// Waits for the session's lock. `on_waiting` is called once if another command has it.
    pub async fn lock(&self, on_waiting: impl Fn() + Sync) -> Result<Lock> {
        self.check_io(DirBuilder::new().recursive(true).mode(0o700).create(self.blobs()))?;
        // Root's sandboxes run as nobody. The folders above keep other users out.
        self.check_io(fs::set_permissions(self.blobs(), Permissions::from_mode(0o755)))?;
        if let Some(file_share) = &self.file_share {
            return file_share.lock(&self.folder, &on_waiting).await.map(Lock::InTheCluster);
        }
        let lock = self.check_io(File::create(self.folder.join("lock")))?;
        let mut on_waiting = Some(on_waiting);
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    on_waiting.take().into_iter().for_each(|tell| tell())
                }
                locked => {
                    return self
                        .check_io(locked.map_err(io::Error::from))
                        .map(|()| Lock::OnThisMachine(lock));
                }
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// In a cluster, fetches the blobs and tables with these names, which another front may have
    /// saved.
    pub async fn fetch_shared(&self, names: Vec<&String>) -> Result<()> {
        let Some(file_share) = &self.file_share else { return Ok(()) };
        let names: HashSet<_> = names.into_iter().map(String::as_str).collect();
        let is_named = |path: &str| path.split('/').any(|part| names.contains(part));
        file_share.mirror(&self.folder, &is_named).await
    }

    /// In a cluster, shares what has been saved here with the other fronts.
    pub async fn publish(&self) -> Result<()> {
        let Some(file_share) = &self.file_share else { return Ok(()) };
        file_share.publish(&self.folder).await
    }

    /// Stores `content` as a blob, and returns its name. It is whole on the disk by then.
    pub fn put(&self, content: &[u8]) -> Result<String> {
        let name = content_hash(content);
        let write = || {
            let mut file = temp_file_in(self.temporary_folder())?;
            file.write_all(content)?;
            file.as_file().set_permissions(Permissions::from_mode(0o444))?;
            file.as_file().sync_all()?;
            file.persist(self.blobs().join(&name))?;
            File::open(self.blobs())?.sync_all()
        };
        if !self.blobs().join(&name).exists() {
            self.check_io(write())?;
        }
        Ok(name)
    }

    /// Keeps a copy of this entry of the data cache. It appears whole, or not at all.
    pub fn put_tables(&self, cache: &DataCache, key: &str) -> Result<()> {
        let target = self.data(key);
        if target.join(ENTRY_METADATA).exists() {
            return Ok(());
        }
        let copy = self.check_io(TempDir::new_in(self.temporary_folder()))?;
        cache.export_entry(key, copy.path()).map_err(|error| self.disk().explain_if_full(error))?;
        self.check_io(remove_path(&target))?;
        self.check_io(fs::create_dir_all(self.folder.join("data")))?;
        self.check_io(fs::rename(&copy, target))
    }

    /// Gives this session the blobs and tables of `other` with these names. They never change, so
    /// hard links serve, where the file system has them.
    pub fn link_contents_of(&self, other: &Self, names: &HashSet<String>) -> Result<()> {
        let link = |source: &Path, target: &Path| {
            fs::hard_link(source, target).or_else(|_| fs::copy(source, target).map(drop))
        };
        let link_one = |name: &String| {
            let (blob, tables) = (other.blobs().join(name), other.data(name));
            if blob.exists() {
                remove_path(&self.blobs().join(name))?;
                link(&blob, &self.blobs().join(name))?;
            }
            if tables.exists() {
                let copy = TempDir::new_in(self.temporary_folder())?;
                for (path, _) in abacist_disk::file_sizes(&tables) {
                    let target = copy.path().join(&path);
                    fs::create_dir_all(target.parent().unwrap_or(copy.path()))?;
                    link(&tables.join(path), &target)?;
                }
                remove_path(&self.data(name))?;
                fs::create_dir_all(self.folder.join("data"))?;
                fs::rename(&copy, self.data(name))?;
            }
            io::Result::Ok(())
        };
        self.check_io(names.iter().try_for_each(link_one))?;
        self.check_io(File::open(self.blobs()).and_then(|folder| folder.sync_all()))
    }

    /// The size of each content and of each copy of tables, by its name.
    pub async fn sizes(&self) -> Result<HashMap<String, u64>> {
        let mut files = HashMap::<_, _>::from_iter(file_sizes(&self.folder, None).await?);
        if let Some(file_share) = &self.file_share {
            files.extend(file_sizes(&self.folder, Some(&**file_share)).await?);
        }
        let mut sizes = HashMap::new();
        for (path, bytes) in files {
            if let ["blobs" | "data", name, ..] = path.split('/').collect::<Vec<_>>()[..] {
                *sizes.entry(name.into()).or_default() += bytes;
            }
        }
        Ok(sizes)
    }

    /// Removes the content, or the copy of tables, of this name.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.remove_everywhere(&self.blobs().join(name)).await?;
        self.remove_everywhere(&self.data(name)).await
    }

    async fn remove_everywhere(&self, path: &Path) -> Result<()> {
        if let Some(file_share) = &self.file_share {
            file_share.remove(path).await?;
        }
        self.check_io(remove_path(path))
    }

    /// Each run whose writes wait to be applied, as the id of the turn from whose state they would
    /// run and the run's id.
    pub async fn waiting_writes(&self) -> Result<Vec<(i64, String)>> {
        let files = file_sizes(&self.folder.join(WAITING), self.file_share.as_deref()).await?;
        let read = |(name, _): (String, u64)| {
            let (turn, run) = name.split_once('-')?;
            Some((turn.parse().ok()?, run.into()))
        };
        Ok(files.into_iter().filter_map(read).collect())
    }

    pub async fn add_waiting_write(&self, turn: i64, run: &str) -> Result<()> {
        let folder = self.folder.join(WAITING);
        self.check_io(fs::create_dir_all(&folder))?;
        self.check_io(fs::write(folder.join(format!("{turn}-{run}")), run))?;
        self.publish().await
    }

    pub async fn remove_waiting_write(&self, turn: i64, run: &str) -> Result<()> {
        self.remove_everywhere(&self.folder.join(WAITING).join(format!("{turn}-{run}"))).await
    }

    /// Removes the session's entries from the data cache, unless something else holds them.
    pub fn release_from(&self, cache: &DataCache) -> Result<()> {
        for copy in fs::read_dir(self.folder.join("data")).into_iter().flatten().flatten() {
            // Only an entry that has had a holder is removed, and a cache that is full may take no
            // note.
            let _ = cache.hold(&copy.file_name().to_string_lossy(), &self.cache_holder());
        }
        cache.release(&self.cache_holder())
    }

    /// Reads the blob `name`.
    pub fn get(&self, name: &str) -> Result<Vec<u8>> {
        match name.strip_prefix(INLINE) {
            Some(digits) => hex::decode(digits).context(Storage, "cannot read the session"),
            None => self.check_io(fs::read(self.blobs().join(name))),
        }
    }

    /// Removes all the session's contents. The lock file stays, since another command may be
    /// waiting for it.
    pub async fn empty(&self) -> Result<()> {
        if let Some(file_share) = &self.file_share {
            file_share.remove(&self.folder).await?;
        }
        let parts = [self.blobs(), self.folder.join("data"), self.folder.join(WAITING)];
        self.check_io(parts.iter().try_for_each(|part| remove_path(part)))
    }

    /// Which folder to name if the disk is full. A cluster's front has its copy of a session in the
    /// cache.
    fn disk(&self) -> Folder<'_> {
        if self.file_share.is_some() {
            Folder::Cache(&self.folder)
        } else {
            Folder::Home(&self.home)
        }
    }

    /// Words an I/O error as one of this folder.
    fn check_io<T>(&self, result: io::Result<T>) -> Result<T> {
        let result = result.context(Storage, format_args!("cannot use {}", self.folder.display()));
        result.map_err(|error| self.disk().explain_if_full(error))
    }
}

/// Removes the file or the folder at `path`, if there is one.
fn remove_path(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
