//! Finds the header, below any title, and names the columns.

use crate::{
    cell::{date, number, shown},
    grid::{Grid, Layout, Row},
    names::distinct,
    options::{DateOrder, DecimalMark, ReadOptions},
};
use abacist_types::{ErrorKind::Usage, Result, shorten};
use std::collections::HashSet;

const ROWS_LOOKED_AT: usize = 100;
const MOST_ROWS_ABOVE: usize = 30;

#[derive(Default)]
pub(crate) struct Header {
    pub names: Vec<String>,
    /// Whether the file names each column.
    pub is_named: Vec<bool>,
    /// Its rows as they were written, by which a repeat is known.
    pub rows: Vec<Vec<String>>,
    /// The data starts after the row of this number.
    pub last_row: u64,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Number,
    Date,
    Text,
}

fn class(cell: &str) -> Option<Class> {
    let marks = [DecimalMark::Point, DecimalMark::Comma];
    Some(match shown(cell) {
        "" => return None,
        _ if marks.iter().any(|&mark| number::parse(cell, mark).is_some()) => Class::Number,
        text if [DateOrder::Dmy, DateOrder::Mdy]
            .iter()
            .any(|&order| date::parse(text, order).is_some()) =>
        {
            Class::Date
        }
        _ => Class::Text,
    })
}

impl Row {
    pub fn text(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", shown)
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(shown).filter(|text| !text.is_empty())
    }

    /// How many cells it has, up to the last that is filled.
    pub fn extent(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&column| !self.text(column).is_empty())
            .map_or(0, |last| last + 1)
    }

    pub fn quoted(&self) -> String {
        format!("{:?}", shorten(&self.filled().collect::<Vec<_>>().join(", "), 60))
    }
}

/// `None` for a grid with nothing in it.
pub(crate) fn find(grid: &Grid, options: &ReadOptions) -> Result<Option<Header>> {
    let wanted = options.header_row.filter(|_| grid.layout != Layout::Records);
    let (mut reader, mut row, mut rows, mut gap) = (grid.rows()?, Row::default(), Vec::new(), 0);
    while rows.len() < ROWS_LOOKED_AT && reader.next(&mut row)? {
        if row.extent() == 0 || row.number < wanted.unwrap_or(0) {
            gap += 1;
        } else {
            rows.push(Row { gap: row.gap + std::mem::take(&mut gap), ..row.clone() });
        }
    }
    let mut header = Header::default();
    let (first, count) = match wanted {
        Some(number @ 1..) if rows.first().is_none_or(|row| row.number != number) => {
            return Err(Usage.error(format!(
                "--header-row names row {number}, which is empty or past the end"
            )));
        }
        _ if rows.is_empty() => return Ok(None),
        Some(number) => (0, usize::from(number > 0)),
        None if grid.layout == Layout::Records => (0, 1),
        None => guess(&rows, &mut header.notes),
    };
    let own = &rows[first..first + count];
    let widest = |rows: &[Row], width: fn(&Row) -> usize| rows.iter().map(width).max();
    let width = match grid.layout {
        Layout::Lines => widest(own, |row| row.cells.len()),
        Layout::Sheet | Layout::Records => None,
    };
    let width = width.or(widest(&rows[first..], |row| row.cells.len())).unwrap_or(0);
    header.last_row = own.last().map_or(rows[first].number - 1, |row| row.number);
    if let Some(units) = rows
        .get(first + count)
        .filter(|_| count > 0 && grid.layout != Layout::Records && !options.keeps_rows)
        && gives_units(units, &rows[first + count + 1..])
    {
        header.notes.push(format!(
            "row {} gives units, and is left out (--keep-rows keeps it): {}",
            units.number,
            units.quoted()
        ));
        header.last_row = units.number;
    }
    header.rows =
        own.iter().map(|row| (0..width).map(|column| row.text(column).into()).collect()).collect();
    header.name(width);
    Ok(Some(header))
}

/// The index of the header's first row, and how many it has.
fn guess(rows: &[Row], notes: &mut Vec<String>) -> (usize, usize) {
    let first =
        (0..rows.len().min(MOST_ROWS_ABOVE)).find(|&index| !is_above(rows, index)).unwrap_or(0);
    notes.extend(rows[..first].iter().map(|row| {
        format!(
            "row {} is above the header, and is skipped: {} (--header-row changes that)",
            row.number,
            row.quoted()
        )
    }));
    let (top, below) = (&rows[first], &rows[first + 1..]);
    let count = if is_data(top, below) {
        notes.push(format!("row {} reads as data, so the columns are numbered (--header-row {0} makes it the header)", top.number));
        0
    } else if has_second_row(top, below) {
        notes.push(format!(
            "rows {} and {} are joined as the header (--header-row takes one row)",
            top.number, below[0].number
        ));
        2
    } else {
        1
    };
    (first, count)
}

