//! Reads an eval set from CSV. Cells stay text, since a column of targets can mix types.

use super::{EvalCase, Row};
use abacist_data::{DecimalMark, number_readings};
use abacist_types::from_printed;
use csv::{ReaderBuilder, StringRecord, Trim};
use std::path::PathBuf;

/// How many rows are searched for the header, since a title may come before it.
const ROWS_BEFORE_THE_HEADER: usize = 10;

fn column_index(header: &StringRecord, name: &str) -> Option<usize> {
    header.iter().position(|own| own.trim_start_matches('\u{feff}').eq_ignore_ascii_case(name))
}

pub(super) fn items(text: &str) -> Result<Vec<EvalCase>, String> {
    let is_a_header = |row: &StringRecord| {
        let has = |name| column_index(row, name).is_some();
        (has("input") || has("turns")) && (has("target") || has("gold"))
    };
    let open = |separator: u8| {
        let mut rows = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .delimiter(separator)
            .from_reader(text.as_bytes())
            .into_records()
            .flatten();
        let header = rows.by_ref().take(ROWS_BEFORE_THE_HEADER).find(is_a_header)?;
        Some((separator, header, rows))
    };
    let (separator, header, rows) = b",;\t|"
        .iter()
        .copied()
        .find_map(open)
        .ok_or(": it is not JSON Lines, and no row has the columns input and target")?;
    let rows: Vec<_> = rows.filter(|row| !row.as_slice().is_empty() && !is_a_header(row)).collect();
    let targets = rows.iter().filter_map(|row| row.get(column_index(&header, "target")?));
    let default_mark = if separator == b',' { Some(DecimalMark::Point) } else { None };
    let mark = decimal_mark_of(targets).or(default_mark);
    let item = |row: &StringRecord| {
        // The reader's position is from before any empty lines.
        let (byte, line) =
            row.position().map_or((0, 0), |at| (at.byte() as usize, at.line() as usize));
        let line = line + text[byte..].bytes().take_while(|byte| *byte == b'\n').count();
        read(row, &header, mark, line).map_err(|problem| format!(", line {line}: {problem}"))
    };
    rows.iter().map(item).collect()
}

fn read(
    row: &StringRecord,
    header: &StringRecord,
    mark: Option<DecimalMark>,
    line: usize,
) -> Result<EvalCase, String> {
    if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
        return Err(
            "it has more cells than the header; put quotes around a cell that holds the separator"
                .into(),
        );
    }
    let cell = |name| column_index(header, name).and_then(|at| row.get(at)).unwrap_or_default();
    let filled = |name| Some(cell(name).to_owned()).filter(|text| !text.is_empty());
    // A list is JSON, or has `|` between its items.
    let list = |name| -> Vec<String> {
        let items = cell(name).split('|').map(str::trim).filter(|item| !item.is_empty());
        serde_json::from_str(cell(name)).unwrap_or_else(|_| items.map(String::from).collect())
    };
    let (turns, gold) = (list("turns"), Vec::from_iter(filled("gold")));
    let has_target = gold.is_empty() || filled("target").is_some();
    let row = Row {
        input: if turns.is_empty() { Some(cell("input").into()) } else { filled("input") },
        turns,
        context: filled("context"),
        files: list("files").into_iter().map(PathBuf::from).collect(),
        db: filled("db"),
        target: if has_target { Some(plain_target(cell("target"), mark)?) } else { None },
        scale: filled("scale"),
        gold,
        ordered: filled("ordered")
            .map(|text| text.to_lowercase().parse().map_err(|_| "`ordered` is not true or false"))
            .transpose()?,
    };
    row.into_case(line)
}

/// The decimal mark that the targets show, if they show just one.
fn decimal_mark_of<'a>(targets: impl Iterator<Item = &'a str>) -> Option<DecimalMark> {
    let mut shown = targets.filter_map(|target| match number_readings(target) {
        [Some(_), None] => Some(DecimalMark::Point),
        [None, Some(_)] => Some(DecimalMark::Comma),
        _ => None,
    });
    let first = shown.next()?;
    if shown.all(|other| other == first) { Some(first) } else { None }
}

/// Rewrites a numeric target with a decimal point and no grouping. Fails if it is ambiguous.
fn plain_target(target: &str, mark: Option<DecimalMark>) -> Result<String, String> {
    let is_plain = from_printed(target).is_some_and(|value| value.as_f64().is_some());
    Ok(match (number_readings(target), mark) {
        // `(2)` is a multiple-choice label here, and not an accountant's negative number.
        _ if target.starts_with('(') => target.into(),
        ([_, Some(number)], Some(DecimalMark::Comma)) => number,
        // Leave a plain number as it is, so that it keeps every digit.
        _ if is_plain && !target.contains(',') => target.into(),
        ([Some(one), Some(other)], None) if one != other => {
            return Err(format!("the target {target} could be {one} or {other}; write it so"));
        }
        ([Some(number), _] | [_, Some(number)], _) => number,
        ([None, None], _) => target.into(),
    })
}
