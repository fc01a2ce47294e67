//! Lays an evaluated program out as a workbook, in which its formulas stay live.
//!
//! The answer is at A1 of the first sheet, named values are on the next, and then comes the data
//! that they use. `abacist-document/src/workbook.rs` describes the JSON, and writes the file.

use crate::{
    sheet::{self, FIRST_SPARE_COLUMN, Place, Sheet},
    statements::{Statement, Target},
};
use ironcalc_base::{
    cell::CellValue,
    expressions::{
        lexer::util::get_tokens,
        parser::{
            new_parser_english,
            stringify::{to_excel_array_formula_string, to_excel_string},
        },
        token::TokenType,
        types::CellReferenceRC,
        utils::{number_to_column, quote_name},
    },
};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;

/// The one argument that asks for this.
pub const ARGUMENT: &str = "lay-out-workbook";
/// In the working directory, from which the host takes it.
pub const FILE: &str = "workbook.json";
const ANSWER: &str = "Answer";
const NAMES: &str = "Named values";
const LONGEST_SHEET_NAME: usize = 31;
/// The starts of the names of functions that take a range as it is. Anywhere else, a spreadsheet
/// goes through a range's cells only in an array formula.
const TAKE_RANGES: &str = "AVERAGE CORREL COUNT HLOOKUP INDEX IRR LARGE MATCH MAX MEDIAN MIN MODE NPV \
    PERCENTILE PRODUCT QUARTILE RANK ROWS SLOPE SMALL STDEV SUM VAR VLOOKUP XIRR XLOOKUP XNPV";

#[derive(Default)]
struct SheetLayout {
    cells: Vec<Json>,
    formulas: Vec<Json>,
}

struct Layouter<'a> {
    sheet: &'a Sheet,
    /// For each sheet of the model, its name in the workbook. Two may share one.
    sheet_names: Vec<String>,
    names: Vec<(String, String)>,
    /// The indices of the sheets that some formula refers to.
    used: BTreeSet<usize>,
}

/// `answer` is the index of the statement that gives the value, and `first_table` is the table that is on the main sheet.
pub fn lay_out(
    sheet: &Sheet,
    statements: &[Statement],
    answer: usize,
    first_table: Option<&str>,
) -> Json {
    let places = &sheet.places;
    let placed = || statements.iter().zip(places.iter().copied());
    let fills_cells = statements.iter().any(|own| matches!(own.target, Target::Cell(..)));
    let mut layouter = Layouter {
        sheet,
        sheet_names: sheet_names(sheet, if fills_cells { None } else { first_table }),
        names: Vec::new(),
        used: BTreeSet::new(),
    };

    let (mut named, mut next_row) = (Vec::new(), 1);
    for (statement, place) in placed() {
        let Target::Name(name) = &statement.target else { continue };
        let (width, height) = sheet.extent(place);
        let last = format!(
            ":${}${}",
            number_to_column(width + 1).unwrap_or_default(),
            next_row + height - 1
        );
        let range =
            format!("'{NAMES}'!$B${next_row}{}", if width * height > 1 { &last } else { "" });
        layouter.names.push((name.clone(), range));
        named.push((name, statement, place, next_row));
        next_row += height;
    }
    let (mut on_answer, mut on_names, mut on_main) =
        <(SheetLayout, SheetLayout, SheetLayout)>::default();
    layouter.put(&mut on_answer, &statements[answer], places[answer], (1, 1));
    for (name, statement, place, row) in named {
        on_names.cells.push(json!([row - 1, 0, name, "General"]));
        layouter.put(&mut on_names, statement, place, (row, 2));
    }
    for (statement, place) in placed().filter(|(own, _)| matches!(own.target, Target::Cell(..))) {
        layouter.used.insert(0);
        layouter.put(&mut on_main, statement, place, place);
    }

    let described = |name: &str, has_header: bool, SheetLayout { cells, formulas }| json!({"name": name, "has_header": has_header, "cells": cells, "formulas": formulas});
    let mut sheets = vec![described(ANSWER, false, on_answer)];
    if !on_names.cells.is_empty() {
        sheets.push(described(NAMES, false, on_names));
    }
    for &index in &layouter.used {
        let name = &layouter.sheet_names[index];
        if sheets.iter().all(|earlier| earlier["name"] != **name) {
            let mut layout =
                SheetLayout { cells: layouter.data_cells(index), formulas: Vec::new() };
            if index == 0 {
                layout.cells.append(&mut on_main.cells);
                layout.formulas.append(&mut on_main.formulas);
            }
            sheets.push(described(name, index > 0 || first_table.is_some(), layout));
        }
    }
    json!({"sheets": sheets, "names": layouter.names})
}

