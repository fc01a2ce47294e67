//! Writes typed cells as clean CSV and as Parquet, and profiles them on the way.

use crate::{
    cell::date::{MICROS_A_DAY, to_civil},
    column::Reading,
    options::ColumnType,
    table::{Column, Table, Tally},
};
use parquet::{
    basic::{LogicalType, Repetition, TimeUnit, Type as Physical},
    column::writer::ColumnWriter,
    data_type::ByteArray,
    errors::Result,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::types::{ColumnPath, Type},
};
use std::{fs::File, io::Write, path::Path, sync::Arc};

/// One column of a batch. Its values are in whichever list suits its type.
#[derive(Clone, Default)]
pub(crate) struct Cells {
    /// For each row, 1 if it has a value.
    pub levels: Vec<i16>,
    /// Integers, a decimal's units, truths, and times in microseconds.
    pub wholes: Vec<i64>,
    pub floats: Vec<f64>,
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    /// Returns whether there was any.
    pub fn put_text(&mut self, text: &str) -> bool {
        self.text.push_str(text);
        self.ends.extend((!text.is_empty()).then_some(self.text.len()));
        !text.is_empty()
    }

    fn span(&self, index: usize) -> std::ops::Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]
    }
}

struct Profile {
    column: Column,
    reading: Reading,
    tally: Tally,
    /// The least and the greatest so far.
    extremes: Cells,
}

pub(crate) struct Sink {
    csv: File,
    parquet: SerializedFileWriter<File>,
    profiles: Vec<Profile>,
    rows: u64,
    lines: Vec<u8>,
}

impl Sink {
    pub fn create(stem: &Path, columns: &[(&str, Reading)]) -> Result<Self> {
        let fields = columns
            .iter()
            .map(|&(name, reading)| field(name, reading).map(Arc::new))
            .collect::<Result<_>>()?;
        let schema = Type::group_type_builder("table").with_fields(fields).build()?;
        // It is written once for a few readings, so only what repeats is worth encoding.
        let mut settings = WriterProperties::builder()
            .set_statistics_enabled(EnabledStatistics::None)
            .set_dictionary_enabled(false);
        for &(name, _) in columns.iter().filter(|(_, reading)| *reading == Reading::Text) {
            settings = settings.set_column_dictionary_enabled(ColumnPath::from(name), true);
        }
        let parquet = File::create(stem.with_extension("parquet"))?;
        let parquet = SerializedFileWriter::new(
            parquet,
            Arc::new(schema),
            Arc::new(settings.set_dictionary_page_size_limit(64 << 10).build()),
        )?;
        let (mut csv, mut header) = (File::create(stem.with_extension("csv"))?, Vec::new());
        for (name, _) in columns {
            quote(name, &mut header);
            header.push(b',');
        }
        end_line(&mut header);
        csv.write_all(&header)?;
        let profile = |&(name, reading): &(&str, Reading)| {
            let unit = if let Reading::Numbers { unit, .. } = reading { unit } else { "" };
            let unit = (!unit.is_empty()).then(|| unit.into());
            let column = Column {
                name: name.into(),
                kind: reading.column_type().to_string(),
                unit,
                ..Column::default()
            };
            Profile { column, reading, tally: Tally::default(), extremes: Cells::default() }
        };
        Ok(Self {
            csv,
            parquet,
            profiles: columns.iter().map(profile).collect(),
            rows: 0,
            lines: Vec::new(),
        })
    }

    pub fn add(&mut self, batch: Vec<Cells>) -> Result<()> {
        let rows = batch.first().map_or(0, |cells| cells.levels.len());
        self.rows += rows as u64;
        let mut next = vec![0; batch.len()];
        self.lines.clear();
        for row in 0..rows {
            for ((cells, profile), next) in batch.iter().zip(&self.profiles).zip(&mut next) {
                if cells.levels[row] == 1 {
                    spell(cells, *next, profile.reading, &mut self.lines);
                    *next += 1;
                } else if batch.len() == 1 {
                    // A reader would pass over an empty line.
                    self.lines.extend(b"\"\"");
                }
                self.lines.push(b',');
            }
            end_line(&mut self.lines);
        }
        self.csv.write_all(&self.lines)?;
        let mut group = self.parquet.next_row_group()?;
        for (cells, profile) in batch.into_iter().zip(&mut self.profiles) {
            profile.add(&cells);
            let Some(mut column) = group.next_column()? else { break };
            encode(cells, column.untyped())?;
            column.close()?;
        }
        group.close().map(drop)
    }

    pub fn finish(self) -> Result<Table> {
        self.parquet.close()?;
        let describe = |Profile { mut column, reading, tally, extremes }| {
            tally.describe(&mut column);
            let has_a_range =
                extremes.wholes.len() + extremes.floats.len() == 2 && reading != Reading::Boolean;
            column.range = has_a_range.then(|| {
                [0, 1].map(|index| {
                    let mut text = Vec::new();
                    spell(&extremes, index, reading, &mut text);
                    String::from_utf8_lossy(&text).into()
                })
            });
            column
        };
        Ok(Table {
            rows: Some(self.rows),
            columns: self.profiles.into_iter().map(describe).collect(),
            ..Table::default()
        })
    }
}

