//! Finds the one type that all of a column's cells have, and how they are spelt.

use crate::{
    cell::{
        date::{self, MICROS_A_DAY, to_civil},
        is_a_placeholder,
        number::{self, Amount, MOST_DIGITS},
        shown, truth,
    },
    options::{ColumnType, DateOrder, DecimalMark, ReadOptions},
};
use abacist_types::{ErrorKind::Usage, Result, shorten};
use std::fmt;

/// With more decimals than this, a number was measured or computed, and is not an amount.
const MOST_DECIMALS: u32 = 6;
/// After this many cells of another kind, a type is given up.
const MOST_MISFITS: u64 = 20;

/// How to read each cell of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    /// No cell has a value.
    Empty,
    Text,
    Boolean,
    /// With no scale, the numbers are floats.
    Numbers {
        mark: DecimalMark,
        unit: &'static str,
        scale: Option<u32>,
        is_forced: bool,
    },
    Dates {
        order: DateOrder,
        has_time: bool,
        has_offset: bool,
    },
}

impl Reading {
    pub fn column_type(self) -> ColumnType {
        match self {
            Self::Empty | Self::Text => ColumnType::Text,
            Self::Boolean => ColumnType::Boolean,
            Self::Numbers { scale: Some(0), .. } => ColumnType::Integer,
            Self::Numbers { scale: Some(_), .. } => ColumnType::Decimal,
            Self::Numbers { scale: None, .. } => ColumnType::Number,
            Self::Dates { has_time: false, .. } => ColumnType::Date,
            Self::Dates { has_time: true, .. } => ColumnType::Datetime,
        }
    }
}

#[derive(Clone)]
struct Cell {
    row: u64,
    text: String,
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in row {}", shorten(&self.text, 60), self.row)
    }
}

/// How well the cells so far fit one way of reading them.
#[derive(Default)]
struct Fit {
    fits: u64,
    misfits: u64,
    first_misfit: Option<Cell>,
}

impl Fit {
    fn note(&mut self, fits: bool, row: u64, text: &str) {
        *(if fits { &mut self.fits } else { &mut self.misfits }) += 1;
        if !fits {
            self.first_misfit.get_or_insert_with(|| Cell { row, text: text.into() });
        }
    }

    fn is_alive(&self) -> bool {
        self.misfits < MOST_MISFITS
    }
}

#[derive(Default)]
struct Numbers {
    fit: Fit,
    unit: &'static str,
    has_no_unit: bool,
    scale: u32,
    largest: f64,
    has_floats: bool,
    /// Of all its numbers, and of those since the last total: their sum, and how many they are.
    sums: [(f64, f64); 2],
}

#[derive(Default)]
struct Dates {
    fit: Fit,
    has_time: bool,
    has_offset: Option<bool>,
    has_short_year: bool,
}

pub(crate) struct Evidence {
    forced: Option<ColumnType>,
    booleans: Fit,
    numbers: Vec<(DecimalMark, Numbers)>,
    dates: Vec<(DateOrder, Dates)>,
    /// The first cells that read in two ways, with their readings.
    twofold_number: Option<(Cell, [String; 2])>,
    twofold_date: Option<(Cell, [String; 2])>,
    /// The first with more digits than a float holds.
    rounded: Option<Cell>,
    has_quotes: bool,
    has_placeholders: bool,
}

/// What the rest of a table says, for a column that could be read in two ways.
#[derive(Clone, Copy)]
pub(crate) struct Custom {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
}

impl Evidence {
    pub fn new(forced: Option<ColumnType>, options: &ReadOptions) -> Self {
        let marks =
            options.decimal.map_or(vec![DecimalMark::Point, DecimalMark::Comma], |mark| vec![mark]);
        let orders =
            options.date_order.map_or(vec![DateOrder::Dmy, DateOrder::Mdy], |order| vec![order]);
        Self {
            forced,
            booleans: Fit::default(),
            numbers: marks.into_iter().map(|mark| (mark, Numbers::default())).collect(),
            dates: orders.into_iter().map(|order| (order, Dates::default())).collect(),
            twofold_number: None,
            twofold_date: None,
            rounded: None,
            has_quotes: false,
            has_placeholders: false,
        }
    }

