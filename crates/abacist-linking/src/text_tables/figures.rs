//! A short table whose rows are named, as a report's statements are. A program finds a figure by its
//! row's label and its column's name.
//!
//! The reader of files does not suit it. There a column has one unit, and totals are set apart. Here
//! one row can be money and the next a percentage, and a total is a figure like any other.

use super::{TextTable, to_csv};
use abacist_data::{DecimalMark, number};
use abacist_types::pattern;
use regex_lite::Regex;
use std::{collections::HashSet, sync::LazyLock};

/// The name of the column of labels.
const LABELS: &str = "item";
/// A longer table is a list of records.
const MOST_ROWS: usize = 60;

#[derive(Debug)]
pub struct FigureTable {
    /// The unit, and whatever else in the header names no single column.
    caption: Vec<String>,
    columns: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    label: String,
    /// Empty for a heading.
    cells: Vec<Cell>,
}

#[derive(Debug)]
enum Cell {
    /// Plain digits, and the unit that was written with them.
    Figure(String, &'static str),
    Text(String),
}

pub(super) fn is_a_year(cell: &str) -> bool {
    static YEAR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:19|20)\d\d(?: ?\(\w\)|\*+)?$"));
    YEAR.is_match(cell)
}

fn is_a_unit(cell: &str) -> bool {
    static UNIT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)thousand|million|billion|['’]000|^\(?(?:[A-Z]{0,3}[$€£¥] ?(?:k|m|mn|bn)?|%)\)?$",
        )
    });
    UNIT.is_match(cell)
}

fn is_a_dash(cell: &str) -> bool {
    cell.contains(['-', '–', '—']) && cell.chars().all(|c| "-–— $€£%".contains(c))
}

impl Cell {
    fn of(text: &str, mark: DecimalMark) -> Self {
        // A footnote's mark, or the same figure in another form, may follow in brackets.
        let before_a_note =
            text.rsplit_once(" (").map(|(figure, _)| figure).filter(|_| text.ends_with(')'));
        let forms = [text].into_iter().chain(before_a_note).map(|form| form.trim_end_matches('*'));
        for form in forms {
            // Some ledgers put the minus last.
            let form = form.strip_suffix('-').map_or(form.into(), |digits| format!("-{digits}"));
            let is_a_percentage = form.contains('%');
            if let Some(number) = number::parse(&form.replace(['%', ' '], ""), mark) {
                let unit = if is_a_percentage { "%" } else { number.unit };
                let digits = match number.amount.parts() {
                    Some((whole, 0)) => whole.to_string(),
                    _ => number.amount.to_f64().to_string(),
                };
                return Self::Figure(digits, unit);
            }
        }
        // Accountants write nil as a dash.
        if is_a_dash(text) { Self::Figure("0".into(), "") } else { Self::Text(text.into()) }
    }
}

/// The decimal mark with which the most cells are numbers. A point wins a tie.
fn decimal_mark(rows: &[Vec<String>]) -> DecimalMark {
    let count =
        |mark| rows.iter().flatten().filter(|cell| number::parse(cell, mark).is_some()).count();
    if count(DecimalMark::Comma) > count(DecimalMark::Point) {
        DecimalMark::Comma
    } else {
        DecimalMark::Point
    }
}

/// `name`, with a number if it is `taken`.
fn distinct(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name} #{number}"));
    let mut names = [name.clone()].into_iter().chain(numbered);
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

