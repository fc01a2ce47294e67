//! Opens a run's inputs: reads its files, connects to its database, and checks its grants.

use crate::{
    attached::Attached,
    context::{RunContext, blocking},
    database::RunDatabase,
    disk::{hold_for_upload, runs_cache_holder},
    grants::open_grants,
    inputs::{FileSpec, Inputs, Writes},
    reading_sandbox::ReadingSandbox,
    request::limits_for,
};
use abacist_data::{
    CancelToken, DataCache, Dataset, FileSet, LARGEST_FILE, ReadContext, ReadOptions, Source,
};
use abacist_types::{
    Context, Error,
    ErrorKind::{Storage, Usage},
    Event, Language, Result,
};
use futures::future::BoxFuture;
use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, PoisonError},
    time::Duration,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// Progress is reported while a file larger than this is read.
const LARGE_FILE: u64 = 32 << 20;

/// How many uploads one token may have read at once. Each read takes a thread or two, and may hold
/// a whole workbook in memory.
const UPLOADS_READ_AT_ONCE: usize = 4;

/// Reads the files of `inputs`, connects to its database, and checks its grants.
pub fn attach<'a>(cx: &'a RunContext, inputs: &'a Inputs) -> BoxFuture<'a, Result<Attached>> {
    Box::pin(async move {
        if inputs.writes != Writes::Refused && inputs.database.is_none() {
            return Err(Usage.error("--allow-write needs a database, from --db"));
        } else if inputs.files.iter().filter(|file| file.place == Path::new("-")).count() > 1 {
            return Err(Usage.error("only one file can be standard input"));
        }
        let known_columns = inputs.known_columns.clone();
        let mut options = ReadOptions { known_columns, ..ReadOptions::default() };
        inputs
            .flags
            .iter()
            .try_for_each(|(flag, text)| options.set(flag, text))
            .map_err(|why| Usage.error(why))?;
        let cache = DataCache::new(&cx.config.folders.cache);
        let attach = async {
            let granted = open_grants(cx, &inputs.access).await?;
            let mut dataset = Dataset::default();
            let (mut uploaded, mut pins) = (Vec::new(), Vec::new());
            for file in &inputs.files {
                let earlier = dataset.sources.len();
                dataset = read_file(cx, dataset, file, &options).await?;
                let uploads = cx.config.folders.uploads();
                for Source { key, .. } in &dataset.sources[earlier..] {
                    pins.extend(cache.pin(key));
                    for path in file.paths().into_iter().filter(|path| path.starts_with(&uploads)) {
                        hold_for_upload(cx, key, path).await?;
                        uploaded.push(key.clone());
                    }
                }
            }
            uploaded.dedup();
            dataset.refuse_unused(&options)?;
            Ok(Attached { dataset, uploaded, _pins: pins, granted, ..connect(cx, inputs).await? })
        };
        // Attaching writes only to the cache, so a full disk is the cache's.
        cx.unless_interrupted(attach)
            .await
            .map_err(|error| masked(cx, cache.explain_if_full(error)))
    })
}

/// Opens the inputs for a child run with the id `run`. It shares the files and grants of `first`,
/// and gets its own connection to the database.
pub fn attach_again<'a>(
    cx: &'a RunContext,
    first: &'a Attached,
    inputs: &'a Inputs,
    run: String,
) -> BoxFuture<'a, Result<Attached>> {
    Box::pin(async move {
        let connected =
            cx.unless_interrupted(connect(cx, inputs)).await.map_err(|error| masked(cx, error))?;
        let Attached { dataset, uploaded, granted, .. } = first.files_and_grants();
        Ok(Attached { dataset, uploaded, granted, run: Some(run), ..connected })
    })
}

/// Opens only the database of `inputs`, if there is one.
async fn connect(cx: &RunContext, inputs: &Inputs) -> Result<Attached> {
    let mut attached = Attached { flags: inputs.flags.clone(), ..Attached::default() };
    if let Some(target) = &inputs.database {
        let run_database = RunDatabase::open(cx, target, inputs.writes).await?;
        match &run_database.copy_key {
            Some(key) if Path::new(target).starts_with(cx.config.folders.uploads()) => {
                hold_for_upload(cx, key, Path::new(target)).await?
            }
            Some(key) => DataCache::new(&cx.config.folders.cache)
                .hold(key, &runs_cache_holder(&cx.config.folders))?,
            None => {}
        }
        (attached.database, attached.writes) = (Some(run_database), inputs.writes);
    }
    Ok(attached)
}

