//! Files as typed tables, with a short profile for prompts.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.
//!
//! ```text
//! file → abacist-formats → grid of text → blocks → header/ → survey → plan → write → clean CSV and Parquet
//! ```
//!
//! The files of a folder are each read as far as the survey. `stack/` then joins their rows, which go
//! the whole way as one grid.
//!
//! A guess on the way may add a note. It may not lose a cell: what is set apart goes to a side table.

mod blocks;
mod cache;
mod column;
mod convert;
mod dataset;
mod file_set;
mod header;
mod hints;
mod known_columns;
mod plan;
mod profile;
mod read;
mod rows;
mod sink;
mod stack;
mod survey;
mod table;
mod totals;
mod words;
mod write;

pub use abacist_formats::{
    cell::number::{self, number_readings},
    context::{CancelOnDrop, CancelToken, FormulaCalculator, ReadContext},
    format::Passage,
    limits::{LARGEST_FILE, MOST_FILES},
    names::{distinct, has_word, identifier},
    options::{ColumnType, DecimalMark, KnownColumns, ReadOptions},
    text,
};
pub use cache::{CacheHolder, CachePin, DataCache, ENTRY_METADATA, file_stamp, hash_of};
pub use dataset::{Dataset, Source};
pub use file_set::{FileSet, Member};
pub use hints::{
    Literal, LiteralUse, Misspelling, folded, folded_words, literals, misspelling, real_columns,
};
pub use profile::{by_relevance, profile, quoted};
pub use table::{Column, Table, ValueCounts, ValueMatch};
pub use words::stems;
