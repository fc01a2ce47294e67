//! Keeps the home folder and the cache clear of what nothing needs.

use crate::context::{RunContext, blocking};
use abacist_config::Folders;
use abacist_data::{CacheHolder, DataCache, FileSet};
use abacist_disk::remove_abandoned;
use abacist_types::{DATA_FOLDER, Result, Step};
use std::{collections::HashSet, fs, path::Path};

/// Removes the temporary files of commands that were killed.
pub fn remove_leftovers(folders: &Folders) {
    let tokens = fs::read_dir(&folders.tokens).into_iter().flatten().flatten();
    for owner in tokens.map(|token| token.path()).chain([folders.owner.clone()]) {
        for part in ["files", "sessions", "recipes"] {
            remove_abandoned(&owner.join(part));
        }
    }
    abacist_staging::remove_leftovers(&folders.staged());
    let in_the_cache = [DATA_FOLDER, "binaries"].map(|part| folders.cache.join(part));
    in_the_cache.iter().for_each(|folder| remove_abandoned(folder));
    for folder in [&folders.home, &folders.recipes, &folders.cache, &std::env::temp_dir()] {
        remove_abandoned(folder);
    }
}

/// The holder that keeps entries in the data cache for all the runs of this home, until those runs
/// are pruned.
pub fn runs_cache_holder(folders: &Folders) -> CacheHolder {
    CacheHolder::at(&folders.store_file())
}

/// The keys of the data cache's entries that the programs in `steps` were given.
pub fn cache_keys<'a>(steps: impl IntoIterator<Item = &'a Step>) -> HashSet<String> {
    let mut keys = HashSet::new();
    for step in steps {
        if let Step::Executed { request, .. } = step {
            keys.extend(request.inputs.iter().map(|input| input.content.clone()));
        }
    }
    keys
}

/// Keeps the data cache's entry `key` for as long as the upload at `path`, from which it was read.
pub(crate) async fn hold_for_upload(cx: &RunContext, key: &str, path: &Path) -> Result<()> {
    DataCache::new(&cx.config.folders.cache).hold(key, &CacheHolder::at(path))?;
    // The upload may have been deleted while it was read.
    if path.exists() { Ok(()) } else { release_upload(cx, path).await }
}

/// Removes what was made of the upload at `path` from the data cache, unless something else holds
/// it.
pub async fn release_upload(cx: &RunContext, path: &Path) -> Result<()> {
    let cache = DataCache::new(&cx.config.folders.cache);
    let holder = CacheHolder::at(path);
    blocking(move || cache.release(&holder)).await
}

/// The SHA-256 of the regular file, the folder or the pattern at `origin`, if it can be read.
pub async fn hash_of_file(cache: &DataCache, origin: &str) -> Option<String> {
    let (cache, path) = (cache.clone(), Path::new(origin).to_owned());
    let hash = move || match FileSet::find(&path)? {
        Some(set) => Ok(Some(set.hashes(&cache)?.0)),
        None if path.is_file() => cache.hash_of(&path).map(Some),
        None => Ok(None),
    };
    blocking(hash).await.ok()?
}