    pub fn add(&mut self, row: u64, cell: &str) {
        let text = shown(cell);
        if text.is_empty() || self.forced == Some(ColumnType::Text) {
            return;
        } else if is_a_placeholder(text) {
            self.has_placeholders = true;
            return;
        }
        self.has_quotes |= cell.starts_with(crate::cell::QUOTED);
        self.booleans.note(truth(text).is_some(), row, text);
        let (mut amounts, mut moments) = ([None; 2], [None; 2]);
        for ((mark, numbers), amount) in
            self.numbers.iter_mut().zip(&mut amounts).filter(|((_, own), _)| own.fit.is_alive())
        {
            *amount = number::parse_as_told(cell, *mark, self.forced.is_some())
                .filter(|&number| numbers.add(number))
                .map(|number| number.amount);
            numbers.fit.note(amount.is_some(), row, text);
        }
        for ((order, dates), moment) in
            self.dates.iter_mut().zip(&mut moments).filter(|((_, own), _)| own.fit.is_alive())
        {
            *moment = date::parse(text, *order)
                .filter(|&moment| dates.add(moment))
                .map(|moment| moment.micros);
            dates.fit.note(moment.is_some(), row, text);
        }
        let cell = || Cell { row, text: text.into() };
        if amounts.iter().any(|amount| matches!(amount, Some(Amount::Float(_))))
            && text
                .split(['e', 'E'])
                .next()
                .unwrap_or(text)
                .bytes()
                .filter(u8::is_ascii_digit)
                .skip_while(|&digit| digit == b'0')
                .count()
                > 17
        {
            self.rounded.get_or_insert_with(cell);
        }
        if let [Some(one), Some(other)] = amounts
            && one != other
        {
            self.twofold_number.get_or_insert_with(|| {
                (cell(), [one, other].map(|amount| amount.to_f64().to_string()))
            });
        }
        if let [Some(one), Some(other)] = moments
            && one != other
        {
            self.twofold_date.get_or_insert_with(|| {
                (cell(), [one, other].map(|at| to_civil(at).strftime("%-d %B").to_string()))
            });
        }
    }

    /// Whether `cell` is the sum of the cells above it, or their mean, give or take rounding. `None` if
    /// it is no number, or 0.
    pub fn is_totalled_by(&self, cell: &str, is_a_mean: bool, least_rows: f64) -> Option<bool> {
        let verdicts = self.numbers.iter().filter_map(|(mark, numbers)| {
            let stated = number::parse(cell, *mark)?.amount.to_f64();
            let is_near = |own: f64| (own - stated).abs() <= 0.002 * stated.abs();
            let adds_up = |&(sum, count): &(f64, f64)| {
                count >= least_rows && is_near(if is_a_mean { sum / count } else { sum })
            };
            (stated != 0.0).then(|| numbers.sums.iter().any(adds_up))
        });
        verdicts.max()
    }

    pub fn has_labels(&self) -> bool {
        self.numbers.iter().all(|(_, own)| own.fit.misfits > 0)
    }

    /// Whether two spellings fit, and no cell has yet read differently in them.
    pub fn is_unsettled(&self) -> bool {
        let numbers =
            self.numbers.iter().filter(|(_, own)| own.fit.misfits == 0 && own.fit.fits > 0).count();
        let dates =
            self.dates.iter().filter(|(_, own)| own.fit.misfits == 0 && own.fit.fits > 0).count();
        numbers == 2 && self.twofold_number.is_none() || dates == 2 && self.twofold_date.is_none()
    }

    pub fn start_a_section(&mut self) {
        self.numbers.iter_mut().for_each(|(_, numbers)| numbers.sums[1] = (0.0, 0.0));
    }

    /// The mark and the order that this column allows, where it allows only one.
    pub fn custom(&self) -> Custom {
        fn only<T: Copy>(mut fitting: impl Iterator<Item = T>) -> Option<T> {
            fitting.next().filter(|_| fitting.next().is_none())
        }
        let fits = |fit: &Fit| fit.misfits == 0 && fit.fits > 0;
        Custom {
            mark: only(
                self.numbers.iter().filter(|(_, own)| fits(&own.fit)).map(|&(mark, _)| mark),
            ),
            order: only(
                self.dates.iter().filter(|(_, own)| fits(&own.fit)).map(|&(order, _)| order),
            ),
        }
    }

