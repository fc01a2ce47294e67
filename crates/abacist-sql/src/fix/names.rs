//! Mends the names in a query that has failed: one that is misspelt, on the wrong table, or
//! ambiguous.

use super::{Fixer, joins::add_table, paths::distance};
use crate::{
    block::{Block, Reference, Scope, Source, as_column, parser, replace},
    schema::{Field, Pairing, Schema, loose},
};
use abacist_data::Table;
use sqlparser::ast::{Expr, TableFactor};

/// `sql` with the dialect's quotes in place of backticks, and around each name that needs them and has none.
pub(super) fn with_quotes(sql: &str, schema: &Schema) -> String {
    let mut names: Vec<_> = schema.fields().map(|field| field.column.name.as_str()).collect();
    names.retain(|name| name.contains(|c: char| !c.is_alphanumeric() && c != '_'));
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    let sql = sql.replace('`', &schema.dialect.quote().to_string());
    let (mut quoted, mut rest, mut open) = (String::new(), &*sql, None);
    while let Some(next) = rest.chars().next() {
        let starts_a_word =
            open.is_none() && !quoted.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        if let Some(name) = names.iter().find(|name| starts_a_word && rest.starts_with(**name)) {
            quoted += &schema.quoted(name);
            rest = &rest[name.len()..];
            continue;
        }
        if open == Some(next) {
            open = None;
        } else if open.is_none() && ['\'', '"', '`'].contains(&next) {
            open = Some(next);
        }
        quoted.push(next);
        rest = &rest[next.len_utf8()..];
    }
    quoted
}

pub(super) fn fix(block: &mut Block, fixer: &mut Fixer) {
    fix_tables(block, fixer);
    let (schema, scope) = (block.schema, block.scope());
    let mut missing = Vec::new();
    block.expressions_outside_from(|expr| missing.extend(table_to_add(expr, schema, &scope)));
    for table in missing {
        add_table(block, table);
    }
    let (scope, mut qualified) = (block.scope(), Vec::new());
    block.expressions_outside_from(|expr| {
        qualified.extend(scope.field(expr).map(|(_, field)| field))
    });
    block.expressions(|expr| {
        let before = expr.to_string();
        if let Some(after) = corrected(expr, schema, &scope, &qualified)
            && after != before
            && replace(expr, &after, schema.dialect)
        {
            fixer.note(format!("{before} is read as {after}"));
        }
    });
}

/// Corrects a table's name that lacks its schema, or has the wrong number or case.
fn fix_tables(block: &mut Block, fixer: &mut Fixer) {
    let Block { schema, select, with_names, .. } = block;
    for from in &mut select.from {
        for relation in [&mut from.relation]
            .into_iter()
            .chain(from.joins.iter_mut().map(|join| &mut join.relation))
        {
            let TableFactor::Table { name, args: None, .. } = relation else { continue };
            let written = name.to_string();
            let bare = written.rsplit('.').next().unwrap_or_default();
            let mut alike =
                schema.tables.iter().filter(|table| loose(table.bare_name()) == loose(bare));
            let (Some(table), None) = (alike.next(), alike.next()) else { continue };
            let right = schema.table_name(table);
            let is_right = if right.contains(schema.dialect.quote()) {
                right == written
            } else {
                schema.table(&written).is_some()
            };
            if !is_right
                && !with_names.contains(&written.to_lowercase())
                && let Some(parsed) = parser(&right, schema.dialect)
                    .and_then(|mut parser| parser.parse_object_name(false).ok())
            {
                fixer.note(format!("the table {written} is read as {right}"));
                *name = parsed;
            }
        }
    }
}

/// The column of `table` that `name` stands for, perhaps with the table's name before it or left out.
fn column_like<'a>(table: &'a Table, name: &str) -> Option<Field<'a>> {
    let (wanted, own) = (loose(name), loose(table.bare_name()));
    let mut alike = table.columns.iter().filter(|column| loose(&column.name) == wanted);
    let column = match (table.column(name), alike.next(), alike.next()) {
        (Some(exact), ..) | (None, Some(exact), None) => exact,
        _ => {
            table.columns.iter().find(|column| format!("{own}{}", loose(&column.name)) == wanted)?
        }
    };
    if wanted.is_empty() { None } else { Some(Field { table, column }) }
}

