//! Mends a filter on a text that the data holds in another spelling, or in another column.

use super::{Fixer, joins::add_table, paths::distance};
use crate::{
    block::{Block, as_text, replace},
    schema::{Dialect, Field, Pairing, Schema},
};
use abacist_data::{Table, folded_words, stems};
use sqlparser::ast::{BinaryOperator, Expr, InTarget};
use std::{collections::HashSet, ops::Range};

fn key_of(text: &str) -> String {
    folded_words(text).join(" ")
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The stored values that `text` stands for, if it is none itself. A text that differs in a letter is
/// another term, and so is a code that differs in its punctuation, such as `A+` and `A-`.
fn spellings<'a>(field: Field<'a>, text: &str, fixer: &Fixer) -> Vec<&'a str> {
    let values = field.column.values.iter().map(String::as_str);
    let key = key_of(text);
    if !text.contains(char::is_alphabetic) || values.clone().any(|value| value == text) {
        return Vec::new();
    }
    // `desks` stands for `Desk`, but `Sudan` may not stand for `South Sudan`.
    let is_named = |value: &str| {
        (fixer.named_values.iter())
            .any(|found| !found.is_partial && found.value == value && key_of(&found.phrase) == key)
    };
    let is_spelt_so = |value: &&str| {
        abacist_data::folded(value) == abacist_data::folded(text)
            || key.len() > 3 && key_of(value) == key
    };
    // Of a column that is not all known, only what the index has found is certain.
    let alike: Vec<_> = values
        .clone()
        .filter(is_spelt_so)
        .filter(|value| !field.column.has_more_values || is_named(value))
        .collect();
    if !alike.is_empty() {
        return alike;
    }
    let named: Vec<_> = values.filter(|value| is_named(value)).collect();
    if named.len() == 1 { named } else { Vec::new() }
}

/// Whether the question names the column next to `text`, as in "the first name Taylor".
fn is_named_beside(field: Field, text: &str, fixer: &Fixer) -> bool {
    let places = |phrase: &str| {
        let words = stems(phrase);
        let starts = (0..fixer.asked.len()).filter(|&at| fixer.asked[at..].starts_with(&words));
        Vec::from_iter(starts.map(|start| start..start + words.len()))
    };
    let (names, values) = (places(&field.column.name), places(text));
    let gap = |one: &Range<usize>, other: &Range<usize>| {
        one.start.max(other.start).saturating_sub(one.end.min(other.end))
    };
    names.iter().any(|name| values.iter().any(|value| gap(name, value) <= 1))
}

/// The nearest other column that holds `text`, if `field` does not, and the two are of different things.
/// A city that is only in `billing_city` does not make `shipping_city` the wrong column.
fn true_holder<'a>(
    schema: &Schema<'a>,
    present: &[&'a Table],
    field: Field<'a>,
    text: &str,
    fixer: &Fixer,
) -> Option<Field<'a>> {
    let holds = |own: &Field| {
        own.column.values.iter().any(|value| value == text)
            || !spellings(*own, text, fixer).is_empty()
    };
    let is_asked = fixer
        .named_values
        .iter()
        .any(|found| [&found.phrase, &found.value].iter().any(|own| key_of(own) == key_of(text)));
    let is_known = if field.column.is_text() {
        !field.column.has_more_values && !field.column.values.is_empty()
    } else {
        field.column.is_number()
    };
    if !is_asked || !is_known || !text.contains(char::is_alphabetic) || holds(&field) {
        return None;
    }
    if field.column.is_text() && is_named_beside(field, text, fixer) {
        return None;
    }
    let steps_to = |own: &Field| {
        if present.iter().any(|table| table.name == own.table.name) {
            Some(0)
        } else {
            distance(schema, present, own.table)
        }
    };
    let mut holders: Vec<_> =
        schema.fields().filter(holds).filter_map(|own| Some((steps_to(&own)?, own))).collect();
    holders.sort_by_key(|(steps, _)| *steps);
    let holder = match holders[..] {
        // The two ends of a key have the same values.
        [(nearest, one), (next, other), ..]
            if nearest == next && schema.pairing(one, other) != Pairing::Sound =>
        {
            return None;
        }
        _ => holders.first()?.1,
    };
    // An order's `status` is not its subscription's, though a city's `name` may be its country's.
    let is_a_category_of_each =
        holder.column.name.eq_ignore_ascii_case(&field.column.name) && !holder.column.is_unique;
    let own: HashSet<_> = field.column.values.iter().collect();
    let shares_values = holder.column.values.iter().any(|value| own.contains(value));
    if is_a_category_of_each || shares_values { None } else { Some(holder) }
}

