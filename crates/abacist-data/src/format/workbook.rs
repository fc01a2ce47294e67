//! Excel's workbooks, and OpenDocument's.

use super::unpack::{allowance, bomb};
use crate::{
    LARGEST_DOCUMENT, MOST_COLUMNS,
    cell::EXACT,
    grid::{Grid, Layout},
    options::ReadOptions,
    work::Work,
};
use abacist_types::{Context, ErrorKind::Usage, Result};
use calamine::{Data, Dimensions, Reader, SheetType, Sheets, open_workbook};
use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

/// In the rectangle that a sheet's cells span.
const MOST_CELLS: u64 = 50_000_000;
const DAMAGED: &str = "it is a workbook, and cannot be read";

type Workbook = Sheets<BufReader<File>>;
/// The rows that have a cell, by their number from 0.
type Rows = BTreeMap<u32, Vec<String>>;

/// `None` if it is no workbook.
pub(super) fn read(
    path: &Path,
    start: &[u8],
    options: &ReadOptions,
    work: Work,
) -> Result<Option<(&'static str, Vec<Grid>)>> {
    let Some(mut workbook) = open(path, start)? else { return Ok(None) };
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let mut names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
    if !options.sheets.is_empty() {
        let find = |wanted: &String| {
            let by_place = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
            let found = names
                .iter()
                .find(|name| name.to_lowercase() == wanted.to_lowercase())
                .or_else(by_place);
            found.cloned().ok_or_else(|| {
                Usage
                    .error(format!("it has no sheet {wanted:?}"))
                    .or_hint(format!("its sheets are {names:?}"))
            })
        };
        names = options.sheets.iter().map(find).collect::<Result<_>>()?;
    }
    let grids =
        names.into_iter().map(|name| sheet(&mut workbook, name, work)).collect::<Result<_>>()?;
    Ok(Some((
        if matches!(workbook, Sheets::Ods(_)) { "OpenDocument workbook" } else { "Excel workbook" },
        grids,
    )))
}

fn open(path: &Path, start: &[u8]) -> Result<Option<Workbook>> {
    if start.starts_with(b"\xd0\xcf\x11\xe0") {
        // Word's old files start so too.
        return Ok(open_workbook(path).ok().map(Sheets::Xls));
    }
    let file = File::open(path).context(Usage, "cannot read it")?;
    let mut left = allowance(file.metadata().map_or(0, |file| file.len()), LARGEST_DOCUMENT);
    let Some(mut archive) =
        start.starts_with(b"PK").then(|| zip::ZipArchive::new(BufReader::new(file)).ok()).flatten()
    else {
        return Ok(None);
    };
    let [is_xlsx, is_xlsb] =
        ["xl/workbook.xml", "xl/workbook.bin"].map(|name| archive.index_for_name(name).is_some());
    let mut kind = String::new();
    let is_ods = archive
        .by_name("mimetype")
        .is_ok_and(|entry| entry.take(100).read_to_string(&mut kind).is_ok())
        && kind.contains("spreadsheet");
    if !is_xlsx && !is_xlsb && !is_ods {
        return Ok(None);
    }
    // The sizes that an archive states may be false.
    for index in 0..archive.len() {
        let entry = archive.by_index(index).context(Usage, DAMAGED)?;
        let size = if entry.size() > left {
            entry.size()
        } else {
            io::copy(&mut entry.take(left + 1), &mut io::sink()).context(Usage, DAMAGED)?
        };
        left = left.checked_sub(size).ok_or_else(|| bomb(LARGEST_DOCUMENT))?;
    }
    Ok(Some(match (is_xlsx, is_xlsb) {
        (true, _) => Sheets::Xlsx(open_workbook(path).context(Usage, DAMAGED)?),
        (_, true) => Sheets::Xlsb(open_workbook(path).context(Usage, DAMAGED)?),
        _ => Sheets::Ods(open_workbook(path).context(Usage, DAMAGED)?),
    }))
}

#[derive(Default)]
struct Sheet {
    rows: Rows,
    height: u32,
    width: usize,
    bytes: u64,
}

