//! Has the formulas calculated that a workbook holds with no result, as libraries write them.
//!
//! The [`Calculator`] gets `{"names": [[NAME, FORMULA]], "sheets": [SHEET]}`. A sheet has `name`,
//! `cells` as `[ROW, COLUMN, VALUE]`, `formulas` as `[ROW, COLUMN, TEXT, [WIDTH, HEIGHT] or null]`,
//! `hidden_rows`, and `tables` as `[NAME, RANGE, COLUMNS]`. Rows and columns count from 1. A formula
//! that it does not know keeps the value of its cell, if that is among `cells`.
//!
//! It returns, for each sheet and each of its formulas, the values of that formula's cells, row by row.
//! A value is a number, a boolean, `{"text": …}` or `{"error": …}`, or null if it cannot be known.

use super::{
    sheet::{Formula, Place, Sheet, Workbook, address, column_letters},
    spell::{spell_number, spell_text},
};
use crate::{
    cell::{DURATION, EXACT, QUOTED, TIME, clock, date, shown, truth},
    options::DateOrder,
    work::Calculator,
};
use abacist_types::{Context, ErrorKind::Usage, Result, shorten};
use regex_lite::{Captures, Regex};
use serde_json::{Value as Json, json};
use std::{collections::HashSet, sync::LazyLock};

/// Puts the results in their cells. Returns whether any depends on the day.
pub(super) fn calculate(workbook: &mut Workbook, calculator: Calculator) -> Result<bool> {
    let sheets: Vec<_> = workbook.sheets.iter().map(describe).collect();
    let request = json!({"names": workbook.names, "sheets": sheets}).to_string();
    let results: Vec<Vec<Vec<Json>>> = serde_json::from_slice(&calculator(request.into_bytes())?)
        .context(Usage, "cannot calculate its formulas")?;
    let mut depends_on_today = false;
    for (index, sheet) in workbook.sheets.iter_mut().enumerate() {
        let formulas = std::mem::take(&mut sheet.unsaved);
        depends_on_today |= formulas.iter().any(|formula| {
            ["TODAY(", "NOW("].iter().any(|call| formula.text.to_uppercase().contains(call))
        });
        fill(sheet, &formulas, results.get(index).map_or(&[], Vec::as_slice))?;
    }
    Ok(depends_on_today)
}

fn places(formula: &Formula) -> impl Iterator<Item = Place> {
    let (start, end) = (formula.place, formula.array_end.unwrap_or(formula.place));
    (start.0..=end.0).flat_map(move |row| (start.1..=end.1).map(move |column| (row, column)))
}

/// Writers save 0 for a result that they do not know.
fn is_a_stand_in(cell: &str) -> bool {
    matches!(shown(cell), "" | "0" | "00:00:00")
}

fn describe(sheet: &Sheet) -> Json {
    let of_formulas: HashSet<_> = sheet.unsaved.iter().map(|formula| formula.place).collect();
    let mut cells = Vec::new();
    for (&row, texts) in &sheet.rows {
        for (text, column) in texts.iter().zip(0u32..).filter(|(text, _)| !text.is_empty()) {
            if !(is_a_stand_in(text) && of_formulas.contains(&(row, column))) {
                cells.push(json!([row + 1, column + 1, value_of(text)]));
            }
        }
    }
    let formula = |Formula { place: (row, column), text, array_end, .. }: &Formula| {
        let size = array_end.map(|end| [end.1 - column + 1, end.0 - row + 1]);
        json!([row + 1, column + 1, text, size])
    };
    let tables = sheet.tables.iter().map(|table| {
        let header = (table.data.start.0.saturating_sub(1), table.data.start.1);
        json!([
            table.name,
            format!("{}:{}", address(header), address(table.data.end)),
            table.columns
        ])
    });
    json!({
        "name": sheet.name,
        "cells": cells,
        "formulas": sheet.unsaved.iter().map(formula).collect::<Vec<_>>(),
        "hidden_rows": sheet.facts.hidden_rows,
        "tables": tables.collect::<Vec<_>>(),
    })
}

