//! Files and databases as typed tables, with a short profile for prompts.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.
//!
//! ```text
//! file → format/ → grid of text → blocks → header/ → survey → plan → write → clean CSV and Parquet
//! ```
//!
//! A guess on the way may add a note. It may not lose a cell: what is set apart goes to a side table.

mod blocks;
mod cache;
mod cell;
mod column;
pub mod database;
mod dataset;
mod format;
mod grid;
mod header;
mod hints;
mod names;
mod options;
mod plan;
mod profile;
mod read;
mod rows;
mod sink;
mod survey;
mod table;
pub mod text;
mod totals;
mod words;
mod work;
mod write;

pub use cache::{ABOUT, CacheHolder, DataCache, Pin};
pub use cell::number::number_readings;
pub use dataset::{Dataset, Source};
pub use hints::{Literal, Misspelling, Use, folded, literals, misspelling, real_columns};
pub use names::{has_word, identifier};
pub use options::{ColumnType, DecimalMark, ReadOptions};
pub use profile::{by_relevance, profile};
pub use table::{Column, Table};
pub use work::{Calculator, Halt, HaltOnDrop, Surroundings};

/// For a file, and for what a compressed one expands to.
pub const LARGEST_FILE: u64 = 8 << 30;
/// For what must be held in memory to be read: a workbook's content, or a JSON document.
const LARGEST_DOCUMENT: u64 = 512 << 20;
const MOST_COLUMNS: usize = 2000;
/// Tables and other files together.
const MOST_PARTS: usize = 100;
const DEEPEST: usize = 32;
const LONGEST_ROW: usize = 16 << 20;