impl Profile {
    fn add(&mut self, cells: &Cells) {
        fn widen<T: Copy + PartialOrd>(extremes: &mut Vec<T>, values: &[T]) {
            let Some(&first) = values.first() else { return };
            extremes.resize(2, first);
            for &value in values {
                extremes[0] = if value < extremes[0] { value } else { extremes[0] };
                extremes[1] = if value > extremes[1] { value } else { extremes[1] };
            }
        }
        self.column.nulls += cells.levels.iter().filter(|&&level| level == 0).count() as u64;
        widen(&mut self.extremes.wholes, &cells.wholes);
        widen(&mut self.extremes.floats, &cells.floats);
        (0..cells.ends.len()).for_each(|index| self.tally.add(&cells.text[cells.span(index)]));
    }
}

fn field(name: &str, reading: Reading) -> Result<Type> {
    let (physical, logical) = match reading.column_type() {
        ColumnType::Integer | ColumnType::Decimal => (Physical::INT64, None),
        ColumnType::Number => (Physical::DOUBLE, None),
        ColumnType::Boolean => (Physical::BOOLEAN, None),
        ColumnType::Date => (Physical::INT32, Some(LogicalType::Date)),
        ColumnType::Datetime => {
            (Physical::INT64, Some(LogicalType::timestamp(false, TimeUnit::MICROS)))
        }
        ColumnType::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let field = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    match reading {
        Reading::Numbers { scale: Some(scale @ 1..), .. } => field
            .with_logical_type(Some(LogicalType::decimal(scale as i32, 18)))
            .with_precision(18)
            .with_scale(scale as i32),
        _ => field.with_logical_type(logical),
    }
    .build()
}

fn encode(mut cells: Cells, column: &mut ColumnWriter) -> Result<usize> {
    let text = ByteArray::from(std::mem::take(&mut cells.text).into_bytes());
    let (levels, wholes) = (Some(&*cells.levels), cells.wholes.iter());
    match column {
        ColumnWriter::Int64ColumnWriter(column) => column.write_batch(&cells.wholes, levels, None),
        ColumnWriter::DoubleColumnWriter(column) => column.write_batch(&cells.floats, levels, None),
        ColumnWriter::BoolColumnWriter(column) => {
            column.write_batch(&wholes.map(|&truth| truth == 1).collect::<Vec<_>>(), levels, None)
        }
        ColumnWriter::Int32ColumnWriter(column) => column.write_batch(
            &wholes.map(|micros| (micros / MICROS_A_DAY) as i32).collect::<Vec<_>>(),
            levels,
            None,
        ),
        ColumnWriter::ByteArrayColumnWriter(column) => {
            let spans = (0..cells.ends.len()).map(|index| cells.span(index));
            column.write_batch(
                &spans.map(|span| text.slice(span.start, span.len())).collect::<Vec<_>>(),
                levels,
                None,
            )
        }
        _ => unreachable!("`field` makes no other"),
    }
}

fn spell(cells: &Cells, index: usize, reading: Reading, line: &mut Vec<u8>) {
    match reading {
        Reading::Empty | Reading::Text => quote(&cells.text[cells.span(index)], line),
        Reading::Boolean => {
            line.extend(if cells.wholes[index] == 1 { &b"true"[..] } else { b"false" })
        }
        Reading::Numbers { scale: Some(scale), .. } => {
            let (units, scale, mut digits) =
                (cells.wholes[index], scale as usize, itoa::Buffer::new());
            let digits = digits.format(units.unsigned_abs()).as_bytes();
            line.extend((units < 0).then_some(b'-'));
            line.extend(std::iter::repeat_n(b'0', (scale + 1).saturating_sub(digits.len())));
            line.extend(digits);
            if scale > 0 {
                line.insert(line.len() - scale, b'.');
            }
        }
        // To write to a vector cannot fail.
        Reading::Numbers { scale: None, .. } => {
            drop(serde_json::to_writer(line, &cells.floats[index]))
        }
        Reading::Dates { has_time: true, .. } => {
            drop(write!(line, "{}", to_civil(cells.wholes[index])))
        }
        Reading::Dates { has_time: false, .. } => {
            drop(write!(line, "{}", to_civil(cells.wholes[index]).date()))
        }
    }
}

fn quote(text: &str, line: &mut Vec<u8>) {
    if text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        line.extend(format!("\"{}\"", text.replace('"', "\"\"")).bytes());
    } else {
        line.extend(text.as_bytes());
    }
}

fn end_line(line: &mut Vec<u8>) {
    line.pop();
    line.push(b'\n');
}
