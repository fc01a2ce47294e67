//! Writes a workbook with live formulas, from the layout that the formula language's harness gives.

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet, XlsxError};
use serde::Deserialize;
use serde_json::Value as Json;
use std::collections::HashMap;

/// A column that a number does not fit shows `###`, and a formula's width cannot be foreseen.
const LEAST_WIDTH: usize = 12;
const MOST_WIDTH: usize = 50;

/// It comes from a sandbox, and is untrusted. Rows and columns count from 0.
#[derive(Deserialize)]
struct Layout {
    sheets: Vec<Sheet>,
    /// Each defined name, with the range that it stands for.
    names: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Sheet {
    name: String,
    has_header: bool,
    /// Each cell's row, column, value and number format. A formula's cells have its result.
    cells: Vec<(u32, u16, Json, String)>,
    formulas: Vec<PlacedFormula>,
}

#[derive(Deserialize)]
struct PlacedFormula {
    row: u32,
    column: u16,
    text: String,
    /// The last row and column that it fills, if it must be calculated as an array.
    array_end: Option<(u32, u16)>,
}

/// The bytes of the `.xlsx` file for `layout`, which is JSON.
pub fn live_workbook(layout: &[u8]) -> Result<Vec<u8>, String> {
    let layout: Layout = serde_json::from_slice(layout).map_err(|error| error.to_string())?;
    let write = || {
        let mut workbook = Workbook::new();
        for sheet in &layout.sheets {
            write_sheet(workbook.add_worksheet().set_name(&sheet.name)?, sheet)?;
        }
        for (name, range) in &layout.names {
            workbook.define_name(name, &format!("={range}"))?;
        }
        workbook.save_to_buffer()
    };
    write().map_err(|error: XlsxError| error.to_string())
}

fn write_sheet(out: &mut Worksheet, sheet: &Sheet) -> Result<(), XlsxError> {
    let formulas: HashMap<_, _> =
        sheet.formulas.iter().map(|formula| ((formula.row, formula.column), formula)).collect();
    let (mut formats, mut widths) = (HashMap::new(), HashMap::<u16, usize>::new());
    // An array formula fills its range with zeros, so its first cell must come before the others.
    for &(row, column, ref value, ref number_format) in &sheet.cells {
        let is_bold = sheet.has_header && row == 0;
        let format = formats.entry((number_format, is_bold)).or_insert_with(|| {
            let format = Format::new().set_num_format(number_format);
            if is_bold { format.set_bold() } else { format }
        });
        let shown = match value {
            Json::String(text) => text.clone(),
            Json::Bool(truth) => truth.to_string().to_uppercase(),
            Json::Null => String::new(),
            other => other.to_string(),
        };
        let width = widths.entry(column).or_insert(LEAST_WIDTH);
        *width = (*width).max(shown.chars().count().max(number_format.len()) + 3).min(MOST_WIDTH);
        match (formulas.get(&(row, column)), value) {
            (Some(PlacedFormula { text, array_end, .. }), _) => {
                let formula = Formula::new(text).set_result(shown);
                match *array_end {
                    Some((last_row, last_column)) => out.write_dynamic_array_formula_with_format(
                        row,
                        column,
                        last_row,
                        last_column,
                        formula,
                        format,
                    ),
                    None => out.write_formula_with_format(row, column, formula, format),
                }
            }
            (None, Json::Bool(truth)) => out.write_boolean(row, column, *truth),
            (None, _) if let Some(number) = value.as_f64() => {
                out.write_number_with_format(row, column, number, format)
            }
            (None, _) => out.write_string_with_format(row, column, shown, format),
        }?;
    }
    for (column, width) in widths {
        out.set_column_width(column, width as f64)?;
    }
    if sheet.has_header {
        out.set_freeze_panes(1, 0)?;
    }
    Ok(())
}
