//! Rewrites two shapes of query that can never give a row, into what they are always meant as.

use super::{Fixer, Trigger};
use crate::{
    block::{as_call, as_column, conjuncts, expression_of, parse},
    schema::Dialect,
};
use sqlparser::ast::{BinaryOperator, Expr, GroupByExpr, Query, Select, SetExpr};

/// `query` in its right shape, if it has one of the two.
pub(super) fn fixed(query: &Query, dialect: Dialect, fixer: &mut Fixer) -> Option<Query> {
    let SetExpr::Select(select) = &*query.body else { return None };
    if query.with.is_some() || query.order_by.is_some() || query.limit_clause.is_some() {
        return None;
    }
    let (sql, change) = match fixer.trigger {
        Trigger::NotRun => None,
        Trigger::FoundNothing => both_at_once(select, fixer),
        Trigger::Failed => {
            aggregate_of_an_aggregate(select).or_else(|| both_at_once(select, fixer))
        }
    }?;
    let rewritten = parse(&sql, dialect)?;
    fixer.note(change.into());
    Some(rewritten)
}

/// `HAVING count(*) = (SELECT max(count(*)) …)`, which no dialect takes, means the top group.
fn aggregate_of_an_aggregate(select: &Select) -> Option<(String, &'static str)> {
    let Some(Expr::BinaryOp { left, op: BinaryOperator::Eq, right }) = &select.having else {
        return None;
    };
    let Expr::Subquery(subquery) = &**right else { return None };
    let SetExpr::Select(inner) = &*subquery.body else { return None };
    let outer = as_call(expression_of(inner.projection.first()?)?)?;
    if !as_call(outer.arguments.first()?)?.is_aggregate {
        return None;
    }
    let direction = match &*outer.name {
        "max" => "DESC",
        "min" => "ASC",
        _ => return None,
    };
    let rest = Select { having: None, ..select.clone() };
    Some((
        format!("{rest} ORDER BY {left} {direction} LIMIT 1"),
        "the top group is found by sorting",
    ))
}

/// No one row has `a = 1 AND a = 2`. With "both", the question asks for what has a row of each.
fn both_at_once(select: &Select, fixer: &Fixer) -> Option<(String, &'static str)> {
    let conditions = conjuncts(select.selection.as_ref()?);
    let compared = |condition: &Expr| match condition {
        Expr::BinaryOp { left, right, .. }
            if as_column(left).is_some() && matches!(**right, Expr::Value(_)) =>
        {
            Some(left.to_string())
        }
        _ => None,
    };
    let columns: Vec<_> = conditions.iter().map(|condition| compared(condition)).collect();
    let second = (0..columns.len())
        .find(|&at| columns[at].is_some() && columns[..at].contains(&columns[at]))?;
    let first = columns.iter().position(|column| *column == columns[second])?;
    let is_ungrouped =
        matches!(&select.group_by, GroupByExpr::Expressions(groups, _) if groups.is_empty());
    let lists_columns =
        select.projection.iter().all(|item| expression_of(item).and_then(as_column).is_some());
    if !fixer.asks(&["both"]) || !is_ungrouped || !lists_columns {
        return None;
    }
    let without = |left_out: usize| {
        let kept = conditions.iter().enumerate().filter(|(at, _)| *at != left_out);
        let kept: Vec<_> = kept.map(|(_, condition)| condition.to_string()).collect();
        format!("{} WHERE {}", Select { selection: None, ..select.clone() }, kept.join(" AND "))
    };
    Some((
        format!("{} INTERSECT {}", without(second), without(first)),
        "two conditions that no one row can meet are each met by a row of its own",
    ))
}
