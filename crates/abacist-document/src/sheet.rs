//! Values as rows and columns: CSV, Markdown and Excel.

use crate::tree::{exact_float, text_of};
use abacist_types::{Datum, Value, ValueType};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

/// The names of the columns, which may be none, and the rows.
pub(crate) fn grid(value: &Value) -> (Vec<String>, Vec<Vec<Datum>>) {
    match value.coerce(ValueType::Table).as_ref().unwrap_or(value).to_datum() {
        Datum::Table { columns, rows, .. } => (columns, rows),
        Datum::Map(fields) => {
            let (names, row): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
            (names, transposed(&row).unwrap_or(vec![row]))
        }
        Datum::List(items) => (
            Vec::new(),
            items
                .into_iter()
                .map(|item| if let Datum::List(row) = item { row } else { vec![item] })
                .collect(),
        ),
        scalar => (Vec::new(), vec![vec![scalar]]),
    }
}

/// The rows of `columns`, if each is a list and all have one length that is not 0.
fn transposed(columns: &[Datum]) -> Option<Vec<Vec<Datum>>> {
    let Some(Datum::List(first)) = columns.first() else { return None };
    let mut rows = vec![Vec::new(); first.len()];
    for column in columns {
        let Datum::List(cells) = column else { return None };
        if cells.is_empty() || cells.len() != rows.len() {
            return None;
        }
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell.clone()));
    }
    Some(rows)
}

/// The value's columns and rows, except that an object which is no table has a row for each key, and so fits a
/// page.
pub fn rows_to_read(value: &Value) -> (Vec<String>, Vec<Vec<Datum>>) {
    match value.to_datum() {
        Datum::Map(fields) if !fields.iter().any(|(_, field)| matches!(field, Datum::List(_))) => {
            let row = |(key, field)| vec![Datum::Text(key), field];
            (Vec::new(), fields.into_iter().map(row).collect())
        }
        _ => grid(value),
    }
}

/// The value with its rows in another order. `order` has the index of each row of
/// [`rows_to_read`] once.
pub fn reordered(value: &Value, order: &[usize]) -> Result<Value, String> {
    let (columns, rows) = rows_to_read(value);
    let mut sorted = order.to_vec();
    sorted.sort();
    if !sorted.into_iter().eq(0..rows.len()) {
        return Err(format!("order must have each of the {} rows once", rows.len()));
    }
    let row = |&index: &usize| rows[index].clone();
    if columns.is_empty() {
        return Datum::List(order.iter().map(row).map(Datum::List).collect()).to_value();
    }
    Datum::Table { columns, types: Vec::new(), rows: order.iter().map(row).collect() }.to_value()
}

/// A cell as a person reads it, with a float rounded as it is in a value's text.
pub fn cell_text(cell: &Datum) -> String {
    match cell {
        Datum::Number(_) if let Ok(value) = cell.to_value() => value.text().into(),
        _ => text_of(cell),
    }
}

/// Puts an apostrophe before text that a spreadsheet would take for a formula. It reads that as
/// "text follows".
fn escape_formula(text: String) -> String {
    let is_a_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.len() > 1
        || text.starts_with(['\t', '\r']);
    if is_a_formula { format!("'{text}") } else { text }
}

pub(crate) fn csv(value: &Value) -> Result<String, String> {
    let (names, rows) = grid(value);
    let cell = |cell: &Datum| {
        if matches!(cell, Datum::Text(_) | Datum::Expression(_)) {
            escape_formula(text_of(cell))
        } else {
            text_of(cell)
        }
    };
    let header: Option<Vec<_>> =
        if names.is_empty() { None } else { Some(names.into_iter().map(escape_formula).collect()) };
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for row in header.into_iter().chain(rows.iter().map(|row| row.iter().map(cell).collect())) {
        writer.write_record(row).map_err(|error| error.to_string())?;
    }
    Ok(String::from_utf8_lossy(&writer.into_inner().map_err(|error| error.to_string())?).into())
}

pub(crate) fn markdown(value: &Value) -> String {
    let escape = |text: &str| {
        let mut escaped = String::new();
        for letter in text.chars() {
            if "\\|<[`*".contains(letter) {
                escaped.push('\\');
            }
            escaped.push(letter);
        }
        escaped.replace("\r\n", "\n").replace(['\n', '\r'], "<br>")
    };
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let cells =
        |row: &Vec<Datum>| row.iter().map(|cell| escape(&text_of(cell))).collect::<Vec<_>>();
    match grid(value) {
        (names, rows) if !names.is_empty() => {
            let head =
                [names.iter().map(|name| escape(name)).collect(), vec!["---".into(); names.len()]];
            head.into_iter().chain(rows.iter().map(cells)).map(line).collect()
        }
        (_, rows) if value.value_type() == ValueType::List => {
            rows.iter().map(|row| format!("- {}\n", cells(row).join(", "))).collect()
        }
        _ => escape(value.text()),
    }
}

pub(crate) fn xlsx(value: &Value) -> Result<Vec<u8>, String> {
    let write = || -> Result<Vec<u8>, XlsxError> {
        let ((names, rows), mut workbook) = (grid(value), Workbook::new());
        let sheet = workbook.add_worksheet();
        for (name, column) in names.iter().zip(0..=u16::MAX) {
            sheet.write_string_with_format(0, column, name, &Format::new().set_bold())?;
        }
        for (cells, row) in rows.iter().zip(u32::from(!names.is_empty())..) {
            cells
                .iter()
                .zip(0..=u16::MAX)
                .try_for_each(|(cell, column)| write_cell(sheet, row, column, cell))?;
        }
        sheet.autofit();
        workbook.save_to_buffer()
    };
    write().map_err(|error| error.to_string())
}

/// Writes one cell with its type. A number or a date that Excel would change is written as text.
fn write_cell(sheet: &mut Worksheet, row: u32, column: u16, cell: &Datum) -> Result<(), XlsxError> {
    let text = text_of(cell);
    let has_few_digits = text.trim_start_matches(['-', '0', '.']).replace('.', "").len() <= 15;
    match cell {
        Datum::Null => return Ok(()),
        Datum::Boolean(truth) => sheet.write_boolean(row, column, *truth),
        Datum::Number(digits) if let Ok(number) = digits.parse::<f64>() => {
            sheet.write_number(row, column, number)
        }
        Datum::Integer(_) | Datum::Decimal(_)
            if has_few_digits && let Some(number) = exact_float(&text) =>
        {
            // 4.50 keeps its last zero.
            let decimals = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            let format =
                if decimals == 0 { "0".into() } else { format!("0.{}", "0".repeat(decimals)) };
            sheet.write_number_with_format(
                row,
                column,
                number,
                &Format::new().set_num_format(format),
            )
        }
        Datum::Date(_)
            if [10, 19].contains(&text.len())
                && let Ok(date) = ExcelDateTime::parse_from_str(&text) =>
        {
            let format = Format::new().set_num_format(if text.len() == 10 {
                "yyyy-mm-dd"
            } else {
                "yyyy-mm-dd hh:mm:ss"
            });
            sheet.write_datetime_with_format(row, column, date, &format)
        }
        _ => sheet.write_string(row, column, text),
    }
    .map(drop)
}
