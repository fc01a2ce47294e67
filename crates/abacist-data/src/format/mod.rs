//! Tells a file's format from its content, and brings its tables to grids.

mod delimited;
mod json;
mod parquet;
mod unpack;
mod workbook;

use crate::{
    grid::{Grid, Layout},
    options::{ColumnType, ReadOptions},
    work::Work,
};
use abacist_types::{Context, ErrorKind::Usage, Result};
use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

/// A file with such an extension is meant to hold a table.
const OF_TABLES: &[&str] = &["csv", "tsv", "json", "jsonl", "xlsx", "xls", "ods", "parquet"];
const SAMPLE_BYTES: u64 = 256 << 10;

pub(crate) struct Opened {
    /// For a person to read.
    pub format: String,
    pub grids: Vec<Grid>,
    /// What a program gets under the file's own name, in place of clean tables.
    pub whole: Option<PathBuf>,
}

pub(crate) fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(SAMPLE_BYTES).read_to_end(&mut start))
        .context(Usage, "cannot read it")?;
    Ok(start)
}

/// `extension` only decides what the content leaves open.
pub(crate) fn open(
    path: &Path,
    extension: &str,
    options: &ReadOptions,
    work: Work,
) -> Result<Opened> {
    let start = start_of(path)?;
    let tables = |format: &str, grids| Ok(Opened { format: format.into(), grids, whole: None });
    if start.is_empty() && OF_TABLES.contains(&extension) {
        return Err(Usage.error("it is empty"));
    } else if start.starts_with(b"\x1f\x8b") {
        let inner = unpack::gunzip(path, work)?;
        if start_of(&inner)?.starts_with(b"\x1f\x8b") {
            return Err(Usage.error("it is gzipped twice"));
        }
        let opened = open(&inner, extension, options, work)?;
        return Ok(Opened { format: format!("{}, gzipped", opened.format), ..opened });
    } else if start.starts_with(b"PAR1") && start.contains(&0) {
        return tables("Parquet", vec![parquet::read(path, work)?]);
    } else if let Some((format, grids)) = workbook::read(path, &start, options, work)? {
        return tables(format, grids);
    }
    let Some(text) = unpack::as_utf8(path, &start, work)? else {
        if OF_TABLES.contains(&extension) {
            return Err(Usage
                .error("it is neither text in one encoding nor a whole workbook")
                .or_hint("save it again, as UTF-8 or as .xlsx, with no password"));
        }
        return Ok(Opened { format: "binary".into(), grids: Vec::new(), whole: Some(path.into()) });
    };
    let start = start_of(&text.path)?;
    let sample = String::from_utf8_lossy(&start);
    if let Some((format, grids)) = json::read(&text.path, &sample, extension, work)? {
        // An object may hold more than its tables.
        let is_an_object = grids.first().is_none_or(|grid| grid.sheet.is_some());
        return Ok(Opened {
            format: format.into(),
            grids,
            whole: is_an_object.then_some(text.path),
        });
    }
    let is_whole = (start.len() as u64) < SAMPLE_BYTES;
    match delimited::read(&text.path, &sample, is_whole, extension, work.halt)? {
        Some((format, grid)) => tables(&format!("{format}, {}", text.encoding), vec![grid]),
        None => Ok(Opened {
            format: format!("text, {}", text.encoding),
            grids: vec![lines(&text.path, work)?],
            whole: Some(text.path),
        }),
    }
}

fn lines(path: &Path, work: Work) -> Result<Grid> {
    let lines = BufReader::new(File::open(path).context(Usage, "cannot read it")?).lines();
    let grid = Grid::write(work, Layout::Records, |add| {
        add(&["line".into(), "text".into()])?;
        lines.zip(1u64..).try_for_each(|(text, line)| {
            add(&[line.to_string(), text.context(Usage, "cannot read it")?])
        })
    })?;
    Ok(Grid { declared: vec![Some(ColumnType::Integer), Some(ColumnType::Text)], ..grid })
}
