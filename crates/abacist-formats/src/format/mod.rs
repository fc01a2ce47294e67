//! Tells a file's format from its content, and brings its tables to grids.

mod decoded;
mod delimited;
mod document;
mod json;
mod parquet;
mod sample;
mod unpack;
mod workbook;

pub use decoded::{DecodedFile, Passage};
pub use document::BINARY_DOCUMENT_FORMATS;
pub use document::DOCUMENT_EXTENSIONS;
pub use sample::start_of;

use crate::{
    context::{DecodeContext, ReadContext},
    grid::{Grid, Layout},
    options::{ColumnType, ReadOptions},
    text::Encoding,
};
use abacist_types::{Context, ErrorKind::Usage, Result};
use document::DocumentKind;
use encoding_rs::UTF_8;
use sample::SAMPLE_BYTES;
use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};
use workbook::WorkbookReader;

/// What the format of a text file with no table starts with.
pub const PLAIN_TEXT: &str = "text";
/// A file with such an extension is meant to hold a table.
const TABLE_EXTENSIONS: &[&str] = &["csv", "tsv", "json", "jsonl", "xlsx", "xls", "ods", "parquet"];
/// A file with such an extension is meant to be text.
const TEXT_EXTENSIONS: &[&str] = &["txt", "tab", "log", "ndjson"];
/// The ways in which XML, HTML and MHTML files start, in lower case.
const MARKUP_STARTS: &[&str] = &["<?xml", "<!doctype", "<html", "mime-version:"];

/// Decodes the file at `path`. Its content decides the format, and `extension` only what the
/// content leaves open.
pub fn open(
    path: &Path,
    extension: &str,
    options: &ReadOptions,
    work: DecodeContext,
    context: ReadContext,
) -> Result<DecodedFile> {
    let start = start_of(path)?;
    let workbooks = WorkbookReader { options, cancel: work.cancel, calculator: context.calculator };
    if start.is_empty() && TABLE_EXTENSIONS.contains(&extension) {
        return Err(Usage.error("it is empty"));
    } else if start.starts_with(b"\x1f\x8b") {
        let inner = unpack::gunzip(path, work)?;
        if start_of(&inner)?.starts_with(b"\x1f\x8b") {
            return Err(Usage.error("it is gzipped twice"));
        }
        let decoded = open(&inner, extension, options, work, context)?;
        return Ok(DecodedFile { format: format!("{}, gzipped", decoded.format), ..decoded });
    } else if start.starts_with(b"PAR1") && start.contains(&0) {
        return Ok(DecodedFile::of_tables("Parquet", vec![parquet::read(path, work)?]));
    } else if let Some(kind) = document::binary_kind(path, &start, extension)? {
        return document::read(path, kind, context);
    } else if let Some(decoded) = workbooks.read_binary(path, &start)? {
        return Ok(decoded);
    }
    let is_named_as_text =
        TABLE_EXTENSIONS.contains(&extension) || TEXT_EXTENSIONS.contains(&extension);
    let is_an_archive = start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0");
    if is_an_archive && TABLE_EXTENSIONS.contains(&extension) {
        return Err(Usage
            .error("it is neither text nor a whole workbook")
            .or_hint("save it again, as CSV or as .xlsx, with no password"));
    }
    let binary =
        || DecodedFile { whole: Some(path.into()), ..DecodedFile::of_tables("binary", Vec::new()) };
    // Any bytes decode in some encoding, so a NUL tells what is not text.
    let stated = Encoding::for_bom(&start).map(|(encoding, _)| encoding).or(options.encoding);
    if !is_named_as_text && stated.unwrap_or(UTF_8).decode(&start).0.contains('\0') {
        return Ok(binary());
    }
    let text = match unpack::as_utf8(path, &start, options.encoding, work) {
        // Standard input has no extension, and is meant as text.
        Err(error) if error.kind == Usage && !is_named_as_text && !extension.is_empty() => {
            return Ok(binary());
        }
        text => text?,
    };
    let mut decoded = open_text(&text.path, extension, workbooks, work, context)?;
    decoded.format = format!("{}, {}", decoded.format, text.encoding.name());
    if let (Some(first), true) = (decoded.grids.first_mut(), text.is_guessed) {
        first.notes.push(format!(
            "its encoding is guessed to be {} (--encoding changes that)",
            text.encoding.name()
        ));
    }
    Ok(decoded)
}

/// Decodes a text file that is already clean UTF-8.
fn open_text(
    path: &Path,
    extension: &str,
    workbooks: WorkbookReader,
    work: DecodeContext,
    context: ReadContext,
) -> Result<DecodedFile> {
    let start = start_of(path)?;
    let (sample, is_whole) = (String::from_utf8_lossy(&start), (start.len() as u64) < SAMPLE_BYTES);
    let has_table_extension = TABLE_EXTENSIONS.contains(&extension);
    let whole_if = |is_wanted: bool| if is_wanted { Some(path.into()) } else { None };
    if let Some(decoded) = workbooks.read_markup(path, &sample, has_table_extension)? {
        return Ok(DecodedFile { whole: whole_if(!has_table_extension), ..decoded });
    } else if let Some(json) = json::read(path, &sample, extension, work)? {
        return Ok(DecodedFile {
            whole: whole_if(json.is_wanted_whole),
            ..DecodedFile::of_tables(json.format, json.grids)
        });
    }
    let opening = sample.trim_start().chars().take(20).collect::<String>().to_lowercase();
    if has_table_extension && MARKUP_STARTS.iter().any(|start| opening.starts_with(start)) {
        return Err(Usage
            .error("it is a web page or XML, with no table that abacist can read")
            .or_hint("if a spreadsheet program opens it, save it from there as .xlsx"));
    }
    if !has_table_extension && document::is_a_page(&opening, extension) {
        return document::read(path, DocumentKind::Html, context);
    }
    Ok(match delimited::read(path, &sample, is_whole, extension, work.cancel)? {
        Some((format, grid)) => DecodedFile::of_tables(&format, vec![grid]),
        None => DecodedFile {
            whole: whole_if(true),
            ..DecodedFile::of_tables(PLAIN_TEXT, vec![lines(path, work)?])
        },
    })
}

/// Plain text as a table of numbered lines.
fn lines(path: &Path, work: DecodeContext) -> Result<Grid> {
    let lines = BufReader::new(File::open(path).context(Usage, "cannot read it")?).lines();
    let grid = Grid::write(work, Layout::Records, |add| {
        add(&["line".into(), "text".into()])?;
        lines.zip(1u64..).try_for_each(|(text, line)| {
            add(&[line.to_string(), text.context(Usage, "cannot read it")?])
        })
    })?;
    Ok(Grid {
        declared: vec![Some(ColumnType::Integer.into()), Some(ColumnType::Text.into())],
        ..grid
    })
}
