//! Tells a model what the data really holds, where its program has guessed.

use crate::{has_word, table::Table};
use abacist_types::shorten;
use regex_lite::Regex;
use std::sync::LazyLock;

const LIKENESS: f64 = 0.75;
const MOST_SHOWN: usize = 12;

/// The columns of the tables that `source` names, or of all if it names none.
pub fn real_columns(tables: &[&Table], source: &str) -> String {
    let named: Vec<_> = tables.iter().filter(|table| has_word(source, &table.name)).collect();
    let describe = |table: &Table| {
        let names: Vec<_> = table.columns.iter().map(|column| &column.name).collect();
        format!("the columns of {} are {names:?}", table.name)
    };
    let text = match named[..] {
        [] => format!(
            "the tables are {}",
            tables.iter().map(|table| &*table.name).collect::<Vec<_>>().join(", ")
        ),
        _ => named.iter().map(|table| describe(table)).collect::<Vec<_>>().join("; "),
    };
    shorten(&text, 1500)
}

/// For a text in `source` that the data does not hold, though it holds one like it.
pub fn misspelt_values(tables: &[&Table], source: &str) -> Option<String> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"'([^'\n]*)'|"([^"\n]*)""#).expect("the pattern is valid"));
    let columns = || {
        tables.iter().filter(|table| has_word(source, &table.name)).flat_map(|table| &table.columns)
    };
    let ignores_case = ["lower", "upper", "ilike", "casefold", "case=false", "nocase"]
        .iter()
        .any(|sign| source.to_lowercase().contains(sign));
    // A query in a string has strings of its own.
    let outer: Vec<_> =
        QUOTED.find_iter(source).map(|found| &found.as_str()[1..found.len() - 1]).collect();
    let inner = outer
        .iter()
        .flat_map(|text| QUOTED.find_iter(text))
        .map(|found| &found.as_str()[1..found.len() - 1]);
    outer.iter().copied().chain(inner).filter(|text| text.len() > 1 && text.len() < 100).find_map(
        |text| {
            let lower = text.to_lowercase();
            let is_held = |value: &String| {
                value.contains(text) || ignores_case && value.to_lowercase().contains(&lower)
            };
            if columns().any(|column| column.name == text || column.values.iter().any(is_held)) {
                return None;
            }
            // `Q3` is no misspelling of `Q2`.
            let likeness = |value: &String| {
                let digits =
                    |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
                if digits(value) == digits(text) {
                    strsim::normalized_damerau_levenshtein(&value.to_lowercase(), &lower)
                } else {
                    0.0
                }
            };
            let candidates =
                columns().flat_map(|column| column.values.iter().map(move |value| (column, value)));
            let (_, column, nearest) = candidates
                .map(|(column, value)| (likeness(value), column, value))
                // Of a column that is known only in part, a text that is merely alike may be in a later row.
                .filter(|(likeness, column, _)| {
                    *likeness >= if column.has_more_values { 1.0 } else { LIKENESS }
                })
                .max_by(|one, other| one.0.total_cmp(&other.0))?;
            let others: Vec<_> =
                column.values.iter().filter(|value| *value != nearest).take(MOST_SHOWN).collect();
            Some(shorten(
                &format!(
                    "the column {:?} has no {text:?}: it has {nearest:?}, and {others:?}",
                    column.name
                ),
                800,
            ))
        },
    )
}
