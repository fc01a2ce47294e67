//! A set as CSV. Its cells stay text, since a column of targets has no one type.

use super::Item;
use csv::{ReaderBuilder, StringRecord, Trim};
use std::path::PathBuf;

/// A title may come before the header.
const ROWS_BEFORE_THE_HEADER: usize = 10;

fn place(header: &StringRecord, name: &str) -> Option<usize> {
    header.iter().position(|own| own.trim_start_matches('\u{feff}').eq_ignore_ascii_case(name))
}

pub(super) fn items(text: &str) -> Result<Vec<Item>, String> {
    let is_a_header = |row: &StringRecord| place(row, "input").and(place(row, "target")).is_some();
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
    let item = |row: StringRecord| {
        // The reader's position is from before any empty lines.
        let (byte, line) =
            row.position().map_or((0, 0), |at| (at.byte() as usize, at.line() as usize));
        let line = line + text[byte..].bytes().take_while(|byte| *byte == b'\n').count();
        read(&row, &header, separator, line).map_err(|problem| format!(", line {line}: {problem}"))
    };
    rows.filter(|row| !row.as_slice().is_empty() && !is_a_header(row)).map(item).collect()
}

fn read(
    row: &StringRecord,
    header: &StringRecord,
    separator: u8,
    line: usize,
) -> Result<Item, String> {
    if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
        return Err(
            "it has more cells than the header; put quotes around a cell that holds the separator"
                .into(),
        );
    }
    let cell = |name| place(header, name).and_then(|at| row.get(at)).unwrap_or_default();
    let listed = || {
        cell("files")
            .split('|')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(PathBuf::from)
            .collect()
    };
    let files = serde_json::from_str(cell("files")).unwrap_or_else(|_| listed());
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let target = match cell("target")
        .split_once(',')
        .filter(|(whole, rest)| is_digits(whole.trim_start_matches('-')) && is_digits(rest))
    {
        Some((whole, rest)) if rest.len() != 3 || whole.trim_start_matches('-') == "0" => {
            format!("{whole}.{rest}")
        }
        Some((whole, rest)) if separator != b',' => {
            return Err(format!(
                "the target {whole},{rest} could be {whole}{rest} or {whole}.{rest}; write it so"
            ));
        }
        _ => cell("target").into(),
    };
    Item::new(line, cell("input").into(), files, &target)
}