/// The columns' names, and the caption. Rows of the header are added to the names, from the bottom
/// up, until those differ.
fn read_header(header: &[Vec<String>]) -> (Vec<String>, Vec<String>) {
    let width = header[0].len() - 1;
    let (mut names, mut caption) = (vec![String::new(); width], Vec::new());
    for row in header.iter().rev() {
        let filled: Vec<_> = row[1..].iter().filter(|cell| !cell.is_empty()).collect();
        let has_each_name = filled.len() == width && filled.iter().any(|cell| *cell != filled[0]);
        let are_distinct =
            !names.contains(&String::new()) && names.iter().collect::<HashSet<_>>().len() == width;
        let is_of_units = filled.iter().all(|cell| is_a_unit(cell))
            && filled.iter().all(|cell| *cell == filled[0]);
        let is_one_heading = filled.iter().all(|cell| *cell == filled[0])
            && names.iter().any(|name| !name.is_empty());
        if is_of_units
            || !has_each_name && (are_distinct || is_one_heading && !names.contains(&String::new()))
        {
            caption.extend(filled.into_iter().rev().cloned());
        } else {
            // A heading over several columns stands above the first of them.
            let spans = !names.contains(&String::new());
            let mut last = if spans { filled.first().map_or("", |cell| cell.as_str()) } else { "" };
            for (name, cell) in names.iter_mut().zip(&row[1..]) {
                if !cell.is_empty() || !spans {
                    last = cell;
                }
                *name = format!("{last} {name}").trim().into();
            }
        }
        caption.extend([row[0].clone()].into_iter().filter(|corner| !corner.is_empty()));
    }
    caption.reverse();
    caption.extend(take_shared_start(&mut names));
    caption.dedup();
    let mut taken = HashSet::from([LABELS.to_owned()]);
    let named = |(name, number): (String, usize)| {
        distinct(if name.is_empty() { format!("column {number}") } else { name }, &mut taken)
    };
    (names.into_iter().zip(1..).map(named).collect(), caption)
}

/// Shortens names such as `As of June 2023` to their years, by which a model calls them. Returns the
/// words that it has removed, which must be the same in each.
fn take_shared_start(names: &mut [String]) -> Option<String> {
    let split = |name: &String| {
        let (start, year) = name.rsplit_once(' ')?;
        if is_a_year(year) { Some((start.to_owned(), year.to_owned())) } else { None }
    };
    let dated: Vec<_> = names.iter().filter_map(split).collect();
    let [(start, _), _, ..] = &dated[..] else { return None };
    if dated.iter().any(|(own, year)| own != start || names.contains(year)) {
        return None;
    }
    for name in names {
        if let Some((_, year)) = split(name) {
            *name = year;
        }
    }
    Some(start.clone())
}

/// Gives each row a label of its own. One that is missing, or stands twice, takes that of the heading
/// above it.
fn label_rows(body: &[Vec<String>], mark: DecimalMark) -> Vec<Row> {
    let is_a_heading = |row: &[String]| row[1..].iter().all(String::is_empty);
    let (mut rows, mut heading, mut taken) = (Vec::new(), "", HashSet::new());
    for row in body.iter().filter(|row| !row.concat().is_empty()) {
        let label = &row[0];
        if is_a_heading(row) {
            heading = label.trim_end_matches(':');
            rows.push(Row { label: label.clone(), cells: Vec::new() });
            continue;
        }
        let is_repeated =
            body.iter().filter(|other| other[0] == *label && !is_a_heading(other)).count() > 1;
        let label = match (&**label, heading) {
            ("", "") => "(no label)".into(),
            ("", _) => format!("{heading}: (no label)"),
            (_, "") => label.clone(),
            _ if is_repeated => format!("{heading}: {label}"),
            _ => label.clone(),
        };
        let cells = row[1..].iter().map(|cell| Cell::of(cell, mark)).collect();
        rows.push(Row { label: distinct(label, &mut taken), cells });
    }
    rows
}

impl FigureTable {
    /// `None` if `table` is rather a list of records: it is long, or its first column names no row.
    pub fn of(table: &TextTable) -> Option<Self> {
        let (all, mark) = (&table.rows, decimal_mark(&table.rows));
        let has_a_figure = |row: &Vec<String>| {
            row[1..]
                .iter()
                .any(|cell| !is_a_year(cell) && matches!(Cell::of(cell, mark), Cell::Figure(..)))
        };
        let first_figure = 1 + all[1..].iter().position(has_a_figure)?;
        // Rows that have a label stand in the body, unless they go on to name columns.
        let is_of_the_header = |row: &Vec<String>| {
            row[1..].iter().any(|cell| !cell.is_empty())
                && (row[0].is_empty() || is_a_unit(&row[0]) || all[0][1..].contains(&String::new()))
        };
        let header_rows =
            1 + all[1..first_figure].iter().rposition(is_of_the_header).map_or(0, |at| at + 1);
        let (header, body) = all.split_at(header_rows);
        let labels: HashSet<_> = body.iter().map(|row| &row[0]).collect();
        let has_headings = body.iter().any(|row| row[1..].concat().is_empty());
        // A header of figures is a first row of data, and so a table that has none.
        let has_no_header =
            header.len() == 1 && has_a_figure(&header[0]) && !header[0][0].is_empty();
        let is_a_name = |label: &&String| is_a_year(label) || number::parse(label, mark).is_none();
        if !labels.iter().any(is_a_name) {
            return None;
        }
        if body.len() > MOST_ROWS || !has_headings && labels.len() * 4 < body.len() * 3 {
            return None;
        }
        let (body, (columns, caption)) = if has_no_header {
            (&all[..], read_header(&[vec![String::new(); all[0].len()]]))
        } else {
            (body, read_header(header))
        };
        let mut table = Self { caption, columns, rows: label_rows(body, mark) };
        table.add_currency();
        Some(table)
    }