/// A cell as a spreadsheet holds it, in which a date is a count of days.
fn value_of(cell: &str) -> Json {
    const DAYS_TO_1970: f64 = 25_569.0;
    let (text, days) = (shown(cell), |micros: i64| micros as f64 / date::MICROS_A_DAY as f64);
    let number = match cell.chars().next() {
        Some(QUOTED) => return json!({"text": &cell[1..]}),
        Some('#') => return json!({"error": cell}),
        _ if let Some(truth) = truth(cell) => return truth.into(),
        Some(DURATION | TIME) => clock::parse(text).map(days),
        Some(EXACT) => text.parse().ok(),
        _ => match date::parse(text, DateOrder::Ymd, jiff::civil::Date::MAX) {
            Some(moment) => Some(days(moment.micros) + DAYS_TO_1970),
            None => text.replace('-', "").parse().ok(),
        },
    };
    number.map_or_else(|| json!({"text": text}), Json::from)
}

fn fill(sheet: &mut Sheet, formulas: &[Formula], results: &[Vec<Json>]) -> Result<()> {
    let mut unknown = Vec::new();
    for (index, formula) in formulas.iter().enumerate() {
        let values = results.get(index).map_or(&[][..], Vec::as_slice);
        let mut values = values.iter();
        for place in places(formula).take(values.len().max(1)) {
            let text = match values.next().unwrap_or(&Json::Null) {
                Json::Number(number) => {
                    spell_number(number.as_f64().unwrap_or_default(), &formula.format)
                }
                Json::Bool(truth) => truth.to_string(),
                value if let Some(text) = value["text"].as_str() => spell_text(text),
                value if let Some(error) = value["error"].as_str() => error.into(),
                _ if !is_a_stand_in(sheet.get(place)) => continue,
                // As null, it would leave a plausible sum. As text, it keeps its column from being summed.
                _ => {
                    unknown.push(format!("{} (={})", address(place), shorten(&formula.text, 60)));
                    format!("{QUOTED}={}", formula.text)
                }
            };
            sheet.put(place, text)?;
        }
    }
    if let [first, ..] = formulas {
        sheet.notes.push(format!(
            "formulas that were saved without their results are calculated: {}, from cell {}",
            formulas.len(),
            address(first.place)
        ));
    }
    if let [first, ..] = &unknown[..] {
        sheet.notes.push(format!(
            "formulas that abacist cannot calculate stay as their text: {}, from cell {first} (open and save the workbook to calculate them)",
            unknown.len()
        ));
    }
    Ok(())
}

/// Applies `change` to what is outside a formula's quotes.
fn outside_quotes(formula: &str, change: impl Fn(&str) -> String) -> String {
    let parts = formula.split('"').enumerate();
    let changed =
        parts.map(|(index, part)| if index % 2 == 0 { change(part) } else { part.into() });
    changed.collect::<Vec<_>>().join("\"")
}

/// `of:=SUM([.A1:.A3];[$Other.B1])` is `SUM(A1:A3,Other!B1)`.
pub(super) fn from_open_formula(formula: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[\$?('[^']*'|[^.\]]*)\.([^:\]]+)(?::[^.\]]*\.([^\]]+))?\]")
            .expect("the pattern is valid")
    });
    let reference = |found: &Captures| {
        let sheet = if found[1].is_empty() { String::new() } else { format!("{}!", &found[1]) };
        let end = found.get(3).map_or(String::new(), |end| format!(":{}", end.as_str()));
        format!("{sheet}{}{end}", &found[2])
    };
    let body = formula.strip_prefix("of:").unwrap_or(formula).trim_start_matches('=');
    outside_quotes(body, |part| REFERENCE.replace_all(part, reference).replace(';', ","))
}

/// `=RC[-2]*R1C1` in C5 is `A5*A1`.
pub(super) fn from_r1c1(formula: &str, (row, column): Place) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\bR(?:\[(-?\d+)\]|(\d+))?C(?:\[(-?\d+)\]|(\d+)\b|\b)")
            .expect("the pattern is valid")
    });
    let reference = |found: &Captures| {
        let number = |group| found.get(group).and_then(|own| own.as_str().parse::<i32>().ok());
        let index = |own: u32, relative, absolute| match number(absolute) {
            Some(place) => place.unsigned_abs().saturating_sub(1),
            None => own.saturating_add_signed(number(relative).unwrap_or(0)),
        };
        format!("{}{}", column_letters(index(column, 3, 4)), u64::from(index(row, 1, 2)) + 1)
    };
    outside_quotes(formula.trim_start_matches('='), |part| {
        REFERENCE.replace_all(part, reference).into()
    })
}
