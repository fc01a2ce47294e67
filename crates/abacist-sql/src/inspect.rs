//! Looks for faults of logic in a query that runs.

use crate::{
    block::{Block, Scope, as_call, condition_of, conjuncts, each_block, own_expressions, parse},
    fix::is_named,
    schema::{Field, Pairing, Schema},
};
use abacist_data::stems;
use sqlparser::ast::GroupByExpr;

/// What a query's tree shows, in words for the user.
#[derive(Debug, Default)]
pub struct Findings {
    /// A join repeats the rows that a count, a sum or an average goes over.
    pub multiplied_rows: Option<String>,
    /// A join is on columns that are no pair of keys.
    pub join_on_no_key: Option<String>,
    /// A table is joined that the query does not use, and that the question does not name.
    pub needless_join: Option<String>,
    /// The keys on which it joins that were found in the data, and are not declared.
    pub found_keys: Vec<String>,
}

/// Two columns that a `SELECT` equates, each with the index of its source.
type Link<'a> = [(usize, Field<'a>); 2];

pub fn inspect(sql: &str, schema: &Schema, question: &str) -> Findings {
    let (mut findings, asked) = (Findings::default(), stems(question));
    let Some(mut query) = parse(sql, schema.dialect) else { return findings };
    each_block(&mut query, schema, |block| {
        let scope = block.scope();
        let conditions = block.joins().filter_map(condition_of).chain(&block.select.selection);
        let links: Vec<_> = conditions
            .flat_map(conjuncts)
            .filter_map(|condition| scope.equated(condition))
            .collect();
        for [(_, one), (_, other)] in &links {
            if schema.pairing(*one, *other) != Pairing::Sound
                && one.table.name != other.table.name
                && !schema.keys().is_empty()
            {
                findings.join_on_no_key =
                    Some(format!("it joins {one} to {other}, which are no pair of keys"));
            }
            for (child, parent) in [(one, other), (other, one)] {
                if child.column.is_reference_found && schema.parent_of(*child) == Some(*parent) {
                    findings.found_keys.push(format!("{child} refers to {parent}"));
                }
            }
        }
        findings.multiplied_rows =
            findings.multiplied_rows.take().or(multiplied_rows(block, &scope, &links));
        findings.needless_join =
            findings.needless_join.take().or(needless_join(block, &scope, &links, &asked));
    });
    findings.found_keys.dedup();
    findings
}

/// The source that repeats each row of the source `start`: one that a chain of joins reaches on a
/// column that is not unique.
fn repeater<'a>(start: usize, links: &[Link<'a>]) -> Option<Field<'a>> {
    let mut reached = vec![start];
    let mut ways =
        links.iter().flat_map(|&[one, other]| [[one, other], [other, one]]).collect::<Vec<_>>();
    while let Some(at) =
        ways.iter().position(|[from, to]| reached.contains(&from.0) && !reached.contains(&to.0))
    {
        let [_, (to, field)] = ways.remove(at);
        if !field.column.is_unique && field.column.references.is_some() {
            return Some(field);
        }
        reached.push(to);
    }
    None
}

fn multiplied_rows<'a>(
    block: &mut Block<'_, 'a>,
    scope: &Scope<'a>,
    links: &[Link<'a>],
) -> Option<String> {
    let mut grouped = Vec::new();
    if let GroupByExpr::Expressions(groups, _) = &block.select.group_by {
        grouped.extend(groups.iter().filter_map(|expr| Some(scope.field(expr)?.0)));
    }
    let mut found = None;
    block.expressions_outside_from(|expr| {
        let Some(call) = as_call(expr)
            .filter(|call| ["sum", "avg", "count"].contains(&&*call.name) && !call.is_distinct)
        else {
            return;
        };
        let mut sources = Vec::new();
        for argument in &call.arguments {
            own_expressions(&mut (*argument).clone(), |part| {
                sources.extend(scope.field(part).map(|(at, _)| at))
            });
        }
        if sources.is_empty() {
            sources.extend(0..scope.sources.len());
        }
        // It is sound if one of its tables has each row once, as `sum(line.quantity * item.price)` has.
        let repeaters: Option<Vec<_>> = sources.iter().map(|&at| repeater(at, links)).collect();
        let Some(field) = repeaters.and_then(|all| all.first().copied()) else { return };
        // To group by the many side, or by what lies beyond it, shares the rows out on purpose.
        if grouped.iter().all(|at| sources.contains(at)) {
            found = Some(format!("the join on {field} repeats the rows that {expr} goes over"));
        }
    });
    found
}

fn needless_join<'a>(
    block: &mut Block<'_, 'a>,
    scope: &Scope<'a>,
    links: &[Link<'a>],
    asked: &[String],
) -> Option<String> {
    let mut used = Vec::new();
    block.expressions_outside_from(|expr| used.extend(scope.field(expr).map(|(at, _)| at)));
    if used.is_empty() || block.select.to_string().contains('*') {
        return None;
    }
    for (at, source) in scope.sources.iter().enumerate() {
        let ends: Vec<_> = links.iter().flatten().filter(|(own, _)| *own == at).collect();
        if let ([(_, field)], Some(table)) = (&ends[..], source.table)
            && field.column.references.is_some()
            && !used.contains(&at)
            && !is_named(table, asked, block.schema)
        {
            return Some(format!(
                "it joins {}, which the question does not mention, and which can drop or repeat rows",
                table.name
            ));
        }
    }
    None
}