    /// Moves the cells' currency to the caption, if they have just one.
    fn add_currency(&mut self) {
        let units =
            self.rows.iter_mut().flat_map(|row| &mut row.cells).filter_map(|cell| match cell {
                Cell::Figure(_, unit) if !["", "%"].contains(unit) => Some(unit),
                _ => None,
            });
        let mut units: Vec<_> = units.collect();
        let Some(first) = units.first().map(|unit| **unit) else { return };
        if units.iter().all(|unit| **unit == first) {
            units.iter_mut().for_each(|unit| **unit = "");
            if !self.caption.concat().contains(first) {
                self.caption.push(format!("amounts in {first}"));
            }
        }
    }

    /// The part of the caption that gives the figures' scale, such as `in millions`.
    pub fn unit(&self) -> Option<&str> {
        self.caption
            .iter()
            .find(|part| is_a_unit(part))
            .map(|part| part.trim_matches(['(', ')', ' ']))
    }

    /// The table for a prompt, under the `name` by which a program has it.
    pub fn describe(&self, name: &str) -> String {
        let caption = self.caption.iter().map(|part| part.trim_matches([' ', ',', ':']));
        let caption = caption.collect::<Vec<_>>().join("; ");
        let mut text = format!("Table {name}: {caption}").trim_end().to_owned();
        text += &format!("\n{LABELS} | {}", self.columns.join(" | "));
        for Row { label, cells } in &self.rows {
            text += &format!("\n{label}");
            for cell in cells {
                match cell {
                    Cell::Figure(digits, unit) => text += &format!(" | {digits}{unit}"),
                    Cell::Text(written) => text += &format!(" | {written}"),
                }
            }
        }
        text
    }

    /// The columns' types, and the table as CSV. Where a column has both figures and texts, the texts
    /// go to a further column, so that the figures stay numbers.
    pub fn to_csv(&self) -> (Vec<String>, Vec<u8>) {
        let rows: Vec<_> = self.rows.iter().filter(|row| !row.cells.is_empty()).collect();
        let mut columns = vec![(
            LABELS.to_owned(),
            "text",
            Vec::from_iter(rows.iter().map(|row| row.label.clone())),
        )];
        let mut further = Vec::new();
        for (at, name) in self.columns.iter().enumerate() {
            let split = |row: &&Row| match &row.cells[at] {
                Cell::Figure(digits, _) => (digits.clone(), String::new()),
                Cell::Text(written) => (String::new(), written.clone()),
            };
            let (figures, texts): (Vec<_>, Vec<_>) = rows.iter().map(split).unzip();
            if figures.concat().is_empty() {
                columns.push((name.clone(), "text", texts));
                continue;
            }
            let kind = if figures.concat().contains('.') { "decimal" } else { "integer" };
            columns.push((name.clone(), kind, figures));
            if !texts.concat().is_empty() {
                further.push((format!("{name} (text)"), "text", texts));
            }
        }
        columns.extend(further);
        let mut grid = vec![Vec::from_iter(columns.iter().map(|(name, ..)| name.clone()))];
        grid.extend(
            (0..rows.len()).map(|at| columns.iter().map(|(.., cells)| cells[at].clone()).collect()),
        );
        (columns.iter().map(|(_, kind, _)| kind.to_string()).collect(), to_csv(&grid))
    }
}
