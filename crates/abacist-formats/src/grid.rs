//! A table as rows of text. Every format is brought to this, so that all are typed in one way.

use crate::{
    cell::cell_text,
    context::{CancelToken, DecodeContext},
    limits::{LONGEST_ROW, MOST_COLUMNS},
    options::ColumnType,
};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result, shorten, size_text,
};
use csv::StringRecord;
use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    slice,
    sync::Arc,
};

/// A sentinel that is read after the file. It forms a row of its own, unless a quote is still open.
const END_SENTINEL: &str = "\n\u{3}\n";

/// How a CSV file separates and quotes its cells.
#[derive(Clone, Copy, Debug)]
pub struct CsvDialect {
    pub separator: u8,
    pub escapes_with_backslash: bool,
}

impl CsvDialect {
    pub fn reader<R: Read>(self, source: R) -> csv::Reader<R> {
        (csv::ReaderBuilder::new().has_headers(false).flexible(true).buffer_capacity(256 << 10))
            .delimiter(self.separator)
            .escape(if self.escapes_with_backslash { Some(b'\\') } else { None })
            .from_reader(source)
    }
}

/// How a grid came to be laid out, which decides how much guessing it needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Lines of text that a person may have laid out, with this byte between their cells.
    Lines(u8),
    /// A sheet that a person laid out.
    Sheet,
    /// Rows that a program wrote, perhaps under a header.
    Arrays,
    /// A header and then data, with nothing to skip.
    Records,
}

/// The type that a format states for a column.
#[derive(Clone, Copy)]
pub struct DeclaredType {
    pub kind: ColumnType,
    /// How many decimals a decimal column has.
    pub scale: u32,
}

impl From<ColumnType> for DeclaredType {
    fn from(kind: ColumnType) -> Self {
        Self { kind, scale: 0 }
    }
}

/// Where a grid's rows are kept.
pub enum GridRows {
    File {
        /// A CSV file in UTF-8, with `\n` for line ends.
        path: PathBuf,
        /// How many bytes, and how many lines, come before the first row.
        start: (u64, u64),
        dialect: CsvDialect,
    },
    Memory(Vec<Row>),
}

/// What a workbook knows of a sheet beyond its cells. Rows count from 1, and columns from 0.
#[derive(Default)]
pub struct SheetFacts {
    pub is_hidden: bool,
    pub hidden_rows: BTreeSet<u64>,
    pub hidden_columns: BTreeSet<usize>,
    /// Rows with a formula that sums up the cells above it.
    pub summing_rows: BTreeSet<u64>,
    /// The ranges that are formatted as tables: each one's header row, first column and last
    /// column.
    pub tables: Vec<(u64, usize, usize)>,
}

/// Where a table stands in a document.
#[derive(Clone)]
pub struct DocumentPlace {
    /// Its caption, or the heading above it.
    pub title: Option<String>,
    /// Its first page and its last, if the document has pages.
    pub pages: Option<[u32; 2]>,
}

/// One sheet, file or block as rows of text, before its header and its types are known.
pub struct Grid {
    pub cells: GridRows,
    pub layout: Layout,
    /// The name of its sheet in a workbook, or its key in a JSON object.
    pub sheet: Option<String>,
    /// Whether it only accompanies the file's data, as an API's links do.
    pub is_incidental: bool,
    pub facts: Arc<SheetFacts>,
    /// How many of its sheet's columns lie to its left.
    pub left: usize,
    /// The type that the file states for each column, where it states one.
    pub declared: Vec<Option<DeclaredType>>,
    /// Set if it is one of a document's tables.
    pub in_document: Option<DocumentPlace>,
    /// A cell that has one of these texts is read as empty.
    pub missing: Vec<String>,
    /// Notes for the user on how it was decoded.
    pub notes: Vec<String>,
    pub cancel: CancelToken,
}

#[derive(Clone, Default)]
pub struct Row {
    /// The row's number, from 1, as an editor or a spreadsheet would show it.
    pub number: u64,
    pub cells: StringRecord,
    /// How many empty rows were skipped just before this one.
    pub gap: u64,
}

impl Row {
    /// A cell's text, without its type mark or the spaces around it. It is empty past the row's
    /// end.
    #[inline]
    pub fn text(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", cell_text)
    }

    /// The texts of the cells that are not empty.
    #[inline]
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(cell_text).filter(|text| !text.is_empty())
    }

    #[inline]
    pub fn first_filled(&self) -> Option<usize> {
        (0..self.cells.len()).find(|&column| !self.text(column).is_empty())
    }

    /// How many cells it has, up to the last that is filled.
    #[inline]
    pub fn extent(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&column| !self.text(column).is_empty())
            .map_or(0, |last| last + 1)
    }

    /// The row's filled cells, as one text.
    pub fn joined(&self) -> String {
        self.filled().collect::<Vec<_>>().join(", ").replace(":, ", ": ")
    }

    /// The start of the row's text in quotes, for a note or an error.
    pub fn quoted(&self) -> String {
        format!("{:?}", shorten(&self.joined(), 60))
    }
}

