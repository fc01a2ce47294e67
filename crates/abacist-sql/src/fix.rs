//! Mends the mistakes in a query that have just one sensible correction. Where there are two, the
//! query is left as it is, for the model to repair or a check to doubt.

mod arithmetic;
mod division;
mod groups;
mod joins;
mod names;
mod paths;
mod shape;
mod values;

pub(crate) use joins::is_named;

use crate::{
    block::{each_block, parse},
    schema::Schema,
};
use abacist_data::{ValueMatch, stems};

/// What came of the query as the model wrote it. The worse that is, the more may be changed.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Trigger {
    /// It has not run, and may be right.
    NotRun,
    FoundNothing,
    Failed,
}

#[derive(Debug)]
pub struct FixedQuery {
    pub sql: String,
    /// What was changed, in words for the user.
    pub changes: Vec<String>,
}

/// What each fix knows beside the query, and where it says what it has done.
struct Fixer<'q> {
    /// The question's words, in the singular.
    asked: Vec<String>,
    /// The stored values that the question names.
    named_values: &'q [ValueMatch],
    trigger: Trigger,
    changes: Vec<String>,
}

impl Fixer<'_> {
    fn note(&mut self, change: String) {
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }

    fn asks(&self, words: &[&str]) -> bool {
        self.asked.iter().any(|word| words.contains(&word.as_str()))
    }
}

/// `sql` with its mistakes mended. `None` if it has none that can be, or is not one query.
pub fn fix(
    sql: &str,
    schema: &Schema,
    question: &str,
    named_values: &[ValueMatch],
    trigger: Trigger,
) -> Option<FixedQuery> {
    let mut fixer = Fixer { asked: stems(question), named_values, trigger, changes: Vec::new() };
    let mut query = parse(sql, schema.dialect);
    if query.is_none() && trigger == Trigger::Failed {
        query = parse(&names::with_quotes(sql, schema), schema.dialect);
        fixer.note("names that need quotes are given them".into());
    }
    let query = query?;
    let mut query = shape::fixed(&query, schema.dialect, &mut fixer).unwrap_or(query);
    let mut has_an_unlinked_table = false;
    each_block(&mut query, schema, |block| {
        let unlinked = joins::count_unlinked(block);
        if trigger == Trigger::Failed {
            names::fix(block, &mut fixer);
        }
        values::fix(block, &mut fixer);
        joins::fix(block, &mut fixer);
        has_an_unlinked_table |= joins::count_unlinked(block) > unlinked;
        division::fix(block, &mut fixer);
        arithmetic::fix(block, &mut fixer);
        groups::fix(block, &mut fixer);
    });
    // SQLite would run that as a cross join, and count each row many times.
    if fixer.changes.is_empty() || has_an_unlinked_table {
        return None;
    }
    let fixed = query.to_string();
    if schema.dialect.has_escapes(sql) || schema.dialect.has_escapes(&fixed) {
        return None;
    }
    // The parser drops comments, and one may say what the model has assumed.
    let comments = sql.lines().filter(|line| line.trim_start().starts_with("--"));
    let comments: String = comments.map(|line| format!("{}\n", line.trim())).collect();
    Some(FixedQuery { sql: format!("{comments}{fixed};"), changes: fixer.changes })
}
