//! The result of decoding a file.

use crate::grid::Grid;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A file that has been decoded into grids.
pub struct DecodedFile {
    /// The name of the file's format, for a person to read.
    pub format: String,
    pub grids: Vec<Grid>,
    /// The file that a program gets under the original's name, in place of clean tables.
    pub whole: Option<PathBuf>,
    /// Whether a calculated formula used the current date.
    pub depends_on_today: bool,
    /// A document's text, in reading order, and then that of its tables.
    pub passages: Vec<Passage>,
    /// Notes for the user on the file as a whole.
    pub notes: Vec<String>,
}

/// A paragraph of a document, or the cells that one of its tables has on one page.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Passage {
    /// The document's name in its folder, if several were read as one.
    pub file: Option<String>,
    /// The page, counted from 1 as a viewer counts.
    pub page: Option<u32>,
    /// The nearest heading above it.
    pub section: Option<String>,
    /// The index of the table whose cells these are.
    pub table: Option<usize>,
    pub text: String,
}

impl DecodedFile {
    pub(super) fn of_tables(format: &str, grids: Vec<Grid>) -> Self {
        Self {
            format: format.into(),
            grids,
            whole: None,
            depends_on_today: false,
            passages: Vec::new(),
            notes: Vec::new(),
        }
    }
}
