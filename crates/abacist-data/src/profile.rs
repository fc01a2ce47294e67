//! Describes tables to a model, in no more than a given length.

use crate::{
    table::{Column, Table},
    words::stems,
};
use abacist_formats::names::has_word;
use abacist_types::shorten;
use std::{cmp::Reverse, collections::HashSet};

/// A column with no more values than this has them all listed.
const FEW_VALUES: usize = 8;
const EXAMPLES: usize = 3;

fn words(text: &str) -> HashSet<String> {
    stems(text).into_iter().filter(|word| word.len() > 1).collect()
}

/// The values that the question names. `question` is in lower case.
fn named_values<'a>(column: &'a Column, question: &str) -> impl Iterator<Item = &'a String> {
    column.values.iter().filter(move |value| {
        value.len() > 1 && question.contains(&value.to_lowercase()) && has_word(question, value)
    })
}

/// The indices of `tables`, with those first that the question is likeliest to need.
pub fn by_relevance(tables: &[&Table], question: &str) -> Vec<usize> {
    let (asked, lower) = (words(question), question.to_lowercase());
    let shared =
        |name: &str| words(name).intersection(&asked).count() * 10 / words(name).len().max(1);
    let score = |table: &Table| {
        let in_column = |column: &Column| {
            shared(&column.name) + 10 * named_values(column, &lower).take(1).count()
        };
        let in_title = words(table.title.as_deref().unwrap_or_default());
        3 * shared(&table.name)
            + 5 * in_title.intersection(&asked).count()
            + table.columns.iter().map(in_column).sum::<usize>()
    };
    let scores: Vec<_> = tables.iter().map(|table| score(table)).collect();
    // A table that joins two that are asked about is needed too.
    let joined = |table: &Table| -> usize {
        let targets = table.columns.iter().filter_map(|column| Some(column.parent()?.0));
        targets
            .filter_map(|target| tables.iter().position(|other| other.name == target))
            .map(|index| scores[index] / 2)
            .sum()
    };
    let mut order: Vec<_> = (0..tables.len()).collect();
    order.sort_by_cached_key(|&index| Reverse(scores[index] + joined(tables[index])));
    order
}

/// Describes the tables in at most about `room` bytes. Tables that do not fit lose their values,
/// and then are only named. With `is_private`, the text holds names and types alone, and no value
/// sways what is chosen.
pub fn profile(tables: &[&Table], question: &str, is_private: bool, room: usize) -> String {
    let bare: Vec<_> = tables.iter().map(|table| table.without_values()).collect();
    let tables = if is_private { &bare.iter().collect::<Vec<_>>() } else { tables };
    // Where all the tables fit, nothing depends on the question, so a model need not read it again.
    let (mut shown, mut left_out) = (vec![String::new(); tables.len()], Vec::new());
    let mut length = 0;
    let order = by_relevance(tables, question);
    let mut reserved: usize = order
        .iter()
        .take(4)
        .map(|&index| describe_briefly(&bare[index], question, room).len())
        .sum();
    for (rank, &index) in order.iter().enumerate() {
        let brief = describe_briefly(&bare[index], question, room);
        reserved = if rank < 4 { reserved - brief.len() } else { 0 };
        let full = describe_in_full(tables[index]);
        if length + full.len() + reserved <= room {
            shown[index] = full;
        } else if length + brief.len() <= room || rank == 0 {
            shown[index] = brief;
        } else {
            left_out.push(&*tables[index].name);
        }
        length += shown[index].len();
    }
    let mut text = shown.concat();
    if !left_out.is_empty() {
        text += &format!("Other tables: {}\n", shorten(&left_out.join(", "), room / 8));
    }
    text.trim_end().into()
}

fn lists_every_value(column: &Column) -> bool {
    column.values.len() <= FEW_VALUES && !column.has_more_values
}

fn listed_values(column: &Column) -> &[String] {
    if lists_every_value(column) {
        &column.values
    } else {
        &column.values[..column.values.len().min(EXAMPLES)]
    }
}

/// Describes a table in one line. A very wide one keeps the columns that the question names.
fn describe_briefly(table: &Table, question: &str, room: usize) -> String {
    let mut columns: Vec<_> = table.columns.iter().map(|column| heading(column, " ")).collect();
    if columns.iter().map(String::len).sum::<usize>() > room {
        let asked = words(question);
        columns.sort_by_cached_key(|column| Reverse(words(column).intersection(&asked).count()));
    }
    format!(
        "Table {}: {}\n{}",
        table.name,
        shorten(&columns.join(", "), room * 3 / 4),
        hints(table)
    )
}

fn hints(table: &Table) -> String {
    table.hints.iter().map(|hint| format!("{hint}.\n")).collect()
}

fn heading(column: &Column, between: &str) -> String {
    let name = if column.name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        column.name.clone()
    } else {
        format!("\"{}\"", column.name)
    };
    let key =
        column.references.as_ref().map_or(String::new(), |target| format!(" references {target}"));
    format!("{name}{between}{}{key}", column.kind)
}

fn describe_in_full(table: &Table) -> String {
    let rows = table.rows.map_or(String::new(), |rows| format!(" ({rows} rows)"));
    let columns: String = table
        .columns
        .iter()
        .map(|column| format!("- {}{}\n", heading(column, ": "), describe_values(column)))
        .collect();
    let title = table
        .title
        .as_ref()
        .map_or(String::new(), |title| format!(", titled {}", quoted(title, 120)));
    let comment = table.comment.as_deref().map(remark).unwrap_or_default();
    let footnotes: String =
        table.footnotes.iter().map(|text| format!("Footnote: {}\n", quoted(text, 200))).collect();
    format!("Table {}{rows}{title}{comment}:\n{columns}{footnotes}{}", table.name, hints(table))
}

/// A database's comment, on one line and in brackets.
fn remark(comment: &str) -> String {
    format!(" ({})", shorten(&comment.split_whitespace().collect::<Vec<_>>().join(" "), 300))
}

/// `text` as an SQL string on one line, cut to `longest` characters.
pub fn quoted(text: &str, longest: usize) -> String {
    format!("'{}'", shorten(text, longest).replace('\'', "''").replace('\n', "\\n"))
}

fn describe_values(column: &Column) -> String {
    let quoted: Vec<_> = listed_values(column).iter().map(|value| quoted(value, 40)).collect();
    let unit = column.unit.as_ref().map(|unit| {
        if unit == "%" { "fractions (5% is 0.05)".into() } else { format!("in {unit}") }
    });
    let mut parts = Vec::<String>::from_iter(unit);
    if let Some([least, most]) = &column.range {
        parts.push(format!("{least} to {most}"));
    }
    if !quoted.is_empty() {
        let lead = if lists_every_value(column) { "one of" } else { "such as" };
        parts.push(format!("{lead} {}", quoted.join(", ")));
    }
    if column.nulls > 0 {
        parts.push("some missing".into());
    }
    let hint = column.hint.iter().chain(&column.comment).map(|hint| remark(hint));
    parts.into_iter().map(|part| format!(", {part}")).chain(hint).collect()
}
