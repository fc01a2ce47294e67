//! Finds the tables inside a text: Markdown, cells between bars or tabs, columns that are aligned
//! with spaces, and CSV.

mod figures;

pub use figures::FigureTable;

use abacist_data::number::is_a_number;
use regex_lite::Regex;
use std::{ops::Range, sync::LazyLock};

/// A table as it was written. Its rows all have the same number of cells.
#[derive(Debug)]
pub struct TextTable {
    /// Its bytes in the text.
    pub place: Range<usize>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Separator {
    Bar,
    Tab,
    Spaces,
    Delimiter(u8),
    /// A comma and a space, as CSV is typed by hand.
    SpacedComma,
}

/// In order of preference, since a cell between bars can hold any of the others.
const SEPARATORS: [Separator; 6] = [
    Separator::Bar,
    Separator::Tab,
    Separator::Spaces,
    Separator::Delimiter(b';'),
    Separator::Delimiter(b','),
    Separator::SpacedComma,
];
const LONGEST_HEADING: usize = 60;

impl Separator {
    fn split(self, line: &str) -> Vec<String> {
        static GAP: LazyLock<Regex> = LazyLock::new(|| abacist_types::pattern(" {2,}"));
        let line = line.trim_end_matches(['\r', '\n']);
        let cells: Vec<String> = match self {
            Self::Bar => {
                line.replace("\\|", "\n").split('|').map(|cell| cell.replace('\n', "|")).collect()
            }
            Self::Tab => line.split('\t').map(String::from).collect(),
            // A currency sign often stands far to the left of its figure.
            Self::Spaces => GAP
                .split(line.trim())
                .filter(|cell| !["$", "€", "£"].contains(cell))
                .map(String::from)
                .collect(),
            Self::SpacedComma if is_prose(line) => Vec::new(),
            Self::SpacedComma => line.split(", ").map(String::from).collect(),
            // A space after the mark means prose, or a table for `SpacedComma`.
            Self::Delimiter(mark)
                if !line.contains(char::from(mark))
                    || line.contains(&format!("{} ", char::from(mark))) && !line.contains('"') =>
            {
                Vec::new()
            }
            Self::Delimiter(mark) => {
                let mut reader = csv::ReaderBuilder::new();
                let mut reader =
                    reader.has_headers(false).delimiter(mark).from_reader(line.as_bytes());
                reader.deserialize().next().and_then(Result::ok).unwrap_or_default()
            }
        };
        cells.iter().map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }
}

/// Whether the commas of `line` are a sentence's, or are inside the cells of another kind of table.
fn is_prose(line: &str) -> bool {
    line.trim_end().ends_with(['.', ':', ',', '?', '!'])
        || line.contains(['|', '\t', ';', '"'])
        || line.trim().contains("  ")
        || line.split(", ").any(|cell| cell.len() > LONGEST_HEADING)
}

fn is_a_heading(line: &str) -> bool {
    (1..=LONGEST_HEADING).contains(&line.trim().len()) && !line.trim().ends_with('.')
}

/// Whether a table of this `width` goes on in `lines`: after a blank line or a heading at most, they
/// have a row of figures. The header of another table has none.
fn goes_on(lines: &[&str], separator: Separator, width: usize) -> bool {
    for line in lines.iter().take(3) {
        let cells = separator.split(line);
        if cells.len() > 1 {
            let is_a_figure = |cell: &String| is_a_number(cell) && !figures::is_a_year(cell);
            return cells.len() == width && cells[1..].iter().any(is_a_figure);
        }
        if !line.trim().is_empty() && !is_a_heading(line) {
            return false;
        }
    }
    false
}

/// The rows of the table that starts with the first of `lines`, one for each of its lines. A blank
/// line gives an empty row.
fn rows_from(lines: &[&str], separator: Separator) -> Vec<Vec<String>> {
    let (mut rows, mut width) = (Vec::new(), 0);
    for (at, line) in lines.iter().enumerate() {
        let cells = separator.split(line);
        if cells.len() > 1 {
            width = cells.len();
            rows.push(cells);
        } else if goes_on(&lines[at..], separator, width) {
            // Between the rows of a pasted statement stand headings, with no separator.
            let heading = Some(line.trim().to_owned()).filter(|text| !text.is_empty());
            rows.push(Vec::from_iter(heading));
        } else {
            break;
        }
    }
    rows
}

/// Makes a grid of `rows`. `None` if they are no table with numbers in it.
fn grid_of(mut rows: Vec<Vec<String>>, separator: Separator) -> Option<Vec<Vec<String>>> {
    let is_a_rule = |row: &Vec<String>| {
        row.concat().contains("--") && row.concat().chars().all(|c| "-:=+ ".contains(c))
    };
    rows.retain(|row| !row.is_empty() && !is_a_rule(row));
    // Markdown has a bar before the first cell. It has one after the last too, as some CSV has a comma.
    let has_cells = |row: &&mut Vec<String>| row.len() > 1;
    if separator == Separator::Bar && rows.iter_mut().filter(has_cells).all(|row| row[0].is_empty())
    {
        rows.iter_mut().filter(has_cells).for_each(|row| drop(row.remove(0)));
    }
    if rows.iter_mut().filter(has_cells).all(|row| row[row.len() - 1].is_empty()) {
        rows.iter_mut().filter(has_cells).for_each(|row| drop(row.pop()));
    }
    let width = rows.iter().map(Vec::len).max()?;
    if separator == Separator::Spaces && rows[0].len() + 1 == width {
        rows[0].insert(0, String::new());
    }
    // With a cell missing, nothing says which column the others are in.
    if width < 2 || rows.len() < 2 || rows.iter().any(|row| row.len() > 1 && row.len() < width) {
        return None;
    }
    rows.iter_mut().for_each(|row| row.resize(width, String::new()));
    let least_rows = if separator == Separator::Bar { 1 } else { 2 };
    let has_a_number = |row: &&Vec<String>| row[1..].iter().any(|cell| is_a_number(cell));
    // `1,200` on each line of a list is one number, and not two cells.
    let is_a_name = |cell: &String| {
        cell.is_empty() || cell.starts_with(char::is_alphabetic) || figures::is_a_year(cell)
    };
    let has_names = match separator {
        Separator::Delimiter(_) => rows[0].iter().all(is_a_name),
        // `March 3, 2020` on each line is one date.
        Separator::SpacedComma => {
            rows[0].iter().all(is_a_name) && !rows[0][0].contains(char::is_numeric)
        }
        _ => true,
    };
    if has_names && rows[1..].iter().filter(has_a_number).count() >= least_rows {
        Some(rows)
    } else {
        None
    }
}

/// The tables of `text` that hold numbers, in order.
pub fn find_tables(text: &str) -> Vec<TextTable> {
    // Excel on a Mac has saved CSV whose lines end with a carriage return alone.
    let line_end = if text.trim_end().contains('\n') { '\n' } else { '\r' };
    let lines: Vec<_> = text.split_inclusive(line_end).collect();
    let (mut tables, mut next, mut start) = (Vec::new(), 0, 0);
    while next < lines.len() {
        let mut blocks =
            SEPARATORS.iter().map(|&separator| (separator, rows_from(&lines[next..], separator)));
        let block = blocks.find(|(_, rows)| rows.len() > 1);
        let count = block.as_ref().map_or(1, |(_, rows)| rows.len());
        let end = start + lines[next..next + count].iter().map(|line| line.len()).sum::<usize>();
        if let Some(rows) = block.and_then(|(separator, rows)| grid_of(rows, separator)) {
            let place = start..start + text[start..end].trim_end_matches(['\r', '\n']).len();
            tables.push(TextTable { place, rows });
        }
        (next, start) = (next + count, end);
    }
    tables
}

fn to_csv(rows: &[Vec<String>]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("rows of one length can be written to memory");
    }
    writer.into_inner().expect("memory needs no flush")
}

impl TextTable {
    pub fn to_csv(&self) -> Vec<u8> {
        to_csv(&self.rows)
    }
}

#[cfg(test)]
mod tests;
