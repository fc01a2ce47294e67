//! Limits on what is read, so that a hostile file cannot take all the memory or disk.

/// The limit on a file's size, and on what a compressed file expands to.
pub const LARGEST_FILE: u64 = 8 << 30;
/// The limit on what must be held in memory to be read: a workbook's content, or a JSON document.
pub const LARGEST_DOCUMENT: u64 = 512 << 20;
pub const MOST_COLUMNS: usize = 2000;
/// The most tables and other files, together, that one run can have.
pub const MOST_PARTS: usize = 100;
/// How deeply JSON or a Parquet column may nest.
pub const DEEPEST: usize = 32;
pub const LONGEST_ROW: usize = 16 << 20;
/// The most files of one folder or pattern.
pub const MOST_FILES: usize = 10_000;
/// The limit on a PDF, a Word file or a web page, which is sent whole to the sandbox that reads it.
pub const LARGEST_TEXT_DOCUMENT: u64 = 64 << 20;
pub const MOST_TABLES_OF_A_DOCUMENT: usize = 1000;