/// The main sheet is named after its table, unless the program has changed that.
fn sheet_names(sheet: &Sheet, main_table: Option<&str>) -> Vec<String> {
    let mut own: Vec<_> = sheet.model.workbook.worksheets.iter().map(|own| &*own.name).collect();
    own[0] = main_table.unwrap_or(sheet::NAME);
    let valid = |name: &&str| {
        if name.chars().count() <= LONGEST_SHEET_NAME && !name.eq_ignore_ascii_case(ANSWER) {
            return name.to_string();
        }
        let number = own.iter().position(|other| other == name).unwrap_or(0) + 1;
        format!("{} {number}", name.chars().take(LONGEST_SHEET_NAME - 4).collect::<String>())
    };
    own.iter().map(valid).collect()
}

impl Layouter<'_> {
    /// Puts a statement, which was evaluated at `place`, at `target`, with its results.
    fn put(
        &mut self,
        layout: &mut SheetLayout,
        statement: &Statement,
        place: Place,
        target: Place,
    ) {
        let (width, height) = self.sheet.extent(place);
        for (down, across) in
            (0..height).flat_map(|down| (0..width).map(move |across| (down, across)))
        {
            let from = (place.0 + down, place.1 + across);
            let value = self.value(0, from);
            let format = match self.own_format(0, from) {
                _ if self.sheet.is_date(place)
                    && value.as_f64().is_some_and(|days| days.fract() != 0.0) =>
                {
                    sheet::DATETIME_FORMAT.into()
                }
                _ if self.sheet.is_date(place) => "yyyy-mm-dd".into(),
                Some(format) => format,
                None if statement.input.starts_with('=') => format_for(&value).into(),
                None => "General".into(),
            };
            layout.cells.push(json!([target.0 + down - 1, target.1 + across - 1, value, format]));
        }
        let Some(formula) = statement.input.strip_prefix('=') else { return };
        let is_array =
            width * height > 1 || goes_through_ranges(formula) || self.names_a_list(formula);
        let array_end =
            if is_array { Some([target.0 + height - 2, target.1 + width - 2]) } else { None };
        let text = self.for_excel(formula, is_array);
        layout.formulas.push(
            json!({"row": target.0 - 1, "column": target.1 - 1, "text": text, "array_end": array_end}),
        );
    }

    fn names_a_list(&self, formula: &str) -> bool {
        let is_a_list = |name: &str| {
            self.names
                .iter()
                .any(|(own, range)| own.eq_ignore_ascii_case(name) && range.contains(':'))
        };
        get_tokens(formula)
            .iter()
            .any(|own| matches!(&own.token, TokenType::Ident(name) if is_a_list(name)))
    }

    /// The formula as a file has it: each reference names its sheet, and newer functions have their
    /// prefixes.
    fn for_excel(&mut self, formula: &str, is_array: bool) -> String {
        let (letters, mut qualified, mut copied) =
            (Vec::from_iter(formula.chars()), String::new(), 0);
        for marked in get_tokens(formula) {
            let (TokenType::Reference { sheet, .. } | TokenType::Range { sheet, .. }) =
                &marked.token
            else {
                continue;
            };
            let mut sheets = self.sheet.model.workbook.worksheets.iter();
            let name = sheet.as_deref().unwrap_or(sheet::NAME).to_lowercase();
            let Some(index) = sheets.position(|own| own.name.to_lowercase() == name) else {
                continue;
            };
            self.used.insert(index);
            let (start, end) = (marked.start as usize, marked.end as usize);
            let cells = (start..end).rfind(|&at| letters[at] == '!').map_or(start, |at| at + 1);
            qualified.extend(&letters[copied..start]);
            qualified += &format!("{}!", quote_name(&self.sheet_names[index]));
            qualified
                .extend(letters[cells..end].iter().skip_while(|letter| letter.is_whitespace()));
            copied = end;
        }
        qualified.extend(&letters[copied..]);

        let sheets = [ANSWER, NAMES].map(String::from).into_iter().chain(self.sheet_names.clone());
        let names = self.names.iter().map(|(name, range)| (name.clone(), None, range.clone()));
        let place = CellReferenceRC { sheet: ANSWER.into(), row: 1, column: 1 };
        let tree = new_parser_english(sheets.collect(), names.collect(), Default::default())
            .parse(&qualified, &place);
        if is_array {
            to_excel_array_formula_string(&tree, &place)
        } else {
            to_excel_string(&tree, &place)
        }
    }

    fn data_cells(&self, index: usize) -> Vec<Json> {
        let mut cells = Vec::new();
        for (row, column, _) in self.sheet.model.workbook.worksheets[index].sheet_data.cells() {
            if index > 0 || column < FIRST_SPARE_COLUMN {
                let of_column = self.sheet.column_formats.get(&(index as u32, column)).cloned();
                let format = of_column.or_else(|| self.own_format(index as u32, (row, column)));
                let value = self.value(index as u32, (row, column));
                cells.push(json!([
                    row - 1,
                    column - 1,
                    value,
                    format.as_deref().unwrap_or("General")
                ]));
            }
        }
        cells
    }

    fn value(&self, index: u32, (row, column): Place) -> Json {
        match self.sheet.model.get_cell_value_by_index(index, row, column) {
            Ok(CellValue::String(text)) => text.into(),
            Ok(CellValue::Number(number)) => number.into(),
            Ok(CellValue::Boolean(truth)) => truth.into(),
            Ok(CellValue::None) | Err(_) => Json::Null,
        }
    }

    /// The format that a cell got from how it was typed, as in `5%`, or from its formula's inputs.
    fn own_format(&self, index: u32, (row, column): Place) -> Option<String> {
        let style = self.sheet.model.get_style_for_cell(index, row, column).ok()?;
        Some(style.num_fmt).filter(|format| !format.eq_ignore_ascii_case("general"))
    }
}

