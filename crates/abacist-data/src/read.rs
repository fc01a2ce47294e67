//! Reads one file into a folder of clean tables.

use crate::{
    MOST_PARTS, format,
    grid::Grid,
    header,
    options::ReadOptions,
    survey::survey,
    table::Table,
    work::{Halt, Work},
    write::write,
};
use abacist_types::{
    Context, Error,
    ErrorKind::{Storage, Usage},
    Result,
};
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

/// In the folder, the file that a program gets whole.
pub(crate) const WHOLE: &str = "file";
/// A larger table is converted by what this many rows show, and surveyed to its end only if a later
/// row goes against that. The result is the same.
const ROWS_SURVEYED_FIRST: u64 = 20_000;

/// What a folder holds. Each table's files are named by its index.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub format: String,
    pub tables: Vec<Table>,
    pub has_whole: bool,
    /// Of the tables as CSV, or else of the file.
    pub bytes: u64,
}

pub(crate) fn read(
    path: &Path,
    extension: &str,
    options: &ReadOptions,
    folder: &Path,
    halt: &Halt,
) -> Result<Contents> {
    let work = tempfile::tempdir_in(folder).context(Storage, "cannot write to the cache")?;
    let opened = format::open(path, extension, options, Work { folder: work.path(), halt })?;
    if opened.grids.len() > MOST_PARTS {
        return Err(Usage
            .error(format!("it has {} tables, and the limit is {MOST_PARTS}", opened.grids.len()))
            .or_hint("choose some with --sheet"));
    }
    let mut contents = Contents {
        format: opened.format,
        has_whole: opened.whole.is_some(),
        ..Contents::default()
    };
    for grid in &opened.grids {
        let stem = folder.join(contents.tables.len().to_string());
        let in_its_sheet = |mut error: Error| {
            grid.sheet
                .iter()
                .for_each(|sheet| error.message = format!("sheet {sheet:?}, {}", error.message));
            error
        };
        contents.tables.extend(table(grid, options, &stem).map_err(in_its_sheet)?);
        contents.bytes += fs::metadata(stem.with_extension("csv")).map_or(0, |file| file.len());
    }
    match opened.whole {
        Some(whole) => {
            contents.bytes = contents.bytes.max(
                fs::copy(whole, folder.join(WHOLE))
                    .context(Storage, "cannot copy it to the cache")?,
            )
        }
        None if contents.tables.is_empty() => return Err(Usage.error("it is empty")),
        None => {}
    }
    Ok(contents)
}

pub(crate) fn table(grid: &Grid, options: &ReadOptions, stem: &Path) -> Result<Option<Table>> {
    let Some(header) = header::find(grid, options)? else { return Ok(None) };
    if let Ok(plan) = survey(grid, &header, options, ROWS_SURVEYED_FIRST)
        && let Some(table) = write(grid, &header, &plan, stem)?
    {
        return Ok(Some(table));
    }
    let plan = survey(grid, &header, options, u64::MAX)?;
    write(grid, &header, &plan, stem)?
        .map(Some)
        .ok_or_else(|| Usage.error("it changed while it was read"))
}
