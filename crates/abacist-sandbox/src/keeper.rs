//! Shares one long-lived, trusted process among commands. `abacist_lockdown::keeper` ends it.

use crate::helpers;
use abacist_types::{Context, ErrorKind::Setup, Result};
use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

/// The files through which commands find a kept process, in a folder of its own.
pub struct Keeper {
    folder: PathBuf,
}

/// While any lease is held, the kept process stays.
pub struct Lease(File);

impl Lease {
    /// Starts the idle time anew. A process that was never used ends with its last lease.
    pub fn mark_used(&self) {
        // On failure, the process merely ends sooner.
        let _ = self.0.set_modified(SystemTime::now());
    }
}

impl Keeper {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Where the kept process's output goes.
    pub fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    pub async fn lease(&self) -> Result<Lease> {
        let lease = self.open("lease")?;
        // A keeper that is stopping its process holds the lock until that is done.
        while !self.took(lease.try_lock_shared())? {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(Lease(lease))
    }

    pub fn is_running(&self) -> Result<bool> {
        Ok(!self.took(self.open("alive")?.try_lock_shared())?)
    }

    /// Starts `kept`, with its own variables only. Callers take turns, and check that none runs.
    pub async fn start(
        &self,
        lease: &Lease,
        kept: &Command,
        idle: Duration,
        cache: &Path,
    ) -> Result<()> {
        let alive = self.open("alive")?;
        let mut launcher = helpers::launcher(cache)?;
        let prepare = || -> io::Result<()> {
            alive.lock()?;
            lease.0.set_modified(SystemTime::UNIX_EPOCH)?;
            let log = File::create(self.log())?;
            launcher.stdin(alive).stdout(log.try_clone()?).stderr(log);
            Ok(())
        };
        self.in_folder(prepare())?;
        launcher
            .arg("keep")
            .arg(self.folder.join("lease"))
            .arg(idle.as_millis().to_string())
            .arg(kept.get_program())
            .args(kept.get_args())
            .envs(kept.get_envs().filter_map(|(name, value)| Some((name, value?))));
        // The launcher forks and returns at once.
        self.in_folder(helpers::spawn(launcher).await?.wait()).map(drop)
    }

    fn open(&self, name: &str) -> Result<File> {
        self.in_folder(fs::create_dir_all(&self.folder))?;
        self.in_folder(
            File::options().create(true).append(true).read(true).open(self.folder.join(name)),
        )
    }

    fn took(&self, attempt: Result<(), TryLockError>) -> Result<bool> {
        match attempt {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => self.in_folder(Err(error)),
        }
    }

    fn in_folder<T>(&self, result: io::Result<T>) -> Result<T> {
        result.context(Setup, format_args!("cannot use {}", self.folder.display()))
    }
}
