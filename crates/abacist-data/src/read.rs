//! Reads one file into a folder of clean tables.

use crate::{
    blocks,
    column::Conventions,
    convert::{Converted, convert},
    header::{self, TableHeader},
    plan::{ColumnSource, ConversionPlan, agreed, conventions_of},
    survey::survey,
    table::Table,
};
use abacist_formats::{
    cell::TEXT_MARK,
    context::{CancelToken, DecodeContext, ReadContext},
    format::{self, DecodedFile, Passage},
    grid::{Grid, GridRows, Layout, Row},
    limits::MOST_PARTS,
    options::{ColumnType, ReadOptions},
};
use abacist_types::{
    Context, Error,
    ErrorKind::{Storage, Usage},
    Result,
};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

/// The name, within a cache entry, of the file that a program gets whole.
pub(crate) const WHOLE: &str = "file";
/// The name, within a document's cache entry, of the list of its passages.
pub(crate) const PASSAGES: &str = "passages.json";

/// Any further remarks are only in the side table of notes.
const MOST_FOOTNOTES: usize = 5;

/// The metadata of a file's cache entry.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FileContents {
    pub format: String,
    /// The tables. The files of each are named by its index, as in `0.csv`.
    pub tables: Vec<SheetTable>,
    /// The side tables. The files of each are named by its index, as in `side-0.csv`.
    pub side_tables: Vec<SideTable>,
    /// Whether the entry has the file itself too.
    pub has_whole: bool,
    /// The size of the tables as CSV, or of the whole file if the entry has that and it is larger.
    pub bytes: u64,
    /// The day on which the file was read, if it may read differently on another.
    pub read_on: Option<Date>,
    /// Notes for the user on the file as a whole.
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SheetTable {
    pub table: Table,
    /// The table's index among the tables of its sheet.
    pub block: usize,
}

/// What is no part of a file's data, and is kept within a program's reach all the same.
#[derive(Serialize, Deserialize)]
pub(crate) struct SideTable {
    pub table: Table,
    pub kind: SideKind,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum SideKind {
    /// The total rows of the table with this index.
    Totals(usize),
    /// The titles, units and remarks of the table with this index.
    Notes(usize),
    /// A list that a JSON document has beside its data, such as an API's links.
    Incidental,
    /// A document's text.
    Text,
}

/// Reads the file at `path`, and writes its tables into `folder`.
pub(crate) fn read(
    path: &Path,
    extension: &str,
    options: &ReadOptions,
    folder: &Path,
    context: ReadContext,
) -> Result<FileContents> {
    let scratch = tempfile::tempdir_in(folder).context(Storage, "cannot write to the cache")?;
    let decoded = decode(path, extension, options, scratch.path(), context)?;
    let mut converter = TableConverter::new(options, folder, context);
    converter.contents = FileContents {
        format: decoded.format,
        has_whole: decoded.whole.is_some(),
        read_on: if decoded.depends_on_today { Some(context.today) } else { None },
        notes: decoded.notes,
        ..FileContents::default()
    };
    if decoded.passages.is_empty() {
        check_table_count(decoded.grids.len())?;
        for grid in decoded.grids {
            let sheet = grid.sheet.clone();
            converter.add_sheet(grid).map_err(|error| in_sheet(error, sheet.as_deref()))?;
        }
    } else {
        converter.add_document_tables(decoded.grids)?;
        converter.add_passages(&decoded.passages)?;
    }
    // A step that was cancelled may have given up quietly, and what it left must not be cached.
    context.cancel.check()?;
    let mut contents = converter.contents;
    match decoded.whole {
        Some(whole) => {
            let bytes = fs::copy(whole, folder.join(WHOLE));
            contents.bytes =
                contents.bytes.max(bytes.context(Storage, "cannot copy it to the cache")?);
        }
        None if contents.tables.is_empty() => return Err(Usage.error("it is empty")),
        None => {}
    }
    Ok(contents)
}

/// Decodes a file into grids, whose rows may be kept in `scratch`.
pub(crate) fn decode(
    path: &Path,
    extension: &str,
    options: &ReadOptions,
    scratch: &Path,
    context: ReadContext,
) -> Result<DecodedFile> {
    let work = DecodeContext { folder: scratch, cancel: context.cancel };
    let decoded = format::open(path, extension, options, work, context);
    // Cancellation is checked first, since to a library a cancelled file looks damaged.
    work.cancel.check()?;
    decoded
}

/// The tables that stand on one sheet.
pub(crate) fn tables_of(grid: Grid, options: &ReadOptions) -> Result<Vec<Grid>> {
    let is_one_table = options.fixes_the_layout() || grid.in_document.is_some();
    let mut grids = if is_one_table { vec![grid] } else { blocks::split(grid)? };
    grids.iter_mut().for_each(|grid| grid.missing.clone_from(&options.missing));
    Ok(grids)
}

fn check_table_count(tables: usize) -> Result<()> {
    if tables > MOST_PARTS {
        return Err(Usage
            .error(format!("it has too many tables: the limit is {MOST_PARTS}"))
            .or_hint("choose some with --sheet, or read a sheet as one table with --keep-rows"));
    }
    Ok(())
}

pub(crate) fn in_sheet(mut error: Error, sheet: Option<&str>) -> Error {
    if let Some(sheet) = sheet {
        error.message = format!("sheet {sheet:?}, {}", error.message);
    }
    error
}

/// Writes tables into the folder of a cache entry, and lists them in its metadata.
pub(crate) struct TableConverter<'a> {
    options: &'a ReadOptions,
    folder: &'a Path,
    today: Date,
    cancel: &'a CancelToken,
    pub contents: FileContents,
}

