//! Downloads that resume where they stopped, and count only once their checksum matches.

use crate::{http_client, origin, writing};
use abacist_types::{Context, Error, ErrorKind::Setup, Event, Observer, Result};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::{Client, StatusCode, header::RANGE, redirect::Policy};
use sha2::Digest;
use std::{
    fs, io,
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Url;

const AT_ONCE: usize = 6;
/// Tries in a row that bring no new byte.
const FRUITLESS_TRIES: u32 = 3;

/// A digest in hex.
#[derive(Clone, Debug, PartialEq)]
pub enum Checksum {
    Sha256(String),
    /// How a hub names a file that it keeps in Git itself.
    GitBlob(String),
}

impl Checksum {
    pub fn hex(&self) -> &str {
        let (Self::Sha256(hex) | Self::GitBlob(hex)) = self;
        hex
    }

    /// The SHA-256 of a file, in hex.
    pub async fn sha256_of(path: &Path) -> io::Result<String> {
        digest(path, sha2::Sha256::new()).await
    }

    async fn matches(&self, path: &Path, size: u64) -> io::Result<bool> {
        let found = match self {
            Self::Sha256(_) => Self::sha256_of(path).await?,
            Self::GitBlob(_) => {
                digest(path, sha1::Sha1::new_with_prefix(format!("blob {size}\0"))).await?
            }
        };
        Ok(found.eq_ignore_ascii_case(self.hex()))
    }
}

async fn digest(path: &Path, mut hasher: impl Digest) -> io::Result<String> {
    let mut file = tokio::fs::File::open(path).await?;
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer).await? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

pub struct Download {
    pub url: Url,
    /// Sent to the URL's own host, and not to one that it redirects to.
    pub token: Option<String>,
    /// The file's name in the folder.
    pub name: String,
    pub size: u64,
    pub checksum: Checksum,
}

enum Stop {
    Passing(Error),
    Final(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl Download {
    /// Brings every file into `folder`, under one progress bar.
    pub async fn all(files: &[Self], folder: &Path, task: &str, observer: &Observer) -> Result<()> {
        writing(fs::create_dir_all(folder), folder)?;
        let client = http_client(Policy::default())?;
        let total = files.iter().map(|file| file.size).sum();
        let held: Vec<AtomicU64> = files.iter().map(|_| AtomicU64::new(0)).collect();
        let fetch = async |index: usize| {
            let progress = |bytes| {
                held[index].store(bytes, Relaxed);
                let done = held.iter().map(|bytes| bytes.load(Relaxed)).sum();
                observer.emit(Event::Progress { task, bytes: Some((done, total)) });
            };
            files[index].fetch(&client, folder, &progress).await
        };
        let fetches: Vec<_> = (0..files.len()).map(&fetch).collect();
        stream::iter(fetches).buffer_unordered(AT_ONCE).try_collect().await
    }

    async fn fetch(
        &self,
        client: &Client,
        folder: &Path,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        if Path::new(&self.name).file_name() != Some(self.name.as_ref()) {
            return Err(Setup.error(format!(
                "{} offers a file named {:?}",
                origin(&self.url),
                self.name
            )));
        }
        let path = folder.join(&self.name);
        // Named after its content, so that a file which changed at the source starts afresh.
        let partial = folder.join(format!("{}.{}.part", self.name, self.checksum.hex()));
        if path.exists() {
            writing(fs::rename(&path, &partial), &path)?;
        }
        // The second round starts from nothing, in case what an earlier command left was damaged.
        for _ in 0..2 {
            self.complete(client, &partial, progress).await?;
            if writing(self.checksum.matches(&partial, self.size).await, &partial)? {
                return writing(fs::rename(&partial, &path), &path);
            }
            writing(fs::remove_file(&partial), &partial)?;
        }
        let message =
            format!("{} from {} does not match its checksum", self.name, origin(&self.url));
        Err(Setup.error(message).or_hint("a mirror or proxy may be serving a damaged copy"))
    }

    async fn complete(
        &self,
        client: &Client,
        partial: &Path,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let held = || fs::metadata(partial).map_or(0, |file| file.len());
        let (mut most_held, mut fruitless) = (held(), 0);
        progress(most_held.min(self.size));
        while held() < self.size || !partial.exists() {
            let error = match self.append(client, partial, held(), progress).await {
                Ok(()) if held() >= self.size => break,
                Ok(()) => Setup.error(format!("{}: it ended early", self.failing())),
                Err(Stop::Passing(error)) => error,
                Err(Stop::Final(error)) => return Err(error),
            };
            fruitless = if held() > most_held { 0 } else { fruitless + 1 };
            most_held = most_held.max(held());
            if fruitless == FRUITLESS_TRIES {
                return Err(error.or_hint("run the command again: the download resumes"));
            }
            tokio::time::sleep(Duration::from_millis(250 << fruitless)).await;
        }
        Ok(())
    }

    async fn append(
        &self,
        client: &Client,
        partial: &Path,
        mut held: u64,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), Stop> {
        if let ("file", Ok(source)) = (self.url.scheme(), self.url.to_file_path()) {
            return tokio::fs::copy(source, partial)
                .await
                .map(progress)
                .context(Setup, self.failing())
                .map_err(Stop::Final);
        }
        let mut request = client.get(self.url.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if held > 0 {
            request = request.header(RANGE, format!("bytes={held}-"));
        }
        let mut response =
            request.send().await.context(Setup, self.failing()).map_err(Stop::Passing)?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::OK => held = 0,
            status => {
                let error = Setup.error(format!("{}: {status}", self.failing()));
                let passes = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                return Err(if passes { Stop::Passing(error) } else { Stop::Final(error) });
            }
        }
        let file = writing(
            tokio::fs::File::options().create(true).append(true).open(partial).await,
            partial,
        )?;
        writing(file.set_len(held).await, partial)?;
        let mut file = tokio::io::BufWriter::with_capacity(1 << 20, file);
        let ended = loop {
            match response.chunk().await {
                // More than was promised can only fail the checksum, so it is not worth the disk.
                Ok(Some(chunk)) if held <= self.size => {
                    writing(file.write_all(&chunk).await, partial)?;
                    held += chunk.len() as u64;
                    progress(held.min(self.size));
                }
                ended => break ended,
            }
        };
        writing(file.flush().await, partial)?;
        ended.map(drop).context(Setup, self.failing()).map_err(Stop::Passing)
    }

    fn failing(&self) -> String {
        format!("cannot download {} from {}", self.name, origin(&self.url))
    }
}