impl Sheet {
    fn put(&mut self, (row, column): (u32, u32), text: String) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        (self.height, self.width) =
            (self.height.max(row.saturating_add(1)), self.width.max(column as usize + 1));
        if self.width > MOST_COLUMNS || u64::from(self.height) * self.width as u64 > MOST_CELLS {
            return Err(Usage.error(format!("a sheet has a cell in row {}, column {}: the limit is {MOST_COLUMNS} columns, and {MOST_CELLS} cells", self.height, self.width)));
        }
        // Many cells can refer to one long text.
        self.bytes += text.len() as u64;
        if self.bytes > LARGEST_DOCUMENT {
            return Err(bomb(LARGEST_DOCUMENT));
        }
        let cells = self.rows.entry(row).or_default();
        cells.resize(cells.len().max(column as usize + 1), String::new());
        cells[column as usize] = text;
        Ok(())
    }

    /// A merged cell's text is repeated in each of its rows. So is a number in the first column, which
    /// is a key; a sum would count any other twice. Returns the note that this needs.
    fn fill(&mut self, Dimensions { start, end }: Dimensions) -> Result<Option<&'static str>> {
        let Some(cells) = self.rows.get(&start.0).filter(|_| start.0 < end.0) else {
            return Ok(None);
        };
        let Some(text) = cells.get(start.1 as usize).filter(|text| !text.is_empty()).cloned()
        else {
            return Ok(None);
        };
        if text.starts_with(EXACT)
            && cells[..start.1 as usize].iter().any(|before| !before.is_empty())
        {
            return Ok(Some("a number in a merged cell stands in the first of its rows alone"));
        }
        (start.0..=end.0.min(self.height - 1))
            .try_for_each(|row| self.put((row, start.1), text.clone()))?;
        Ok(Some("the content of a merged cell is repeated in each of its rows"))
    }
}

fn sheet(workbook: &mut Workbook, name: String, work: Work) -> Result<Grid> {
    let (mut sheet, mut notes) = (Sheet::default(), Vec::new());
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells = workbook.worksheet_cells_reader(&name).context(Usage, DAMAGED)?;
        let mut empty = Vec::new();
        while let Some((cell, style)) = cells.next_cell_with_style_id().context(Usage, DAMAGED)? {
            let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
            let text = spell(
                &cell.get_value().clone().into(),
                format.map_or("", |format| &format.format_code),
            );
            empty.extend(
                matches!(cell.get_value(), calamine::DataRef::Empty).then(|| cell.get_position()),
            );
            sheet.put(cell.get_position(), text)?;
        }
        drop(cells);
        let mut formulas = workbook.worksheet_cells_reader(&name).context(Usage, DAMAGED)?;
        while !empty.is_empty()
            && let Some(cell) = formulas.next_formula().context(Usage, DAMAGED)?
        {
            if !cell.get_value().is_empty() && empty.binary_search(&cell.get_position()).is_ok() {
                notes.push(format!("formulas that were saved without their results are read as null, from row {} (open and save the workbook to compute them)", cell.get_position().0 + 1));
                break;
            }
        }
    } else {
        let range = workbook.worksheet_range(&name).context(Usage, DAMAGED)?;
        let (top, left) = range.start().unwrap_or_default();
        range.used_cells().try_for_each(|(row, column, data)| {
            sheet.put((top + row as u32, left + column as u32), spell(data, ""))
        })?;
    }
    let merges = match workbook {
        Sheets::Xlsx(workbook) => {
            workbook.merge_cells_by_sheet_name(&name).context(Usage, DAMAGED)?
        }
        Sheets::Xls(workbook) => {
            workbook.merge_cells_by_sheet_name(&name).context(Usage, DAMAGED)?
        }
        _ => Vec::new(),
    };
    for merge in merges {
        let note = sheet.fill(merge)?.map(String::from);
        notes.extend(note.filter(|note| !notes.contains(note)));
    }
    let grid = Grid::write(work, Layout::Sheet, |add| {
        (0..sheet.height).try_for_each(|row| {
            let mut cells = sheet.rows.remove(&row).unwrap_or_default();
            cells.resize(sheet.width, String::new());
            add(&cells)
        })
    })?;
    Ok(Grid { sheet: Some(name), notes, ..grid })
}

fn spell(data: &Data, format: &str) -> String {
    match data {
        // A code that is held as a number, and shown with its zeros.
        Data::Float(code)
            if format.len() > 1
                && format.bytes().all(|byte| byte == b'0')
                && code.fract() == 0.0
                && *code >= 0.0 =>
        {
            format!("{code:0width$}", width = format.len())
        }
        // Excel shows 15 digits, and so hides the noise in a formula's result.
        Data::Float(number) if number.fract() != 0.0 => {
            format!("{EXACT}{}", format!("{number:.14e}").parse().unwrap_or(*number))
        }
        Data::Float(number) if number.abs() >= 1e17 => format!("{EXACT}{number:e}"),
        Data::Float(_) | Data::Int(_) => format!("{EXACT}{data}"),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = (time.as_f64() * 86_400.0).round() as i64;
            format!(
                "{}{:02}:{:02}:{:02}",
                if seconds < 0 { "-" } else { "" },
                seconds.abs() / 3600,
                seconds.abs() / 60 % 60,
                seconds.abs() % 60
            )
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, milli) => format!(
                "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}"
            ),
        },
        _ => data.to_string().replace("\r\n", "\n"),
    }
}
