//! PDF, Word and HTML documents. A sandbox extracts their tables and their text, and this turns its
//! reply into grids and passages.

use super::decoded::{DecodedFile, Passage};
use crate::{
    cell::{MARKS, number::is_a_number},
    context::ReadContext,
    grid::{DocumentPlace, Grid, GridRows, Layout, Row},
    limits::{LARGEST_TEXT_DOCUMENT, MOST_COLUMNS, MOST_TABLES_OF_A_DOCUMENT},
};
use abacist_types::{Context, ErrorKind::Usage, Result, shorten, size_text};
use serde::Deserialize;
use std::{
    fs::{self, File},
    path::Path,
};
use zip::ZipArchive;

/// A file with such an extension is meant to be a document.
pub const DOCUMENT_EXTENSIONS: &[&str] = &["pdf", "docx", "html", "htm", "xhtml"];
const PDF: &str = "PDF";
const WORD: &str = "Word document";
/// The formats of the documents that a program cannot read as text.
pub const BINARY_DOCUMENT_FORMATS: [&str; 2] = [PDF, WORD];
/// The first bytes of a compound file, as which Office saves old formats and encrypted new ones.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

#[derive(Clone, Copy)]
pub(super) enum DocumentKind {
    Pdf,
    Word,
    Html,
}

/// The sandbox's reply, which is untrusted. It has either a `problem` or the other fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Extracted {
    problem: Option<String>,
    hint: Option<String>,
    tables: Vec<ExtractedTable>,
    passages: Vec<Passage>,
    notes: Vec<String>,
}

#[derive(Deserialize)]
struct ExtractedTable {
    title: Option<String>,
    rows: Vec<Vec<String>>,
    /// The page of each row.
    row_pages: Vec<Option<u32>>,
}

/// The kind of a file that starts with `start`, if it is a PDF or a Word document. It is an error
/// if only its extension says so.
pub(super) fn binary_kind(
    path: &Path,
    start: &[u8],
    extension: &str,
) -> Result<Option<DocumentKind>> {
    // Viewers allow up to a kilobyte before a PDF's header, and some servers put bytes there.
    let has_late_header = || start.windows(5).take(1024).any(|bytes| bytes == b"%PDF-");
    if start.starts_with(b"%PDF-") || extension == "pdf" && has_late_header() {
        return Ok(Some(DocumentKind::Pdf));
    }
    if start.starts_with(b"PK\x03\x04") && has_word_part(path) {
        return Ok(Some(DocumentKind::Word));
    }
    let (problem, hint) = match extension {
        "pdf" | "docx" if start.is_empty() => ("it is empty", "save or download it again"),
        "docx" if start.starts_with(COMPOUND_FILE) => (
            "it is encrypted, or in the format of Word 2003",
            "save a copy as .docx, with no password",
        ),
        "doc" if start.starts_with(COMPOUND_FILE) => {
            ("it is in the format of Word 2003", "save it as .docx or as PDF")
        }
        "pdf" => ("it is damaged, or is no PDF", "save or download it again"),
        "docx" => ("it is damaged, or is no Word document", "save or download it again"),
        _ => return Ok(None),
    };
    Err(Usage.error(problem).or_hint(hint))
}

fn has_word_part(path: &Path) -> bool {
    let archive = File::open(path).ok().and_then(|file| ZipArchive::new(file).ok());
    // Word for the web calls it `document2.xml`.
    let parts = ["word/document.xml", "word/document2.xml"];
    archive.is_some_and(|archive| parts.iter().any(|part| archive.index_for_name(part).is_some()))
}

/// Whether a text file is a web page. `opening` is its start, in lower case.
pub(super) fn is_a_page(opening: &str, extension: &str) -> bool {
    ["html", "htm", "xhtml"].contains(&extension)
        || opening.starts_with("<!doctype html")
        || opening.starts_with("<html")
}

