//! Describes a table as its `CREATE TABLE`, the form in which models have seen most schemas.

use crate::schema::Schema;
use abacist_data::{Column, Table, quoted};
use abacist_types::shorten;

/// A column with no more values than this is a list of codes or categories.
const FEW_VALUES: usize = 6;
const LONGEST_CATEGORY: usize = 24;

/// Which sample values stand beside the columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// Names, types and keys alone.
    Bare,
    /// Comments too, and only the values without which a query would be a guess: a column's few
    /// codes, and the form of a date or a number that is held as text.
    Brief,
    /// Some values of every text, and the range of every date.
    Full,
}

fn comment(parts: Vec<String>) -> String {
    if parts.is_empty() {
        return String::new();
    }
    let text = parts.join("; ").replace("*/", "* /");
    format!(" /* {} */", text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn sample_values(table: &Table, column: &Column, detail: Detail) -> Option<String> {
    let list = |count| {
        column
            .values
            .iter()
            .take(count)
            .map(|value| quoted(value, 40))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let first = column.values.first();
    let is_few = !column.has_more_values
        && column.values.len() <= FEW_VALUES
        && column.values.iter().all(|value| value.len() <= LONGEST_CATEGORY);
    let repeats =
        table.rows.is_none_or(|rows| rows > (column.values.len() as u64 + column.nulls) * 3 / 2);
    if let (Detail::Full, true, Some([least, most])) = (detail, column.is_date(), &column.range) {
        return Some(format!("{least} to {most}"));
    }
    match detail {
        _ if first.is_none() || column.references.is_some() => None,
        Detail::Full if is_few => Some(list(FEW_VALUES)),
        Detail::Full => Some(format!("such as {}", list(2))),
        Detail::Brief if is_few && repeats && column.values.len() > 1 => Some(list(FEW_VALUES)),
        Detail::Brief if !column.is_date() && !first?.contains(char::is_alphabetic) => {
            Some(format!("such as {}", list(1)))
        }
        Detail::Brief | Detail::Bare => None,
    }
}

fn column_definition(schema: &Schema, table: &Table, column: &Column, detail: Detail) -> String {
    let kind = if column.kind.starts_with("varchar") { "text" } else { &column.kind };
    let mut text = format!("{} {kind}", schema.quoted(&column.name)).trim_end().to_owned();
    if column.is_primary_key {
        text += " PRIMARY KEY";
    }
    if let Some((parent, key)) = column.parent() {
        text += &format!(" REFERENCES {parent}({})", schema.quoted(key));
    }
    if detail == Detail::Bare {
        return text;
    }
    let unit = column
        .unit
        .as_ref()
        .map(|unit| if unit == "%" { "5% is 0.05".into() } else { format!("in {unit}") });
    let meaning = column.comment.as_ref().map(|comment| shorten(comment, 300));
    let parts = [meaning, unit, column.hint.clone(), sample_values(table, column, detail)];
    text + &comment(parts.into_iter().flatten().collect())
}

/// The table's definition, on one line.
pub fn definition(schema: &Schema, table: &Table, detail: Detail) -> String {
    let columns: Vec<_> = table
        .columns
        .iter()
        .map(|column| column_definition(schema, table, column, detail))
        .collect();
    let mut remarks = Vec::new();
    if detail != Detail::Bare {
        let all =
            table.title.iter().chain(&table.comment).chain(&table.footnotes).chain(&table.hints);
        remarks.extend(all.map(|remark| shorten(remark, 300)));
    }
    format!(
        "CREATE TABLE {} ({});{}",
        schema.table_name(table),
        columns.join(", "),
        comment(remarks)
    )
}