impl<'a> TableConverter<'a> {
    pub fn new(options: &'a ReadOptions, folder: &'a Path, context: ReadContext<'a>) -> Self {
        let ReadContext { today, cancel, .. } = context;
        Self { options, folder, today, cancel, contents: FileContents::default() }
    }

    fn add_sheet(&mut self, grid: Grid) -> Result<()> {
        let grids = tables_of(grid, self.options)?;
        check_table_count(self.contents.tables.len() + grids.len())?;
        for (block, grid) in grids.iter().enumerate() {
            if grid.is_incidental {
                self.add_side_table(grid, self.options, None, SideKind::Incidental)?;
            } else {
                self.add_table(grid, self.options, None, block)?;
                self.note_split(grid, block, grids.len());
            }
        }
        Ok(())
    }

    /// Says where the last table stands, if it is one of the `blocks` tables of a sheet.
    fn note_split(&mut self, grid: &Grid, block: usize, blocks: usize) {
        if let (GridRows::Memory(rows), 2..) = (&grid.cells, blocks)
            && let Some((first, last)) = rows.first().zip(rows.last())
            && let Some(added) = self.contents.tables.last_mut().filter(|own| own.block == block)
        {
            let (first, last, column) = (first.number, last.number, grid.left + 1);
            let note = format!(
                "rows {first} to {last}, from column {column}, are one of {blocks} tables (--keep-rows reads them as one)"
            );
            added.table.notes.insert(0, note);
        }
    }

    /// Converts a document's tables. What one of them leaves ambiguous, the others may settle. If
    /// they do not, that table is kept as text, since a question may well be about another.
    fn add_document_tables(&mut self, grids: Vec<Grid>) -> Result<()> {
        let (mut tables, mut each) = (Vec::new(), Vec::new());
        for grid in grids {
            for grid in tables_of(grid, self.options)? {
                let Some(header) = header::find(&grid, self.options)? else { continue };
                let survey = survey(&grid, &header, self.options, self.today, u64::MAX)?;
                let own = conventions_of(&grid, &survey.columns);
                each.push(own);
                tables.push((grid, header.names, survey.columns, own));
            }
        }
        let mark = agreed(each.iter().filter_map(|own| own.mark));
        let order = agreed(each.iter().filter_map(|own| own.order));
        for (block, (grid, names, columns, own)) in tables.into_iter().enumerate() {
            let conventions =
                Conventions { mark: own.mark.or(mark), order: own.order.or(order), ..own };
            let (mut options, mut notes) = (self.options.clone(), Vec::new());
            for (name, column) in names.into_iter().zip(&columns) {
                if let Err(error) = column.decide(true, conventions)
                    && options.type_of(&name).is_none()
                {
                    let hint = error.hint.unwrap_or_default();
                    notes.push(format!("{}, so it is text ({hint})", error.message));
                    options.column_types.push((name, ColumnType::Text));
                }
            }
            self.add_table(&grid, &options, Some(conventions), block)?;
            if let Some((added, place)) = self.contents.tables.last_mut().zip(grid.in_document) {
                added.table.title = place.title.or(added.table.title.take());
                added.table.pages = place.pages;
                added.table.notes.append(&mut notes);
            }
        }
        Ok(())
    }

    /// Keeps a document's passages, for prompts and citations, and its text as a side table.
    pub fn add_passages(&mut self, passages: &[Passage]) -> Result<()> {
        let json = serde_json::to_vec(passages).context(Storage, "cannot write to the cache")?;
        fs::write(self.folder.join(PASSAGES), json)
            .context(Storage, "cannot write to the cache")?;
        let mut columns = vec![
            ("page", ColumnType::Integer),
            ("section", ColumnType::Text),
            ("text", ColumnType::Text),
        ];
        if passages.iter().any(|passage| passage.file.is_some()) {
            columns.push(("file", ColumnType::Text));
        }
        let prose = passages.iter().filter(|passage| passage.table.is_none());
        let records = prose.map(|Passage { file, page, section, text, .. }| {
            let page = page.map(|page| page.to_string()).unwrap_or_default();
            let cells = [page, section.clone().unwrap_or_default(), format!("{TEXT_MARK}{text}")];
            cells.into_iter().chain(file.clone()).collect()
        });
        self.add_records(&columns, records, SideKind::Text)
    }