    fn has_no_value(&self) -> bool {
        self.booleans.fits + self.booleans.misfits == 0 && self.forced.is_none()
    }

    /// Adds a note for whatever changes a cell's meaning, or keeps the column from a type.
    /// `is_whole` is whether all its cells have been seen.
    pub fn decide(
        &self,
        name: &str,
        is_whole: bool,
        custom: Custom,
        notes: &mut Vec<String>,
    ) -> Result<Reading> {
        use ColumnType::{Boolean, Date, Datetime, Decimal, Integer, Number, Text};
        let mut note = |note: String| notes.push(format!("column {name:?}: {note}"));
        let may_be =
            |kinds: &[ColumnType]| self.forced.is_none_or(|forced| kinds.contains(&forced));
        let (numbers, dates) = (may_be(&[Integer, Decimal, Number]), may_be(&[Date, Datetime]));
        if self.forced == Some(Text) || self.has_no_value() && self.has_placeholders && is_whole {
            return Ok(Reading::Text);
        } else if self.has_no_value() {
            return Ok(Reading::Empty);
        } else if may_be(&[Boolean]) && self.booleans.misfits == 0 {
            return Ok(Reading::Boolean);
        } else if numbers && let Some(reading) = self.as_numbers(name, custom.mark, &mut note)? {
            return Ok(reading);
        } else if dates && let Some(reading) = self.as_dates(name, custom.order, &mut note)? {
            return Ok(reading);
        }
        let fits = (self.numbers.iter().filter(|_| numbers).map(|(_, own)| (&own.fit, "number")))
            .chain(self.dates.iter().filter(|_| dates).map(|(_, own)| (&own.fit, "date")))
            .chain(may_be(&[Boolean]).then_some((&self.booleans, "boolean")));
        if let Some((Fit { fits, misfits, first_misfit: Some(cell) }, kind)) =
            fits.rev().max_by_key(|(fit, _)| fit.fits)
        {
            if let Some(forced) = self.forced {
                return Err(Usage
                    .error(format!("column {name:?}: {cell} is no {forced}"))
                    .or_hint("mend the cell, or leave out --column-type"));
            } else if cell.text.starts_with('0')
                && cell.text.len() > 1
                && cell.text.bytes().all(|byte| byte.is_ascii_digit())
            {
                note(format!(
                    "it stays text, since {cell} starts with a zero (--column-type changes that)"
                ));
            } else if self.has_quotes
                && *fits == 0
                && number::parse(&cell.text, DecimalMark::Point).is_some()
            {
                note(format!(
                    "it stays text, since {cell} is in quotes (--column-type changes that)"
                ));
            } else if fits >= misfits {
                note(format!("it stays text, since {cell} is no {kind} like the others"));
            }
        }
        Ok(Reading::Text)
    }

