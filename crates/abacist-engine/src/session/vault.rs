//! A session's folder: contents by their hashes, its files' tables, and its lock.

use crate::cluster::Lock;
use abacist_cluster::Shelf;
use abacist_types::{Context, ErrorKind::Storage, Result, content_hash};
use std::{
    collections::HashSet,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

#[derive(Clone)]
pub(super) struct Vault {
    folder: PathBuf,
    /// With one, the folder has only the contents that were gathered.
    shelf: Option<Arc<Shelf>>,
}

impl Vault {
    pub fn new(folder: PathBuf, shelf: Option<Arc<Shelf>>) -> Self {
        Self { folder, shelf }
    }

    /// Its sandbox is shown this.
    pub fn blobs(&self) -> PathBuf {
        self.folder.join("blobs")
    }

    /// For a copy of this entry of the data cache.
    pub fn data(&self, key: &str) -> PathBuf {
        self.folder.join("data").join(key)
    }

    pub async fn lock(&self, on_waiting: impl FnOnce()) -> Result<Lock> {
        self.using(DirBuilder::new().recursive(true).mode(0o700).create(self.blobs()))?;
        // Root's sandboxes run as nobody. The folders above keep other users out.
        self.using(fs::set_permissions(self.blobs(), Permissions::from_mode(0o755)))?;
        if let Some(shelf) = &self.shelf {
            return shelf.lock(&self.folder, on_waiting).await.map(Lock::InTheCluster);
        }
        let lock = self.using(File::create(self.folder.join("lock")))?;
        let mut on_waiting = Some(on_waiting);
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    on_waiting.take().into_iter().for_each(|tell| tell())
                }
                locked => {
                    return self
                        .using(locked.map_err(io::Error::from))
                        .map(|()| Lock::OnThisMachine(lock));
                }
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Has these contents and entries of the data cache here, if another front has saved them.
    pub async fn gather(&self, names: Vec<&String>) -> Result<()> {
        let Some(shelf) = &self.shelf else { return Ok(()) };
        let names: HashSet<_> = names.into_iter().map(String::as_str).collect();
        let is_named = |path: &str| path.split('/').any(|part| names.contains(part));
        shelf.mirror(&self.folder, is_named).await
    }

    /// Lets other fronts gather what has been put here.
    pub async fn publish(&self) -> Result<()> {
        let Some(shelf) = &self.shelf else { return Ok(()) };
        shelf.publish(&self.folder).await
    }

    /// It is on the disk, whole, when this returns its name.
    pub fn put(&self, content: &[u8]) -> Result<String> {
        let name = content_hash(content);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(self.blobs())?;
            file.write_all(content)?;
            file.as_file().set_permissions(Permissions::from_mode(0o444))?;
            file.as_file().sync_all()?;
            file.persist(self.blobs().join(&name))?;
            File::open(self.blobs())?.sync_all()
        };
        if !self.blobs().join(&name).exists() {
            self.using(write())?;
        }
        Ok(name)
    }

    pub fn get(&self, name: &str) -> Result<Vec<u8>> {
        self.using(fs::read(self.blobs().join(name)))
    }

    /// Its lock stays, since another command may be waiting for it.
    pub async fn empty(&self) -> Result<()> {
        if let Some(shelf) = &self.shelf {
            shelf.remove(&self.folder).await?;
        }
        let parts = [self.blobs(), self.folder.join("data")];
        self.using(parts.into_iter().filter(|part| part.exists()).try_for_each(fs::remove_dir_all))
    }

    fn using<T>(&self, result: io::Result<T>) -> Result<T> {
        result.context(Storage, format_args!("cannot use {}", self.folder.display()))
    }
}
