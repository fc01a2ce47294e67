//! A token's uploads, each stored as `ID/NAME` in its folder.

use crate::{
    api_error::{ApiError, ApiResult},
    extract::{next_chunk, too_large},
};
use abacist_disk::{TempDir, remove_abandoned};
use abacist_engine::{Engine, FileSpec, MOST_FILES, new_id, release_upload, session_bytes};
use abacist_store::SharedFile;
use abacist_types::{Context, ErrorKind::Storage, size_text};
use axum::body::Bytes;
use futures::Stream;
use serde::Serialize;
use std::{
    collections::BTreeMap,
    fmt::Display,
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};
use tokio::io::AsyncWriteExt;
use utoipa::ToSchema;

const MAX_FILES: usize = 10_000;
/// How often the quota is checked during an upload, so that concurrent uploads cannot each take all
/// the space that was left.
const QUOTA_CHECK_INTERVAL_BYTES: u64 = 16 << 20;

#[derive(Serialize, ToSchema)]
pub(crate) struct Upload {
    pub id: String,
    pub name: String,
    pub bytes: u64,
    pub created_at: jiff::Timestamp,
    #[serde(skip)]
    pub path: PathBuf,
}

impl Upload {
    /// An upload's metadata. In a cluster, its content may not be on this front.
    pub async fn about(engine: &Engine, id: &str) -> ApiResult<Self> {
        let is_an_id = id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let folder = engine.cx.config.folders.uploads().join(id);
        let found = match engine.cx.file_share.as_deref() {
            _ if !is_an_id => None,
            Some(_) => Self::shared(engine, &folder).await?.pop(),
            None => Self::read(folder),
        };
        found.ok_or_else(|| {
            ApiError::no_such("file", id).hint("upload it to /v1/files, and give its id")
        })
    }

    /// An upload whose content is at its path. In a cluster, it is fetched if need be.
    pub async fn find(engine: &Engine, id: &str) -> ApiResult<Self> {
        let upload = Self::about(engine, id).await?;
        if let Some(file_share) = engine.cx.file_share.as_deref() {
            let folder = engine.cx.config.folders.uploads().join(id);
            file_share.fetch(&folder).await?;
        }
        Ok(upload)
    }

    /// The uploads that the cluster's shared files have under `folder`.
    async fn shared(engine: &Engine, folder: &Path) -> ApiResult<Vec<Self>> {
        let Some(file_share) = engine.cx.file_share.as_deref() else { return Ok(Vec::new()) };
        let upload = |(within, file): (String, SharedFile)| {
            let path = folder.join(within);
            Some(Self {
                id: path.parent()?.file_name()?.to_str()?.into(),
                name: path.file_name()?.to_str()?.into(),
                bytes: file.bytes as u64,
                created_at: jiff::Timestamp::from_nanosecond(file.modified.into()).ok()?,
                path,
            })
        };
        Ok(file_share.list(folder).await?.into_iter().filter_map(upload).collect())
    }

    fn read(folder: PathBuf) -> Option<Self> {
        // SQLite can leave `NAME-wal` and `NAME-shm` beside it.
        let entries = fs::read_dir(&folder).ok()?.flatten();
        let entry = entries.min_by_key(|entry| entry.file_name().len())?;
        let about = entry.metadata().ok()?;
        Some(Self {
            id: folder.file_name()?.to_str()?.into(),
            name: entry.file_name().into_string().ok()?,
            bytes: about.len(),
            created_at: about.modified().ok()?.try_into().ok()?,
            path: entry.path(),
        })
    }

    /// All uploads, newest first, including those still arriving, whose ids start with a dot.
    async fn with_partial(engine: &Engine) -> ApiResult<Vec<Self>> {
        let folder = engine.cx.config.folders.uploads();
        let is_a_copy = engine.cx.file_share.is_some();
        let mut all = Self::shared(engine, &folder).await?;
        let list = move || {
            remove_abandoned(&folder);
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let here = entries.filter_map(|entry| Self::read(entry.path()));
            all.extend(here.filter(|file| !is_a_copy || file.id.starts_with('.')));
            all.sort_by_key(|file| std::cmp::Reverse(file.created_at));
            // A server that was killed leaves these behind.
            let is_abandoned = |file: &mut Self| {
                file.id.starts_with('.')
                    && jiff::Timestamp::now().duration_since(file.created_at).as_mins() >= 10
            };
            all.extract_if(.., is_abandoned).for_each(|file| _ = fs::remove_dir_all(file.folder()));
            all
        };
        Ok(tokio::task::spawn_blocking(list).await.context(Storage, "cannot list the files")?)
    }

