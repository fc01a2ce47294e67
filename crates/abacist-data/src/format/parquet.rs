//! Parquet. Its floats and its text keep their types, and the rest are typed by their cells.

use crate::{
    DEEPEST, LARGEST_FILE,
    cell::{
        EXACT, QUOTED,
        date::{MICROS_A_DAY, to_civil},
    },
    grid::{Grid, Layout},
    options::ColumnType,
    work::Work,
};
use abacist_types::{Context, ErrorKind::Usage, Result, size_text};
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical},
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::Type,
};
use serde_json::Value as Json;
use std::{
    collections::HashSet,
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

const DAMAGED: &str = "it is Parquet, and cannot be read";

pub(super) fn read(path: &Path, work: Work) -> Result<Grid> {
    let reader = SerializedFileReader::new(File::open(path).context(Usage, "cannot read it")?)
        .context(Usage, DAMAGED)?;
    let about = reader.metadata().file_metadata();
    let (fields, leaves) = (about.schema().get_fields(), about.schema_descr().columns());
    let too_large =
        || Usage.error(format!("it expands too far: the limit is {}", size_text(LARGEST_FILE)));
    if (about.num_rows() as u64).saturating_mul(2 * fields.len() as u64) > LARGEST_FILE {
        return Err(too_large());
    } else if leaves.iter().any(|leaf| leaf.path().parts().len() > DEEPEST) {
        return Err(Usage.error(format!("it is nested too deeply: the limit is {DEEPEST} levels")));
    } else if let Some(leaf) =
        leaves.iter().find(|leaf| leaf.converted_type() == ConvertedType::INTERVAL)
    {
        return Err(Usage
            .error(format!("its column {:?} holds intervals, which cannot be read", leaf.name())));
    }
    // The library finds a column by its name, and would give both the second's values.
    let mut paths = HashSet::new();
    if let Some(leaf) = leaves.iter().find(|leaf| !paths.insert(leaf.path())) {
        let problem = format!("two of its columns are named {:?}", leaf.path().string());
        return Err(Usage.error(problem).or_hint("rename one, and write the file again"));
    }
    let fill = |add: &mut dyn FnMut(&[String]) -> Result<()>| {
        add(&fields.iter().map(|field| field.name().into()).collect::<Vec<_>>())?;
        let mut bytes = 0;
        for row in reader.get_row_iter(None).context(Usage, DAMAGED)? {
            let row = row.context(Usage, DAMAGED)?;
            let cells: Vec<_> = row
                .get_column_iter()
                .zip(fields)
                .map(|((_, cell), field)| spell(cell, logical_type(field)))
                .collect();
            bytes += cells.iter().map(|cell| cell.len() as u64).sum::<u64>();
            if bytes > LARGEST_FILE {
                return Err(too_large());
            }
            add(&cells)?;
        }
        Ok(())
    };
    // The library panics on some damage.
    let grid = catch_unwind(AssertUnwindSafe(|| Grid::write(work, Layout::Records, fill)))
        .map_err(|_| Usage.error(DAMAGED))??;
    let is_nested = fields.iter().any(|field| field.is_group());
    let notes = is_nested
        .then(|| "a list or a struct in a cell becomes its JSON text".into())
        .into_iter()
        .collect();
    Ok(Grid { declared: fields.iter().map(|field| declared(field)).collect(), notes, ..grid })
}

fn logical_type(field: &Type) -> Option<&LogicalType> {
    field.get_basic_info().logical_type_ref()
}

/// The other types show in their cells' text.
fn declared(field: &Type) -> Option<ColumnType> {
    match field.is_primitive().then(|| field.get_physical_type()) {
        Some(Physical::FLOAT | Physical::DOUBLE) => Some(ColumnType::Number),
        Some(Physical::BYTE_ARRAY)
            if field.get_basic_info().converted_type() != ConvertedType::DECIMAL =>
        {
            Some(ColumnType::Text)
        }
        None => Some(ColumnType::Text),
        _ => None,
    }
}

fn spell(cell: &Field, logical: Option<&LogicalType>) -> String {
    let stamp = if let Some(LogicalType::Timestamp(stamp)) = logical { Some(stamp) } else { None };
    let moment = |micros| {
        format!(
            "{}{}",
            to_civil(micros),
            if stamp.is_some_and(|stamp| stamp.is_adjusted_to_u_t_c) { "Z" } else { "" }
        )
    };
    match cell {
        Field::Null => String::new(),
        Field::Str(text) => format!("{QUOTED}{text}"),
        Field::Bytes(bytes) => format!(
            "{QUOTED}{}",
            str::from_utf8(bytes.data()).map_or_else(|_| hex::encode(bytes.data()), String::from)
        ),
        Field::Date(days) => {
            to_civil(i64::from(*days).saturating_mul(MICROS_A_DAY)).date().to_string()
        }
        Field::TimestampMillis(millis) => moment(millis.saturating_mul(1000)),
        Field::TimestampMicros(micros) => moment(*micros),
        Field::Long(count) if let Some(stamp) = stamp => moment(match stamp.unit {
            TimeUnit::MILLIS => count.saturating_mul(1000),
            TimeUnit::MICROS => *count,
            TimeUnit::NANOS => count.div_euclid(1000),
        }),
        Field::Float(number) => format!("{EXACT}{number:e}"),
        Field::Double(number) => format!("{EXACT}{number:e}"),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => {
            to_json(cell).to_string()
        }
        // A decimal with no fraction prints with a point.
        _ => format!("{EXACT}{}", cell.to_string().trim_end_matches('.')),
    }
}

fn to_json(cell: &Field) -> Json {
    let plain = |cell| spell(cell, None).trim_start_matches([EXACT, QUOTED]).to_owned();
    match cell {
        Field::Null => Json::Null,
        Field::Group(row) => {
            row.get_column_iter().map(|(name, field)| (name.clone(), to_json(field))).collect()
        }
        Field::ListInternal(list) => list.elements().iter().map(to_json).collect(),
        Field::MapInternal(map) => {
            map.entries().iter().map(|(key, field)| (plain(key), to_json(field))).collect()
        }
        Field::Str(_) | Field::Bytes(_) => plain(cell).into(),
        _ => serde_json::from_str(&plain(cell)).unwrap_or_else(|_| plain(cell).into()),
    }
}