fn masked(cx: &RunContext, mut error: Error) -> Error {
    cx.redactor.mask(&mut error);
    error
}

/// Reads `file`, after downloading it if it is a URL, and returns `dataset` with it added.
async fn read_file(
    cx: &RunContext,
    mut dataset: Dataset,
    file: &FileSpec,
    options: &ReadOptions,
) -> Result<Dataset> {
    let permit = if file.is_uploaded { acquire_upload_permit(cx).await } else { None };
    let cache = DataCache::new(&cx.config.folders.cache);
    let work = cache.temporary()?;
    let copy = work.path().join("input");
    let url = file.url();
    let origin = file.origin();
    let mut file = file.clone();
    if url.is_none() && !file.is_uploaded && file.set.is_none() && !file.place.is_file() {
        let place = file.place.clone();
        file.set = blocking(move || FileSet::find(&place)).await?;
    }
    let sizes: Vec<_> =
        file.paths().iter().flat_map(|path| path.metadata()).map(|own| own.len()).collect();
    let is_slow = url.is_some() || sizes.iter().sum::<u64>() > LARGE_FILE;
    if is_slow {
        cx.observer.working(&format!("Reading {origin}"));
    }
    if let Some(url) = &url {
        abacist_toolchain::fetch(url, &copy, LARGEST_FILE).await?;
    }
    let failing = format!("cannot read {origin}");
    let FileSpec { name, place, set, is_uploaded } = file;
    let options = options.clone();
    let cancel = CancelToken::default();
    let _cancel_on_drop = cancel.on_drop();
    // A workbook is compressed to about a tenth.
    let bytes = sizes.iter().max().map_or(0, |largest| largest * 10);
    let abandoned = CancellationToken::new();
    let _abandon_on_drop = abandoned.clone().drop_guard();
    let sandbox = ReadingSandbox {
        abandoned,
        executor: cx.executor.clone(),
        limits: limits_for(cx, bytes, Language::Formula),
        runtime: tokio::runtime::Handle::current(),
    };
    let read = move || {
        let context = ReadContext {
            cancel: &cancel,
            calculator: &|workbook| sandbox.calculate(workbook),
            extractor: &|kind, document| sandbox.extract(kind, document),
            today: jiff::Zoned::now().date(),
        };
        if let Some(set) = set {
            dataset.add_set(&cache, &set, name.as_deref(), &options, context)?;
        } else {
            let path = if url.is_some() { copy } else { rereadable_path(place, copy, &origin)? };
            dataset.add(&cache, &path, &origin, name.as_deref(), &options, context)?;
        }
        drop((work, permit));
        Ok(dataset)
    };
    let reading = tokio::task::spawn_blocking(read);
    let limit = if is_uploaded { cx.config.server.parse_timeout } else { Duration::MAX };
    // The guards above stop the thread, and any sandbox, when this function returns.
    let dataset = match tokio::time::timeout(limit, reading).await {
        Ok(read) => read.context(Usage, failing)?,
        Err(_) => Err(Usage
            .error(format!("{failing}: it took longer than the limit of {limit:?}"))
            .or_hint("save it as CSV or Parquet, or raise the server's parse_timeout")),
    };
    if is_slow {
        cx.observer.emit(Event::ProgressEnded);
    }
    dataset
}

/// Waits until the token has fewer than [`UPLOADS_READ_AT_ONCE`] uploads being read.
async fn acquire_upload_permit(cx: &RunContext) -> Option<OwnedSemaphorePermit> {
    let new = || Arc::new(Semaphore::new(UPLOADS_READ_AT_ONCE));
    let permits = (cx.shared.upload_permits.lock().unwrap_or_else(PoisonError::into_inner))
        .entry(cx.owner.clone())
        .or_insert_with(new)
        .clone();
    permits.acquire_owned().await.ok()
}

/// A path from which `place` can be read several times. A pipe can be read only once, so it is
/// first saved to `copy`.
fn rereadable_path(place: PathBuf, copy: PathBuf, origin: &str) -> Result<PathBuf> {
    let failing = format!("cannot read {origin}");
    let source: Box<dyn Read> = if place == Path::new("-") {
        Box::new(io::stdin())
    } else if place.metadata().map(|file| file.is_file()).context(Usage, &failing)? {
        return Ok(place);
    } else {
        Box::new(File::open(place).context(Usage, &failing)?)
    };
    let mut file = File::create(&copy).context(Storage, "cannot write to the cache")?;
    io::copy(&mut source.take(LARGEST_FILE + 1), &mut file).context(Usage, &failing).map(|_| copy)
}
