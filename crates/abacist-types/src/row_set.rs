//! A value as rows with no column names, to compare what two queries or programs found.

use crate::{Datum, Value};

/// The rows of a value. A single value is one cell, and a list of single values one column.
#[derive(Clone, Debug)]
pub struct RowSet {
    rows: Vec<Vec<Cell>>,
    width: usize,
}

/// How closely two [`RowSet`]s must match.
#[derive(Clone, Copy, Debug)]
pub struct RowMatch {
    pub is_ordered: bool,
    /// The share by which two numbers may differ, unless both are whole.
    pub tolerance: f64,
}

/// A cell without its type, since one engine gives as text what another gives as a number or a date.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
enum Cell {
    Null,
    Number(f64),
    Text(String),
}

/// The most ways to pair the columns that are tried. Only columns with equal cells have several.
const MOST_PAIRINGS: usize = 64;

impl Cell {
    fn of(datum: &Datum) -> Self {
        match datum {
            Datum::Null => Self::Null,
            Datum::Boolean(truth) => Self::Number(f64::from(u8::from(*truth))),
            Datum::Integer(text)
            | Datum::Number(text)
            | Datum::Decimal(text)
            | Datum::Text(text)
            | Datum::Date(text)
            | Datum::Printed(text) => Self::of_text(text),
            Datum::Expression(expression) => Self::of_text(&expression.text),
            Datum::List(_) | Datum::Map(_) | Datum::Table { .. } => {
                Self::Text(format!("{datum:?}"))
            }
        }
    }

    fn of_text(text: &str) -> Self {
        // A float would lose the last digits of a long id, and the zeros of a code such as `007`.
        let is_a_code = text.bytes().all(|byte| byte.is_ascii_digit())
            && (text.len() > 15 || text.len() > 1 && text.starts_with('0'));
        if let Ok(number) = text.parse::<f64>()
            && number.is_finite()
            && !is_a_code
        {
            return Self::Number(number);
        }
        match text.strip_suffix("+00:00").unwrap_or(text).parse::<jiff::civil::DateTime>() {
            Ok(moment) if !text.contains('+') || text.ends_with("+00:00") => {
                Self::Text(moment.to_string())
            }
            _ => Self::Text(text.into()),
        }
    }

    fn is_like(&self, other: &Self, tolerance: f64) -> bool {
        match (self, other) {
            (Self::Number(one), Self::Number(other))
                if one.fract() != 0.0 || other.fract() != 0.0 =>
            {
                (one - other).abs() <= tolerance * one.abs().max(other.abs())
            }
            _ => self == other,
        }
    }
}

fn cells_of(datum: &Datum) -> Vec<Cell> {
    match datum {
        Datum::List(items) => items.iter().map(Cell::of).collect(),
        Datum::Map(fields) => fields.iter().map(|(_, field)| Cell::of(field)).collect(),
        single => vec![Cell::of(single)],
    }
}

impl RowSet {
    pub fn of(value: &Value) -> Self {
        let mut rows: Vec<Vec<Cell>> = match value.to_datum() {
            Datum::Table { rows, .. } => {
                rows.iter().map(|row| row.iter().map(Cell::of).collect()).collect()
            }
            Datum::List(items) => items.iter().map(cells_of).collect(),
            Datum::Map(fields) => fields
                .iter()
                .map(|(key, field)| [vec![Cell::of_text(key)], cells_of(field)].concat())
                .collect(),
            single => vec![cells_of(&single)],
        };
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        rows.iter_mut().for_each(|row| row.resize(width, Cell::Null));
        Self { rows, width }
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Whether these rows are those of `wanted`, perhaps with further columns, and with the columns
    /// in any order.
    pub fn holds(&self, wanted: &Self, rule: RowMatch) -> bool {
        if self.height() != wanted.height() {
            return false;
        }
        let are_alike = |own: &[usize], theirs: &[usize]| {
            let (own, theirs) = (self.select(own, rule), wanted.select(theirs, rule));
            let mut cells = own.iter().flatten().zip(theirs.iter().flatten());
            cells.all(|(one, other)| one.is_like(other, rule.tolerance))
        };
        // Each pairing lists, for the wanted columns so far, the columns here that stand for them.
        let mut pairings = vec![Vec::new()];
        for count in 1..=wanted.width {
            let theirs = Vec::from_iter(0..count);
            let mut longer = Vec::new();
            for pairing in &pairings {
                for column in (0..self.width).filter(|column| !pairing.contains(column)) {
                    let own = [&pairing[..], &[column]].concat();
                    if longer.len() < MOST_PAIRINGS && are_alike(&own, &theirs) {
                        longer.push(own);
                    }
                }
            }
            pairings = longer;
        }
        !pairings.is_empty()
    }

    /// The cells of these columns, with the rows sorted unless their order counts.
    fn select(&self, columns: &[usize], rule: RowMatch) -> Vec<Vec<&Cell>> {
        let mut rows: Vec<Vec<_>> =
            self.rows.iter().map(|row| columns.iter().map(|&at| &row[at]).collect()).collect();
        if !rule.is_ordered {
            rows.sort_by(|one, other| one.partial_cmp(other).expect("no cell is NaN"));
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::from_printed;

    #[test]
    fn rows_match_whatever_their_names_types_and_further_columns() {
        let gold = "city,total\nOslo,3\nLyon,2.5";
        for (found, wanted, is_ordered, expected) in [
            ("n,c,more\n2.50,Lyon,x\n3.0,Oslo,y", gold, false, true),
            ("n,c\n2.5,Lyon\n3,Oslo", gold, true, false),
            (r#"{"Oslo": 3, "Lyon": 2.5}"#, gold, true, true),
            // Each column has the right cells, and the rows pair them wrongly.
            ("c,n\nOslo,2.5\nLyon,3", gold, false, false),
            (r#"["Oslo", "Lyon"]"#, gold, false, false),
            ("c,n\nOslo,3\nOslo,3\nLyon,2.5", gold, false, false),
            ("c,n\nOslo,3", "Oslo", false, true),
            ("a,b\n1,2", "x,y\n1,1", false, false),
            ("1000001", "1000000", false, false),
            (r#"["007"]"#, "7", false, false),
            ("2024-03-01T00:00:00", "2024-03-01", false, true),
        ] {
            let [own, theirs] =
                [found, wanted].map(|text| RowSet::of(&from_printed(text).unwrap()));
            let rule = RowMatch { is_ordered, tolerance: 1e-5 };
            assert_eq!(own.holds(&theirs, rule), expected, "{found}");
        }
    }
}