/// A number format for a result of this size. One of four digits may be a year, and is not grouped.
fn format_for(value: &Json) -> &'static str {
    match value.as_f64().map(f64::abs) {
        Some(size) if size.fract() == 0.0 && (1e4..1e15).contains(&size) => "#,##0",
        Some(size) if size.fract() != 0.0 && (1.0..1e15).contains(&size) => "#,##0.00",
        Some(size) if (0.001..1.0).contains(&size) => "0.0000",
        _ => "General",
    }
}

/// Whether a range is anything but a whole argument of a function that takes one.
fn goes_through_ranges(formula: &str) -> bool {
    let tokens: Vec<_> = get_tokens(formula).into_iter().map(|marked| marked.token).collect();
    let mut functions = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let (before, after) = (tokens[..index].last(), tokens.get(index + 1));
        match (before, token) {
            (Some(TokenType::Ident(name)), TokenType::LeftParenthesis) => {
                functions.push(name.to_uppercase())
            }
            (_, TokenType::LeftParenthesis) => functions.push(String::new()),
            (_, TokenType::RightParenthesis) => drop(functions.pop()),
            (_, TokenType::Range { .. }) => {
                let is_whole =
                    matches!(before, Some(TokenType::LeftParenthesis | TokenType::Comma))
                        && matches!(after, Some(TokenType::RightParenthesis | TokenType::Comma));
                let function = functions.last().map_or("", String::as_str);
                if !is_whole || !TAKE_RANGES.split_whitespace().any(|own| function.starts_with(own))
                {
                    return true;
                }
            }
            (_, TokenType::LeftBrace) => return true,
            _ => {}
        }
    }
    false
}