    pub async fn all(engine: &Engine) -> ApiResult<Vec<Self>> {
        let mut all = Self::with_partial(engine).await?;
        all.retain(|file| !file.id.starts_with('.'));
        Ok(all)
    }

    /// Stores a new upload within the token's quota. It gets its id only once it is complete.
    pub async fn receive(
        engine: &Engine,
        name: &str,
        mut chunks: impl Stream<Item = Result<Bytes, impl Display>> + Unpin,
    ) -> ApiResult<Self> {
        let name = plain_name(name)?;
        let (settings, folders) = (&engine.cx.config.server, &engine.cx.config.folders);
        let folder = folders.uploads();
        let quota_left = async || {
            let all = Self::with_partial(engine).await?;
            let uploaded: u64 = all.iter().map(|file| file.bytes).sum();
            let left = settings.max_stored.checked_sub(uploaded + session_bytes(&engine.cx).await?);
            ApiResult::Ok(if all.len() <= MAX_FILES { left } else { None })
        };
        let full = || {
            let max = size_text(settings.max_stored);
            ApiError::too_large(format!(
                "a token may keep {max}, in its sessions and {MAX_FILES} files"
            ))
            .hint("delete some")
        };
        let failing = |error: std::io::Error| {
            folders.explain_if_full(Storage.error(format!("cannot keep the file: {error}")))
        };
        let left = quota_left().await?.ok_or_else(full)?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failing)?;
        let partial = TempDir::new_in(&folder).map_err(failing)?;
        let mut file = tokio::fs::File::create(partial.path().join(name)).await.map_err(failing)?;
        let (mut bytes, mut next_check) = (0, QUOTA_CHECK_INTERVAL_BYTES);
        while let Some(chunk) = next_chunk(&mut chunks).await? {
            bytes += chunk.len() as u64;
            if bytes > settings.max_upload {
                return Err(too_large("the file", settings.max_upload));
            } else if bytes > left {
                return Err(full());
            }
            file.write_all(&chunk).await.map_err(failing)?;
            if bytes > next_check {
                quota_left().await?.ok_or_else(full)?;
                next_check += QUOTA_CHECK_INTERVAL_BYTES;
            }
        }
        file.flush().await.and(file.sync_all().await).map_err(failing)?;
        // Others may have arrived meanwhile.
        quota_left().await?.ok_or_else(full)?;
        let id = new_id()?;
        fs::rename(&partial, folder.join(&id)).map_err(failing)?;
        if let Some(file_share) = engine.cx.file_share.as_deref() {
            file_share.publish(&folder.join(&id)).await?;
        }
        Self::about(engine, &id).await
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub async fn delete(&self, engine: &Engine) -> ApiResult<()> {
        let removed = fs::remove_dir_all(self.folder());
        release_upload(&engine.cx, &self.path).await?;
        match engine.cx.file_share.as_deref() {
            Some(file_share) => Ok(file_share.remove(self.folder()).await?),
            None => removed.map_err(ApiError::from_file_error("file", &self.id)),
        }
    }

    /// These uploads, by their paths, as the folder `name`.
    pub async fn folder_of(
        engine: &Engine,
        name: &str,
        files: &BTreeMap<String, String>,
    ) -> ApiResult<FileSpec> {
        if files.len() > MOST_FILES {
            return Err(ApiError::usage(format!("a folder takes up to {MOST_FILES} files")));
        }
        let mut members = Vec::new();
        for (path, id) in files {
            let parts = path.split('/').map(plain_name).collect::<ApiResult<Vec<_>>>()?;
            members.push((parts.join("/"), Self::find(engine, id).await?.as_input(None)));
        }
        Ok(FileSpec::folder(plain_name(name)?, members)?)
    }

    pub fn as_input(&self, name: Option<&str>) -> FileSpec {
        FileSpec::uploaded(name.map(String::from), self.path.clone())
    }
}

/// Checks a file's name, and drops any folders before it, which some clients send.
pub(crate) fn plain_name(given: &str) -> ApiResult<&str> {
    let name = given.rsplit(['/', '\\']).next().unwrap_or_default().trim();
    if name.trim_matches('.').is_empty() || name.len() > 200 || name.contains(char::is_control) {
        return Err(ApiError::usage(format!(
            "{:?} is no name for a file",
            abacist_types::shorten(given, 80)
        ))
        .hint("it takes up to 200 bytes, with no control code"));
    }
    Ok(name)
}