    /// Converts one table, with its side tables. `block` is its index among the tables of its sheet.
    fn add_table(
        &mut self,
        grid: &Grid,
        options: &ReadOptions,
        conventions: Option<Conventions>,
        block: usize,
    ) -> Result<()> {
        let index = self.contents.tables.len();
        let Some(Converted { mut table, header, survey, plan }) =
            self.convert_next(grid, options, conventions)?
        else {
            return Ok(());
        };
        let titles: Vec<_> = header.above.iter().map(Row::joined).collect();
        if !titles.is_empty() {
            table.title = Some(abacist_types::shorten(&titles.join(" / "), 300));
        }
        let footnote = |row: &Row| abacist_types::shorten(&row.joined(), 300);
        table.footnotes = survey.remarks.iter().take(MOST_FOOTNOTES).map(footnote).collect();
        self.contents.tables.push(SheetTable { table, block });
        if !survey.totals.is_empty() {
            self.add_totals(grid, &header, &plan, survey.totals, index)?;
        }
        let notes: Vec<_> =
            header.above.into_iter().chain(header.units).chain(survey.remarks).collect();
        if !notes.is_empty() {
            let columns = [("row", ColumnType::Integer), ("text", ColumnType::Text)];
            let record =
                |row: &Row| vec![row.number.to_string(), format!("{TEXT_MARK}{}", row.joined())];
            self.add_records(&columns, notes.iter().map(record), SideKind::Notes(index))?;
        }
        Ok(())
    }

    /// Writes the files of the table that is to be the next in `contents`. `None` if it is empty.
    pub fn convert_next(
        &mut self,
        grid: &Grid,
        options: &ReadOptions,
        conventions: Option<Conventions>,
    ) -> Result<Option<Converted>> {
        let stem = self.folder.join(self.contents.tables.len().to_string());
        let converted = convert(grid, options, self.today, conventions, &stem)?;
        self.contents.bytes +=
            fs::metadata(stem.with_extension("csv")).map_or(0, |file| file.len());
        if converted.as_ref().is_some_and(Converted::has_short_years) {
            self.contents.read_on = Some(self.today);
        }
        Ok(converted)
    }

    fn add_totals(
        &mut self,
        grid: &Grid,
        header: &TableHeader,
        plan: &ConversionPlan,
        totals: Vec<Row>,
        table_index: usize,
    ) -> Result<()> {
        // A margin has no name here either, so that it is left out unless a label stands in it.
        let names = (0..header.names.len()).map(|column| {
            let own = plan.outputs.iter().find(|own| own.source == ColumnSource::Column(column));
            own.map_or("", |output| &output.name)
        });
        let top = Row { number: 1, cells: names.collect(), gap: 0 };
        let side_grid = Grid::new(
            GridRows::Memory([top].into_iter().chain(totals).collect()),
            Layout::Sheet,
            &grid.cancel,
        );
        let options = ReadOptions {
            header_row: Some(1),
            keeps_rows: true,
            decimal: self.options.decimal.or(plan.conventions.mark),
            date_order: self.options.date_order.or(plan.conventions.order),
            known_columns: self.options.known_columns.clone(),
            ..ReadOptions::default()
        };
        let kind = SideKind::Totals(table_index);
        match self.add_side_table(&side_grid, &options, Some(plan.conventions), kind) {
            // The few total rows may leave a decimal mark or a date order ambiguous. They are then
            // kept as text.
            Err(error) if error.kind == Usage => {
                let as_text = |name: &String| (name.clone(), ColumnType::Text);
                let column_types = header.names.iter().map(as_text).collect();
                self.add_side_table(
                    &side_grid,
                    &ReadOptions { column_types, ..options },
                    None,
                    kind,
                )
            }
            outcome => outcome,
        }
    }

    /// Adds a side table whose columns' names and types are known.
    pub fn add_records(
        &mut self,
        columns: &[(&str, ColumnType)],
        records: impl Iterator<Item = Vec<String>>,
        kind: SideKind,
    ) -> Result<()> {
        let names = columns.iter().map(|&(name, _)| name.to_owned()).collect();
        let row = |(cells, number): (Vec<String>, u64)| Row { number, cells: cells.into(), gap: 0 };
        let rows = [names].into_iter().chain(records).zip(1..).map(row).collect();
        let grid = Grid {
            declared: columns.iter().map(|&(_, kind)| Some(kind.into())).collect(),
            ..Grid::new(GridRows::Memory(rows), Layout::Records, self.cancel)
        };
        self.add_side_table(&grid, &ReadOptions::default(), None, kind)
    }

    fn add_side_table(
        &mut self,
        grid: &Grid,
        options: &ReadOptions,
        conventions: Option<Conventions>,
        kind: SideKind,
    ) -> Result<()> {
        let stem = self.folder.join(format!("side-{}", self.contents.side_tables.len()));
        if let Some(Converted { table, .. }) =
            convert(grid, options, self.today, conventions, &stem)?
        {
            self.contents
                .side_tables
                .push(SideTable { table: Table { notes: Vec::new(), ..table }, kind });
        }
        Ok(())
    }
}
