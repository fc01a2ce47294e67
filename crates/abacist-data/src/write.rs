//! Converts a grid's cells by a plan, while another thread writes them out.

use crate::{
    cell::{
        EXACT, QUOTED,
        date::{self, MICROS_A_DAY},
        is_a_placeholder, number, shown, truth,
    },
    column::Reading,
    grid::{Grid, Layout, Row},
    header::Header,
    options::{ColumnType, DateOrder},
    rows::{Kind, kind_of},
    sink::{Cells, Sink},
    survey::Plan,
    table::Table,
};
use abacist_types::{Context, ErrorKind::Storage, Result};
use std::{path::Path, sync::mpsc, thread};

/// DuckDB's own size for a group of rows.
const BATCH_ROWS: u64 = 122_880;
const BATCH_BYTES: usize = 16 << 20;

/// Writes `NAME.csv` and `NAME.parquet`, where `stem` is the path of `NAME`. Returns `None` if a row
/// that the survey did not see goes against its plan.
pub(crate) fn write(
    grid: &Grid,
    header: &Header,
    plan: &Plan,
    stem: &Path,
) -> Result<Option<Table>> {
    // A margin has neither a name nor a value.
    let is_kept =
        |&column: &usize| header.is_named[column] || plan.readings[column] != Reading::Empty;
    let kept: Vec<_> = (0..header.names.len()).filter(is_kept).collect();
    let columns: Vec<_> =
        kept.iter().map(|&column| (&*header.names[column], plan.readings[column])).collect();
    let mut sink = Sink::create(stem, &columns).context(Storage, "cannot write to the cache")?;
    let (batches, arrivals) = mpsc::sync_channel::<Vec<Cells>>(1);
    let (notes, written) = thread::scope(|scope| {
        let writing = scope.spawn(|| {
            arrivals.into_iter().try_for_each(|mut batch| {
                sink.add(kept.iter().map(|&column| std::mem::take(&mut batch[column])).collect())
            })
        });
        let notes = convert(grid, header, plan, batches);
        (notes, writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let table =
        written.and_then(|()| sink.finish()).context(Storage, "cannot write to the cache")?;
    Ok(notes?.map(|notes| Table {
        sheet: grid.sheet.clone(),
        notes: [&*grid.notes, &header.notes, &plan.notes, &notes].concat(),
        ..table
    }))
}

/// Returns its notes.
fn convert(
    grid: &Grid,
    header: &Header,
    plan: &Plan,
    batches: mpsc::SyncSender<Vec<Cells>>,
) -> Result<Option<Vec<String>>> {
    let width = plan.readings.len();
    let new_batch = || vec![Cells::default(); width];
    let (mut rows, mut row, mut batch, mut size) =
        (grid.rows()?, Row::default(), new_batch(), (0, 0));
    let (mut empty_rows, mut empty_run, mut placeholders) = (0, 0, vec![(0, String::new()); width]);
    while rows.next(&mut row)? {
        if row.number <= header.last_row
            || !plan.set_aside.is_empty() && plan.set_aside.contains(&row.number)
        {
            continue;
        }
        let kind = kind_of(&row, header, grid.layout);
        empty_run += row.gap + u64::from(kind == Kind::Empty);
        if kind == Kind::Empty {
            continue;
        } else if plan.last_seen.is_some_and(|last| row.number > last)
            && (kind != Kind::Data
                || row.cells.len() != width
                || plan
                    .unsettled
                    .iter()
                    .any(|&column| may_read_two_ways(row.text(column), plan.readings[column])))
        {
            return Ok(None);
        }
        empty_rows += std::mem::take(&mut empty_run);
        for (column, (cells, &reading)) in batch.iter_mut().zip(&plan.readings).enumerate() {
            let cell = row.cells.get(column).unwrap_or("");
            let is_present = put(cells, cell, reading, grid.layout);
            cells.levels.push(is_present.into());
            if !is_present
                && let text = shown(cell)
                && !text.is_empty()
            {
                if !is_a_placeholder(text) || reading == Reading::Empty {
                    return Ok(None);
                }
                let (count, first) = &mut placeholders[column];
                *count += 1;
                if first.is_empty() {
                    *first = format!("{text:?} in row {}", row.number);
                }
            }
        }
        size = (size.0 + 1, size.1 + row.cells.as_slice().len() + 8 * width);
        if size.0 == BATCH_ROWS || size.1 > BATCH_BYTES {
            size = (0, 0);
            if batches.send(std::mem::replace(&mut batch, new_batch())).is_err() {
                // The writer has its own error.
                return Ok(None);
            }
        }
    }
    if size.0 > 0 {
        let _ = batches.send(batch);
    }
    let nulled = placeholders.iter().zip(&header.names).filter(|((count, _), _)| *count > 0);
    let notes = nulled.map(|((count, first), name)| {
        format!("column {name:?}: cells such as {first} are read as null: {count}")
    });
    Ok(Some(
        (empty_rows > 0)
            .then(|| format!("empty rows are skipped: {empty_rows}"))
            .into_iter()
            .chain(notes)
            .collect(),
    ))
}

/// Returns whether the cell has a value of the column's kind.
fn put(cells: &mut Cells, cell: &str, reading: Reading, layout: Layout) -> bool {
    let text = shown(cell);
    let whole = match reading {
        Reading::Empty => None,
        Reading::Text => {
            // What a program wrote has its spaces on purpose.
            let text = if layout == Layout::Records {
                cell.strip_prefix([EXACT, QUOTED]).unwrap_or(cell)
            } else {
                text
            };
            return cells.put_text(text);
        }
        Reading::Boolean => truth(text).map(i64::from),
        Reading::Numbers { mark, unit, scale, is_forced } => {
            let has_its_unit = |own: &number::Number| {
                // To compare two empty texts calls `memcmp` on no memory, which is very slow with AVX-512.
                if own.unit.is_empty() {
                    unit != "%" || own.amount.to_f64() == 0.0
                } else {
                    own.unit == unit
                }
            };
            let number = number::parse_as_told(cell, mark, is_forced);
            match (number.filter(has_its_unit), scale) {
                (Some(number), None) => {
                    cells.floats.push(number.amount.to_f64());
                    return true;
                }
                (number, _) => {
                    number.zip(scale).and_then(|(number, scale)| number.amount.at_scale(scale))
                }
            }
        }
        Reading::Dates { order, has_offset, .. } => {
            let micros = date::parse(text, order)
                .filter(|moment| moment.has_offset == has_offset)
                .map(|moment| moment.micros);
            micros.filter(|micros| {
                reading.column_type() == ColumnType::Datetime || micros % MICROS_A_DAY == 0
            })
        }
    };
    cells.wholes.extend(whole);
    whole.is_some()
}

fn may_read_two_ways(text: &str, reading: Reading) -> bool {
    match reading {
        Reading::Numbers { .. } => text.bytes().any(|byte| byte == b',' || byte == b'.'),
        // With the year first, it cannot.
        _ if text.as_bytes().get(..4).is_none_or(|start| start.iter().all(u8::is_ascii_digit)) => {
            false
        }
        _ => date::parse(text, DateOrder::Dmy) != date::parse(text, DateOrder::Mdy),
    }
}
