//! Reads one file into a folder of clean tables.

use crate::{
    blocks,
    column::{CellParser, Conventions},
    header::{self, TableHeader},
    plan::{ColumnSource, ConversionPlan, plan},
    survey::{GridSurvey, survey},
    table::Table,
    write::write,
};
use abacist_formats::{
    cell::TEXT_MARK,
    context::{DecodeContext, ReadContext},
    format,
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
/// A larger table is converted by what this many rows show, and surveyed to its end only if a later
/// row contradicts that. The result is the same either way.
const ROWS_SURVEYED_FIRST: u64 = 20_000;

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
    let work = DecodeContext { folder: scratch.path(), cancel: context.cancel };
    let decoded = format::open(path, extension, options, work, context.calculator);
    // Cancellation is checked first, since to a library a cancelled file looks damaged.
    work.cancel.check()?;
    let decoded = decoded?;
    let contents = FileContents {
        format: decoded.format,
        has_whole: decoded.whole.is_some(),
        read_on: if decoded.depends_on_today { Some(context.today) } else { None },
        ..FileContents::default()
    };
    let mut converter = TableConverter { options, folder, today: context.today, contents };
    check_table_count(decoded.grids.len())?;
    for grid in decoded.grids {
        let sheet = grid.sheet.clone();
        converter.add_sheet(grid).map_err(|error| in_sheet(error, sheet.as_deref()))?;
    }
    // A step that was cancelled may have given up quietly, and what it left must not be cached.
    work.cancel.check()?;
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

struct TableConverter<'a> {
    options: &'a ReadOptions,
    folder: &'a Path,
    today: Date,
    contents: FileContents,
}

impl TableConverter<'_> {
    fn add_sheet(&mut self, grid: Grid) -> Result<()> {
        let grids = if self.options.fixes_the_layout() { vec![grid] } else { blocks::split(grid)? };
        check_table_count(self.contents.tables.len() + grids.len())?;
        for (block, grid) in grids.iter().enumerate() {
            if grid.is_incidental {
                self.add_side_table(grid, self.options, None, SideKind::Incidental)?;
            } else {
                self.add_table(grid, block, grids.len())?;
            }
        }
        Ok(())
    }

    /// Converts one table, with its side tables. `block` is its index among the `blocks` tables of
    /// its sheet.
    fn add_table(&mut self, grid: &Grid, block: usize, blocks: usize) -> Result<()> {
        let index = self.contents.tables.len();
        let stem = self.folder.join(index.to_string());
        let Some(Converted { mut table, header, survey, plan }) =
            convert(grid, self.options, self.today, None, &stem)?
        else {
            return Ok(());
        };
        self.contents.bytes +=
            fs::metadata(stem.with_extension("csv")).map_or(0, |file| file.len());
        let has_short_years =
            |parser| matches!(parser, CellParser::Dates(dates) if dates.has_short_years);
        if plan.outputs.iter().any(|output| has_short_years(output.parser)) {
            self.contents.read_on = Some(self.today);
        }
        let titles: Vec<_> = header.above.iter().map(Row::joined).collect();
        if !titles.is_empty() {
            table.title = Some(abacist_types::shorten(&titles.join(" / "), 300));
        }
        let footnote = |row: &Row| abacist_types::shorten(&row.joined(), 300);
        table.footnotes = survey.remarks.iter().take(MOST_FOOTNOTES).map(footnote).collect();
        if let (GridRows::Memory(rows), 2..) = (&grid.cells, blocks)
            && let Some((first, last)) = rows.first().zip(rows.last())
        {
            let (first, last, column) = (first.number, last.number, grid.left + 1);
            let note = format!(
                "rows {first} to {last}, from column {column}, are one of {blocks} tables (--keep-rows reads them as one)"
            );
            table.notes.insert(0, note);
        }
        self.contents.tables.push(SheetTable { table, block });
        if !survey.totals.is_empty() {
            self.add_totals(grid, &header, &plan, survey.totals, index)?;
        }
        let notes: Vec<_> =
            header.above.into_iter().chain(header.units).chain(survey.remarks).collect();
        if !notes.is_empty() {
            self.add_notes(grid, &notes, index)?;
        }
        Ok(())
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
        let names =
            plan.outputs.iter().take(header.names.len()).map(|output| match output.source {
                ColumnSource::Margin(_) => "",
                _ => &output.name,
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

    fn add_notes(&mut self, grid: &Grid, notes: &[Row], table_index: usize) -> Result<()> {
        let lines = notes
            .iter()
            .map(|row| [row.number.to_string(), format!("{TEXT_MARK}{}", row.joined())]);
        let records = [["row".to_owned(), "text".to_owned()]].into_iter().chain(lines);
        let rows = records.zip(1..).map(|(cells, number)| Row {
            number,
            cells: cells.iter().collect(),
            gap: 0,
        });
        let side_grid = Grid {
            declared: vec![Some(ColumnType::Integer.into()), Some(ColumnType::Text.into())],
            ..Grid::new(GridRows::Memory(rows.collect()), Layout::Records, &grid.cancel)
        };
        self.add_side_table(&side_grid, &ReadOptions::default(), None, SideKind::Notes(table_index))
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

/// A table that has been written, with what was decided on the way.
pub(crate) struct Converted {
    pub table: Table,
    header: TableHeader,
    survey: GridSurvey,
    plan: ConversionPlan,
}

/// Writes a grid's table to the files whose path starts with `stem`. `None` if it is empty.
pub(crate) fn convert(
    grid: &Grid,
    options: &ReadOptions,
    today: Date,
    conventions: Option<Conventions>,
    stem: &Path,
) -> Result<Option<Converted>> {
    let Some(header) = header::find(grid, options)? else { return Ok(None) };
    let attempt = |most_rows| {
        let survey = survey(grid, &header, options, today, most_rows)?;
        // Whether a row is a total depends on all the rows after it.
        if survey.last_seen.is_some() && survey.has_held_rows {
            return Ok(None);
        }
        let plan = plan(grid, &header, &survey, conventions)?;
        Ok::<_, Error>(write(grid, &header, &plan, stem)?.map(|table| (table, survey, plan)))
    };
    let quick = match grid.cells {
        GridRows::File { .. } => attempt(ROWS_SURVEYED_FIRST).ok().flatten(),
        GridRows::Memory(_) => None,
    };
    let (table, survey, plan) = match quick {
        Some(done) => done,
        None => attempt(u64::MAX)?.ok_or_else(|| Usage.error("it changed while it was read"))?,
    };
    Ok(Some(Converted { table, header, survey, plan }))
}