/// The table that has a column which no source has: the nearest by keys, if one is nearest.
fn table_to_add<'a>(expr: &Expr, schema: &Schema<'a>, scope: &Scope<'a>) -> Option<&'a Table> {
    let (qualifier, name) = as_column(expr)?;
    let present: Vec<_> = scope.sources.iter().filter_map(|source| source.table).collect();
    if !matches!(scope.resolve(expr)?, Reference::Missing) {
        return None;
    }
    let named = qualifier
        .and_then(|own| schema.table(&own.value))
        .filter(|table| table.column(&name.value).is_some());
    if let Some(table) = named {
        return Some(table);
    }
    if present.iter().any(|table| column_like(table, &name.value).is_some()) {
        return None;
    }
    let holders =
        schema.tables.iter().copied().filter(|table| column_like(table, &name.value).is_some());
    let mut holders: Vec<_> =
        holders.filter_map(|table| Some((distance(schema, &present, table)?, table))).collect();
    holders.sort_by_key(|(distance, _)| *distance);
    match holders[..] {
        [(nearest, _), (next, _), ..] if nearest == next => None,
        _ => holders.first().map(|(_, table)| *table),
    }
}

/// How the column `expr` should be written. `used` are the columns that the query names clearly.
fn corrected<'a>(
    expr: &Expr,
    schema: &Schema<'a>,
    scope: &Scope<'a>,
    used: &[Field<'a>],
) -> Option<String> {
    let (qualifier, name) = as_column(expr)?;
    let holders = scope
        .sources
        .iter()
        .filter_map(|source| Some((source, column_like(source.table?, &name.value)?)));
    let mut holders: Vec<_> = holders.collect();
    match scope.resolve(expr)? {
        Reference::Elsewhere => return None,
        // PostgreSQL minds the case of a name in quotes, and lowers any other.
        Reference::Own(_, field) => {
            let right = schema.quoted(&field.column.name);
            let is_right = match name.quote_style {
                Some(mark) => mark == schema.dialect.quote() && name.value == field.column.name,
                None => !right.starts_with(schema.dialect.quote()),
            };
            if is_right {
                return None;
            }
            return Some(qualifier.map_or(right.clone(), |own| format!("{own}.{right}")));
        }
        Reference::Missing | Reference::Ambiguous => {}
    }
    let is_named = |(source, field): &(&Source, Field)| {
        qualifier.is_some_and(|own| {
            own.value.eq_ignore_ascii_case(&source.name.value)
                || loose(&own.value) == loose(field.table.bare_name())
        })
    };
    if holders.iter().any(is_named) {
        holders.retain(is_named);
    } else if holders.iter().any(|(_, field)| used.contains(field)) {
        holders.retain(|(_, field)| used.contains(field));
    }
    let Some(&(source, field)) = holders.first() else {
        // SQLite's habit of double quotes around a text.
        let is_a_text = qualifier.is_none() && name.quote_style == Some('"');
        let is_stored = schema.fields().any(|field| {
            field.column.values.iter().any(|value| value.eq_ignore_ascii_case(&name.value))
        });
        return if is_a_text && is_stored {
            Some(format!("'{}'", name.value.replace('\'', "''")))
        } else {
            None
        };
    };
    // Any of several will do if they are the two ends of a key, and so have the same value.
    let is_the_same = |(_, other): &(_, Field<'a>)| {
        *other == field
            || schema.pairing(field, *other) == Pairing::Sound
                && field.column.references.is_some() | other.column.references.is_some()
    };
    if !holders.iter().all(is_the_same) {
        return None;
    }
    let column = schema.quoted(&field.column.name);
    Some(if scope.sources.len() == 1 && qualifier.is_none() {
        column
    } else {
        format!("{}.{column}", source.name)
    })
}