pub(super) fn read(path: &Path, kind: DocumentKind, context: ReadContext) -> Result<DecodedFile> {
    let (argument, format) = match kind {
        DocumentKind::Pdf => ("pdf", PDF),
        DocumentKind::Word => ("docx", WORD),
        DocumentKind::Html => ("html", "HTML"),
    };
    if fs::metadata(path).is_ok_and(|file| file.len() > LARGEST_TEXT_DOCUMENT) {
        let limit = size_text(LARGEST_TEXT_DOCUMENT);
        return Err(Usage.error(format!("it is too large for a document: the limit is {limit}")));
    }
    let reply = (context.extractor)(argument, fs::read(path).context(Usage, "cannot read it")?)?;
    let extracted: Extracted = serde_json::from_slice(&reply).context(Usage, "cannot read it")?;
    if let Some(problem) = extracted.problem {
        let mut error = Usage.error(shorten(&problem, 300));
        error.hint = extracted.hint.map(|hint| shorten(&hint, 300));
        return Err(error);
    }
    if extracted.tables.len() > MOST_TABLES_OF_A_DOCUMENT {
        return Err(Usage
            .error(format!("it has too many tables: the limit is {MOST_TABLES_OF_A_DOCUMENT}")));
    }

    let mut decoded = DecodedFile::of_tables(format, Vec::new());
    decoded.whole = Some(path.into());
    decoded.notes = extracted.notes.iter().take(20).map(|note| shorten(note, 300)).collect();
    let as_prose = |passage| Passage { file: None, table: None, ..passage };
    decoded.passages = extracted.passages.into_iter().map(as_prose).collect();
    for table in extracted.tables {
        if table.rows.iter().flatten().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        decoded.passages.extend(table.text_by_page(decoded.grids.len()));
        decoded.grids.push(table.into_grid(context)?);
    }
    Ok(decoded)
}

impl ExtractedTable {
    /// One passage for each page that the table is on, from which an answer can name a row's page.
    fn text_by_page(&self, index: usize) -> Vec<Passage> {
        let mut passages = Vec::<Passage>::new();
        for (cells, &page) in self.rows.iter().zip(&self.row_pages) {
            let line = cells.join("\t");
            match passages.last_mut() {
                Some(last) if last.page == page => last.text.extend(["\n", &line]),
                _ => passages.push(Passage {
                    page,
                    table: Some(index),
                    text: line,
                    ..Passage::default()
                }),
            }
        }
        passages
    }

    fn into_grid(self, context: ReadContext) -> Result<Grid> {
        if self.rows.iter().any(|cells| cells.len() > MOST_COLUMNS) {
            return Err(Usage.error(format!("a table has more than {MOST_COLUMNS} columns")));
        }
        let row = |(cells, number): (&Vec<String>, u64)| Row {
            number,
            cells: cells
                .iter()
                .map(|cell| without_footnote(cell.trim_start_matches(MARKS)))
                .collect(),
            gap: 0,
        };
        let rows = GridRows::Memory(self.rows.iter().zip(1..).map(row).collect());
        let pages = self.row_pages.iter().flatten().copied();
        let place = DocumentPlace {
            title: self.title.map(|title| shorten(&title, 300)),
            pages: pages.clone().min().zip(pages.max()).map(Into::into),
        };
        let marked = self.rows.iter().flatten().find(|cell| without_footnote(cell) != **cell);
        let notes = marked
            .iter()
            .map(|cell| format!("footnote marks are left off figures, as in {cell:?}"));
        Ok(Grid {
            notes: notes.collect(),
            in_document: Some(place),
            ..Grid::new(rows, Layout::Sheet, context.cancel)
        })
    }
}

/// `5,310¹` as `5,310`. A power of 2 or 10, and a unit such as `m²`, stay as they are.
fn without_footnote(cell: &str) -> &str {
    let is_raised = |c: char| "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾ᵃᵇᶜᵈᵉᶠ†‡".contains(c);
    if !cell.ends_with(is_raised) {
        return cell;
    }
    let figure = cell.trim_end_matches(|c| is_raised(c) || c == ',').trim_end();
    if is_a_number(figure)
        && !["2", "10"].contains(&figure)
        && !figure.ends_with(char::is_alphabetic)
    {
        figure
    } else {
        cell
    }
}