impl Grid {
    pub fn new(cells: GridRows, layout: Layout, cancel: &CancelToken) -> Self {
        Self {
            cells,
            layout,
            sheet: None,
            is_incidental: false,
            facts: Arc::default(),
            left: 0,
            declared: Vec::new(),
            in_document: None,
            missing: Vec::new(),
            notes: Vec::new(),
            cancel: cancel.clone(),
        }
    }

    /// Makes a grid in a new temporary file. `fill` gets a function that adds one row.
    pub fn write(
        work: DecodeContext,
        layout: Layout,
        fill: impl FnOnce(&mut dyn FnMut(&[String]) -> Result<()>) -> Result<()>,
    ) -> Result<Self> {
        let error_context = "cannot write to the cache";
        let (file, path) = tempfile::NamedTempFile::new_in(work.folder)
            .and_then(|file| Ok(file.keep()?))
            .context(Storage, error_context)?;
        let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(file);
        fill(&mut |cells| {
            work.cancel.check()?;
            writer.write_record(cells).context(Storage, error_context)
        })?;
        writer.flush().context(Storage, error_context)?;
        let dialect = CsvDialect { separator: b',', escapes_with_backslash: false };
        Ok(Self::new(GridRows::File { path, start: (0, 0), dialect }, layout, work.cancel))
    }

    pub fn rows(&self) -> Result<RowReader<'_>> {
        let source = match &self.cells {
            GridRows::Memory(rows) => RowSource::Memory(rows.iter()),
            GridRows::File { path, start, dialect } => {
                let mut file = File::open(path).context(Usage, "cannot read it")?;
                file.seek(SeekFrom::Start(start.0)).context(Usage, "cannot read it")?;
                RowSource::File(Box::new(FileRows {
                    reader: dialect.reader(file.chain(END_SENTINEL.as_bytes())),
                    counts_lines: matches!(self.layout, Layout::Lines(_)),
                    lines_before: start.1,
                    next_line: 1,
                }))
            }
        };
        Ok(RowReader { source, missing: &self.missing, cancel: &self.cancel })
    }

    /// Up to `most` rows that are not empty, starting at the row numbered `first`.
    pub fn filled_rows(&self, first: u64, most: usize) -> Result<Vec<Row>> {
        let (mut reader, mut row, mut rows, mut gap) =
            (self.rows()?, Row::default(), Vec::new(), 0);
        while rows.len() < most && reader.next(&mut row)? {
            if row.extent() == 0 || row.number < first {
                gap += row.gap + 1;
            } else {
                rows.push(Row { gap: row.gap + std::mem::take(&mut gap), ..row.clone() });
            }
        }
        Ok(rows)
    }
}

/// Reads a grid's rows in order.
pub struct RowReader<'a> {
    source: RowSource<'a>,
    missing: &'a [String],
    cancel: &'a CancelToken,
}

enum RowSource<'a> {
    File(Box<FileRows>),
    Memory(slice::Iter<'a, Row>),
}

struct FileRows {
    reader: csv::Reader<io::Chain<File, &'static [u8]>>,
    /// Whether a row's number is that of its line, and not that of its record.
    counts_lines: bool,
    lines_before: u64,
    /// The line at which the next row can start.
    next_line: u64,
}

impl RowReader<'_> {
    /// Reads the next row into `row`, and returns whether there was one.
    #[inline]
    pub fn next(&mut self, row: &mut Row) -> Result<bool> {
        self.cancel.check()?;
        let has_a_row = match &mut self.source {
            RowSource::File(rows) => rows.next(row)?,
            RowSource::Memory(rows) => rows.next().map(|next| row.clone_from(next)).is_some(),
        };
        if !self.missing.is_empty() {
            let is_missing = |cell| self.missing.iter().any(|text| text == cell_text(cell));
            let cells = row.cells.iter().map(|cell| if is_missing(cell) { "" } else { cell });
            row.cells = cells.collect();
        }
        Ok(has_a_row)
    }
}

impl FileRows {
    #[inline]
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        if !self.reader.read_record(&mut row.cells).context(Usage, "cannot read it")? {
            return Ok(false);
        }
        let (position, text) = (self.reader.position(), row.cells.as_slice());
        let is_one_line = position.line() == self.next_line + 1;
        let breaks = if is_one_line { 0 } else { text.matches('\n').count() as u64 };
        let is_open = text.ends_with(END_SENTINEL);
        let line = position.line() - breaks - u64::from(!is_open);
        (row.number, row.gap) = if self.counts_lines {
            (self.lines_before + line, line.saturating_sub(self.next_line))
        } else {
            (position.record(), 0)
        };
        self.next_line = position.line();
        let problem = if is_open {
            "opens a quote that is never closed".into()
        } else if row.cells.len() > MOST_COLUMNS {
            format!("has {} columns, and the limit is {MOST_COLUMNS}", row.cells.len())
        } else if text.len() > LONGEST_ROW {
            format!("is too long: the limit is {}", size_text(LONGEST_ROW as u64))
        } else {
            return Ok(text != "\u{3}");
        };
        Err(Usage.error(format!("row {} {problem}", row.number)))
    }
}