/// The column and the text, if `expr` tests whether they are equal, or are not.
fn as_comparison(expr: &Expr) -> Option<(&Expr, &str, bool)> {
    match expr {
        Expr::BinaryOp { left, op: op @ (BinaryOperator::Eq | BinaryOperator::NotEq), right } => {
            Some((left, as_text(right)?, *op == BinaryOperator::NotEq))
        }
        _ => None,
    }
}

fn move_to_their_columns(block: &mut Block, fixer: &mut Fixer) {
    let (schema, scope) = (block.schema, block.scope());
    let present: Vec<_> = scope.sources.iter().filter_map(|source| source.table).collect();
    let mut moves = Vec::new();
    block.expressions(|expr| {
        if let Some((column, text, _)) = as_comparison(expr)
            && let Some((_, field)) = scope.field(column)
            && let Some(holder) = true_holder(schema, &present, field, text, fixer)
        {
            moves.push((field, text.to_owned(), holder));
        }
    });
    for (field, text, holder) in moves {
        add_table(block, holder.table);
        let scope = block.scope();
        let source = scope
            .sources
            .iter()
            .find(|source| source.table.is_some_and(|own| own.name == holder.table.name));
        let Some(source) = source else { continue };
        block.expressions(|expr| {
            let is_it = as_comparison(expr).is_some_and(|(column, own, _)| {
                own == text && scope.field(column).is_some_and(|(_, own)| own == field)
            });
            if let (true, Expr::BinaryOp { left, .. }) = (is_it, expr) {
                replace(
                    left,
                    &format!("{}.{}", source.name, schema.quoted(&holder.column.name)),
                    schema.dialect,
                );
                fixer.note(format!(
                    "{} is looked for in {holder}, since {field} does not hold it",
                    literal(&text)
                ));
            }
        });
    }
}

pub(super) fn fix(block: &mut Block, fixer: &mut Fixer) {
    move_to_their_columns(block, fixer);
    let (dialect, scope) = (block.schema.dialect, block.scope());
    block.expressions(|expr| {
        let (column, texts, is_negated) = match &*expr {
            Expr::In { expr: column, target: InTarget::List(items), negated, .. } => {
                let Some(texts) = items.iter().map(as_text).collect::<Option<Vec<_>>>() else {
                    return;
                };
                (&**column, texts, *negated)
            }
            Expr::Like { negated: false, expr: column, pattern, escape_char: None, .. }
                if matches!(dialect, Dialect::Postgres | Dialect::DuckDb) =>
            {
                let (Some((_, field)), Some(text)) = (scope.field(column), as_text(pattern)) else {
                    return;
                };
                let (part, values) = (text.trim_matches('%'), &field.column.values);
                if !field.column.has_more_values
                    && !values.iter().any(|value| value.contains(part))
                    && values
                        .iter()
                        .any(|value| value.to_lowercase().contains(&part.to_lowercase()))
                {
                    fixer.note(format!(
                        "{pattern} is looked for in any case, since {field} has it only in another"
                    ));
                    replace(expr, &format!("{column} ILIKE {pattern}"), dialect);
                }
                return;
            }
            other => match as_comparison(other) {
                Some((column, text, is_negated)) => (column, vec![text], is_negated),
                None => return,
            },
        };
        let Some((_, field)) = scope.field(column) else { return };
        let (mut stored, mut is_changed) = (Vec::new(), false);
        for text in texts {
            let found: Vec<_> = spellings(field, text, fixer).into_iter().map(literal).collect();
            if found.is_empty() {
                stored.push(literal(text));
            } else {
                fixer.note(format!(
                    "{} is spelt {} in {field}",
                    literal(text),
                    found.join(" and ")
                ));
                stored.extend(found);
                is_changed = true;
            }
        }
        let sql = match (&stored[..], is_negated) {
            _ if !is_changed => return,
            ([only], _) => format!("{column} {} {only}", if is_negated { "<>" } else { "=" }),
            (all, _) => format!(
                "{column} {} ({})",
                if is_negated { "NOT IN" } else { "IN" },
                all.join(", ")
            ),
        };
        replace(expr, &sql, dialect);
    });
}
