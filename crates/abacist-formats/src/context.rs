//! What the reading of a file needs from its caller: a way to be cancelled, a scratch folder, and
//! sandboxes for formulas and documents.

use abacist_types::{ErrorKind::Interrupted, Result};
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Lets the caller stop the reading of a file at its next row. A small file can expand to minutes
/// of work.
#[derive(Clone, Default)]
pub struct CancelToken(Arc<AtomicBool>);

/// Cancels its token when it is dropped.
pub struct CancelOnDrop(CancelToken);

impl CancelToken {
    /// A guard that cancels this token when it is dropped.
    pub fn on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(self.clone())
    }

    /// Fails with an `Interrupted` error once the token is cancelled.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Interrupted.error("interrupted")) } else { Ok(()) }
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Relaxed);
    }
}

/// A file whose reads fail once the token is cancelled. That stops a library in which we cannot
/// check between rows.
pub(crate) struct CancellableFile(File, CancelToken);

impl CancellableFile {
    pub fn open(path: &Path, cancel: &CancelToken) -> io::Result<Self> {
        Ok(Self(File::open(path)?, cancel.clone()))
    }
}

impl Read for CancellableFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}

impl Seek for CancellableFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

/// Calculates a workbook's unsaved formulas in a sandbox. A formula is a program, which can take
/// any time or memory, and the formula language's harness has the engine for it already.
///
/// It takes and returns JSON, in the forms that `format/workbook/formulas.rs` describes.
pub type FormulaCalculator<'a> = &'a dyn Fn(Vec<u8>) -> Result<Vec<u8>>;

/// Extracts a document's tables and text in a sandbox, where a hostile file can harm no more than a
/// program could.
///
/// It takes `pdf`, `docx` or `html`, and the file's bytes. It returns the JSON that
/// `format/document.rs` describes.
pub type DocumentExtractor<'a> = &'a dyn Fn(&str, Vec<u8>) -> Result<Vec<u8>>;

/// What the caller supplies for the reading of a file.
#[derive(Clone, Copy)]
pub struct ReadContext<'a> {
    pub cancel: &'a CancelToken,
    pub calculator: FormulaCalculator<'a>,
    pub extractor: DocumentExtractor<'a>,
    /// The current date, which settles the century of a two-digit year.
    pub today: jiff::civil::Date,
}

/// What each decoder needs while it runs.
#[derive(Clone, Copy)]
pub struct DecodeContext<'a> {
    /// A folder for temporary files.
    pub folder: &'a Path,
    pub cancel: &'a CancelToken,
}
