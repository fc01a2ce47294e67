//! A table as rows of text. Every format is brought to this, so that all are typed in one way.

use crate::{
    LONGEST_ROW, MOST_COLUMNS,
    options::ColumnType,
    work::{Halt, Work},
};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result, size_text,
};
use csv::StringRecord;
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

/// Follows the file. It is a row of its own, unless a quote is still open.
const END: &str = "\n\u{3}\n";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub separator: u8,
    pub escapes_with_backslash: bool,
}

impl Dialect {
    pub fn reader<R: Read>(self, source: R) -> csv::Reader<R> {
        (csv::ReaderBuilder::new().has_headers(false).flexible(true).buffer_capacity(256 << 10))
            .delimiter(self.separator)
            .escape(self.escapes_with_backslash.then_some(b'\\'))
            .from_reader(source)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// Laid out by a person, with rows that are counted as lines.
    Lines,
    /// Likewise, with rows that are counted as records.
    Sheet,
    /// A header and then data, with nothing to skip.
    Records,
}

pub(crate) struct Grid {
    /// In UTF-8, with `\n` for line ends.
    pub path: PathBuf,
    /// The bytes and the lines before its first row.
    pub start: (u64, u64),
    pub dialect: Dialect,
    pub layout: Layout,
    pub sheet: Option<String>,
    /// The types that its format states, by column.
    pub declared: Vec<Option<ColumnType>>,
    pub notes: Vec<String>,
    pub halt: Halt,
}

#[derive(Clone, Default)]
pub(crate) struct Row {
    /// As its file's editor would show it.
    pub number: u64,
    pub cells: StringRecord,
    /// How many empty lines came just before it, which the parser passes over.
    pub gap: u64,
}

pub(crate) struct Rows {
    reader: csv::Reader<io::Chain<File, &'static [u8]>>,
    layout: Layout,
    lines_before: u64,
    /// The line at which the next row can start.
    next_line: u64,
    halt: Halt,
}

impl Grid {
    /// Has `fill` write the rows to a new file.
    pub fn write(
        work: Work,
        layout: Layout,
        fill: impl FnOnce(&mut dyn FnMut(&[String]) -> Result<()>) -> Result<()>,
    ) -> Result<Self> {
        let failing = "cannot write to the cache";
        let (file, path) = tempfile::NamedTempFile::new_in(work.folder)
            .and_then(|file| Ok(file.keep()?))
            .context(Storage, failing)?;
        let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(file);
        fill(&mut |cells| {
            work.halt.check()?;
            writer.write_record(cells).context(Storage, failing)
        })?;
        writer.flush().context(Storage, failing)?;
        let dialect = Dialect { separator: b',', escapes_with_backslash: false };
        Ok(Self {
            path,
            start: (0, 0),
            dialect,
            layout,
            sheet: None,
            declared: Vec::new(),
            notes: Vec::new(),
            halt: work.halt.clone(),
        })
    }

    pub fn rows(&self) -> Result<Rows> {
        let mut file = File::open(&self.path).context(Usage, "cannot read it")?;
        file.seek(SeekFrom::Start(self.start.0)).context(Usage, "cannot read it")?;
        let reader = self.dialect.reader(file.chain(END.as_bytes()));
        Ok(Rows {
            reader,
            layout: self.layout,
            lines_before: self.start.1,
            next_line: 1,
            halt: self.halt.clone(),
        })
    }
}

impl Rows {
    /// Reads the next into `row`, and returns whether there was one.
    pub fn next(&mut self, row: &mut Row) -> Result<bool> {
        self.halt.check()?;
        if !self.reader.read_record(&mut row.cells).context(Usage, "cannot read it")? {
            return Ok(false);
        }
        let (position, text) = (self.reader.position(), row.cells.as_slice());
        let is_one_line = position.line() == self.next_line + 1;
        let breaks = if is_one_line { 0 } else { text.matches('\n').count() as u64 };
        let is_open = text.ends_with(END);
        let line = position.line() - breaks - u64::from(!is_open);
        (row.number, row.gap) = match self.layout {
            Layout::Lines => (self.lines_before + line, line.saturating_sub(self.next_line)),
            Layout::Sheet | Layout::Records => (position.record(), 0),
        };
        self.next_line = position.line();
        let problem = if is_open {
            "opens a quote that is never closed".into()
        } else if row.cells.len() > MOST_COLUMNS {
            format!("has {} columns, and the limit is {MOST_COLUMNS}", row.cells.len())
        } else if text.len() > LONGEST_ROW {
            format!("is too long: the limit is {}", size_text(LONGEST_ROW as u64))
        } else {
            return Ok(text != END.trim());
        };
        Err(Usage.error(format!("row {} {problem}", row.number)))
    }
}