/// Whether a row is a title, or a line such as `Printed:, 3 March`.
fn is_above(rows: &[Row], index: usize) -> bool {
    let (row, below) = (&rows[index], &rows[index + 1..]);
    let variety = |row: &Row| row.filled().collect::<HashSet<_>>().len();
    let mut counts: Vec<_> = below.iter().map(|row| row.filled().count()).collect();
    counts.sort_unstable();
    // Nearly the most, so that one row with a stray separator does not count.
    let Some(&usual) = counts.get(counts.len() * 3 / 4) else { return false };
    let mut narrow = below.iter().map(|row| (row, row.filled().count() < usual));
    let is_set_apart = narrow
        .find(|&(row, is_narrow)| row.gap > 0 || !is_narrow)
        .is_some_and(|(row, _)| row.gap > 0);
    let is_short =
        below.iter().filter(|other| other.extent() > row.extent()).count() * 2 > below.len();
    match (variety(row), usual) {
        (1, 1) => {
            below[0].gap > 0
                && below.len() > 1
                && below[1].gap == 0
                && class(below[0].filled().next().unwrap_or_default()) == Some(Class::Text)
        }
        // `,total` is the header of an index and a column.
        (1, _) => is_short,
        (2, _)
            if row.filled().next().is_some_and(|key| key.ends_with(':'))
                && (is_short || below[0].gap > 0 || below[0].text(0).ends_with(':')) =>
        {
            true
        }
        (variety, _) => is_short && variety < usual && (is_set_apart || row.extent() * 2 <= usual),
    }
}

/// The class of most of a column's cells, unless that is text.
fn typed_class(rows: &[Row], column: usize) -> Option<Class> {
    let classes: Vec<_> = rows.iter().filter_map(|row| class(row.cells.get(column)?)).collect();
    [Class::Number, Class::Date]
        .into_iter()
        .find(|class| classes.iter().filter(|own| *own == class).count() * 2 > classes.len())
}

fn typed_columns(rows: &[Row], width: usize) -> Vec<(usize, Class)> {
    (0..width).filter_map(|column| Some((column, typed_class(rows, column)?))).collect()
}

/// Years and rounds head columns too.
fn is_data(top: &Row, below: &[Row]) -> bool {
    let typed = typed_columns(below, top.cells.len());
    let wholes: Option<Vec<i64>> =
        typed.iter().map(|&(column, _)| top.text(column).parse().ok()).collect();
    let is_a_series = wholes.is_some_and(|wholes| {
        wholes.iter().all(|year| (1800..2200).contains(year))
            || wholes.len() > 2 && wholes.windows(2).all(|pair| pair[1] == pair[0] + 1)
    });
    !typed.is_empty()
        && !is_a_series
        && typed.iter().all(|&(column, own)| class(&top.cells[column]) == Some(own))
}

/// Short words such as `kg` or `$`, over numbers and over nothing else.
fn gives_units(row: &Row, below: &[Row]) -> bool {
    let is_a_unit = |column: usize| {
        let text = row.text(column);
        text.chars().count() <= 12
            && class(text) == Some(Class::Text)
            && !crate::cell::is_a_placeholder(text)
            && typed_class(below, column).is_some()
    };
    (0..row.cells.len()).all(|column| row.text(column).is_empty() || is_a_unit(column))
        && (row.filled().count() > 1 || row.cells.len() > 1 || row.text(0).starts_with(['(', '[']))
}

/// A merged cell above several names shows as a gap or a repeat, with words where numbers belong.
fn has_second_row(top: &Row, below: &[Row]) -> bool {
    let Some((second, data)) = below.split_first() else { return false };
    let typed = typed_columns(data, second.cells.len());
    let is_merged = |column: usize| {
        column > 0 && (top.text(column).is_empty() || top.text(column) == top.text(column - 1))
    };
    let is_a_name = |cell: &str| {
        class(cell) == Some(Class::Text) && !crate::cell::is_a_placeholder(shown(cell))
    };
    second.gap == 0
        && typed.iter().any(|&(column, _)| is_merged(column) && is_a_name(&second.cells[column]))
        && typed.iter().all(|&(column, own)| class(&second.cells[column]) != Some(own))
}

impl Header {
    /// The column after any margin.
    pub fn first_named(&self) -> usize {
        self.is_named.iter().position(|&is_named| is_named).unwrap_or(0)
    }

    fn name(&mut self, width: usize) {
        let (mut above, mut taken) = ("", HashSet::new());
        for column in 0..width {
            let mut parts: Vec<&str> = self.rows.iter().map(|row| &*row[column]).collect();
            if let [upper, lower] = &mut parts[..] {
                above = if upper.is_empty() && !lower.is_empty() { above } else { upper };
                *upper = above;
            }
            parts.dedup();
            let written = parts.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
            let wanted =
                if written.is_empty() { format!("column_{}", column + 1) } else { written.clone() };
            let name = distinct(&wanted, &mut taken);
            if name != wanted {
                self.notes.push(format!("a second column {wanted:?} is named {name:?}"));
            }
            self.is_named.push(!written.is_empty());
            self.names.push(name);
        }
    }
}