    fn as_numbers(
        &self,
        name: &str,
        custom: Option<DecimalMark>,
        note: &mut impl FnMut(String),
    ) -> Result<Option<Reading>> {
        let fitting: Vec<_> = self.numbers.iter().filter(|(_, own)| own.fit.misfits == 0).collect();
        let &(mark, ref numbers) = match (&fitting[..], &self.twofold_number) {
            ([], _) => return Ok(None),
            ([_, _], Some((cell, readings))) => {
                let Some(chosen) = fitting.iter().position(|(mark, _)| Some(*mark) == custom)
                else {
                    let [one, other] = readings;
                    return Err(Usage
                        .error(format!("column {name:?}: {cell} could be {one} or {other}, and no other cell settles it"))
                        .or_hint("pass --decimal point or --decimal comma"));
                };
                // Only a point that is read as a point needs no note.
                if chosen == 1 || cell.text.contains(',') {
                    note(format!(
                        "{cell} is read as {} (--decimal changes that)",
                        readings[chosen]
                    ));
                }
                fitting[chosen]
            }
            ([first, ..], _) => first,
        };
        let is_exact = !numbers.has_floats
            && numbers.largest * 10f64.powi(numbers.scale as i32) < 10f64.powi(MOST_DIGITS as i32);
        let scale = match self.forced {
            Some(ColumnType::Number) => None,
            Some(forced) if !is_exact || forced == ColumnType::Integer && numbers.scale > 0 => {
                return Err(Usage
                    .error(format!("column {name:?}: as {forced}, its numbers would lose digits"))
                    .or_hint("make it a number"));
            }
            Some(ColumnType::Decimal) => Some(numbers.scale.max(1)),
            _ => Some(numbers.scale).filter(|&scale| is_exact && scale <= MOST_DECIMALS),
        };
        self.rounded.iter().for_each(|cell| note(format!("numbers such as {cell} are rounded to 17 digits (--column-type can keep them as text)")));
        match numbers.unit {
            "" => {}
            "%" => note("percentages are read as fractions, so 12% is 0.12".into()),
            unit => note(format!("the sign {unit} is taken off")),
        }
        if mark == DecimalMark::Comma && scale != Some(0) {
            note("a comma is read as the decimal mark".into());
        }
        Ok(Some(Reading::Numbers {
            mark,
            unit: numbers.unit,
            scale,
            is_forced: self.forced.is_some(),
        }))
    }

    fn as_dates(
        &self,
        name: &str,
        custom: Option<DateOrder>,
        note: &mut impl FnMut(String),
    ) -> Result<Option<Reading>> {
        let fitting: Vec<_> = self.dates.iter().filter(|(_, own)| own.fit.misfits == 0).collect();
        let &(order, ref dates) = match (&fitting[..], &self.twofold_date) {
            ([], _) => return Ok(None),
            ([_, _], Some((cell, readings))) => {
                // Nowhere is the month written first with points.
                let has_points = cell.text.split(' ').next().is_some_and(|day| day.contains('.'));
                let custom = custom.or(has_points.then_some(DateOrder::Dmy));
                let Some(chosen) = fitting.iter().position(|(order, _)| Some(*order) == custom)
                else {
                    let [one, other] = readings;
                    return Err(Usage
                        .error(format!("column {name:?}: {cell} could be {one} or {other}, and no other row settles it"))
                        .or_hint("pass --date-order dmy or --date-order mdy"));
                };
                note(format!("{cell} is read as {} (--date-order changes that)", readings[chosen]));
                fitting[chosen]
            }
            ([first, ..], _) => first,
        };
        if dates.has_time && self.forced == Some(ColumnType::Date) {
            return Err(Usage
                .error(format!("column {name:?}: as date, it would lose its times"))
                .or_hint("make it a datetime"));
        }
        let has_offset = dates.has_offset == Some(true);
        if has_offset {
            note("times are converted to UTC".into());
        }
        if dates.has_short_year {
            note("years of two digits are read as 1969 to 2068".into());
        }
        let has_time = dates.has_time || has_offset || self.forced == Some(ColumnType::Datetime);
        Ok(Some(Reading::Dates { order, has_time, has_offset }))
    }
}

impl Numbers {
    /// Returns whether its unit is that of the others. A bare 5 among percentages could be 500%.
    fn add(&mut self, number::Number { amount, unit }: number::Number) -> bool {
        let size = amount.to_f64();
        self.has_no_unit |= unit.is_empty() && size != 0.0;
        if self.unit.is_empty() {
            self.unit = unit;
        }
        match amount {
            Amount::Exact { scale, .. } => self.scale = self.scale.max(scale),
            Amount::Float(_) => self.has_floats = true,
        }
        self.largest = self.largest.max(size.abs());
        self.sums = self.sums.map(|(sum, count)| (sum + size, count + 1.0));
        (unit.is_empty() || unit == self.unit) && !(self.unit == "%" && self.has_no_unit)
    }
}

impl Dates {
    /// Returns whether it has an offset just as the others do.
    fn add(&mut self, moment: date::Moment) -> bool {
        self.has_time |= moment.micros % MICROS_A_DAY != 0;
        self.has_short_year |= moment.has_short_year;
        *self.has_offset.get_or_insert(moment.has_offset) == moment.has_offset
    }
}
