//! Mends what SQL does otherwise than a person expects: it divides integers with no remainder, sorts
//! NULL and numbers in text oddly, and lets one NULL empty a `NOT IN`.

use super::{Fixer, Trigger};
use crate::{
    block::{
        Block, Scope, add_condition, as_call, as_column, as_text, each_block, expression_of,
        own_expressions, replace,
    },
    schema::{Dialect, Field},
};
use abacist_types::pattern;
use sqlparser::ast::{
    BinaryOperator::{Divide, Gt, GtEq, Lt, LtEq, Minus, Multiply, Plus},
    Expr, GroupByExpr, InTarget, OrderByKind, OrderBySort, Select, SelectItem, SetExpr,
};

/// Words with which a question asks for a division that drops the remainder.
const WHOLE: &[&str] = &[
    "whole",
    "full",
    "complete",
    "integer",
    "floor",
    "truncate",
    "truncated",
    "remainder",
    "decade",
    "century",
    "bucket",
    "band",
];

pub(super) fn fix(block: &mut Block, fixer: &mut Fixer) {
    let scope = block.scope();
    let divides_to_integers = matches!(block.schema.dialect, Dialect::Postgres | Dialect::Sqlite);
    if divides_to_integers && !fixer.asks(WHOLE) {
        keep_remainders(block, &scope, fixer);
    }
    compare_as_numbers(block, &scope, fixer);
    put_nulls_last(block, &scope, fixer);
    keep_nulls_out_of_not_in(block, fixer);
    if fixer.trigger == Trigger::Failed {
        round_any_number(block, fixer);
    }
}

fn is_an_integer(expr: &Expr, scope: &Scope) -> bool {
    match expr {
        Expr::Value(value) => value.to_string().bytes().all(|byte| byte.is_ascii_digit()),
        Expr::Nested(inner) => is_an_integer(inner, scope),
        Expr::BinaryOp { left, op: Plus | Minus | Multiply, right } => {
            is_an_integer(left, scope) && is_an_integer(right, scope)
        }
        Expr::Case { conditions, else_result, .. } => conditions
            .iter()
            .map(|when| &when.result)
            .chain(else_result.as_deref())
            .all(|result| is_an_integer(result, scope)),
        Expr::Subquery(query) => match &*query.body {
            SetExpr::Select(select) => select
                .projection
                .first()
                .and_then(expression_of)
                .and_then(as_call)
                .is_some_and(|call| call.name == "count"),
            _ => false,
        },
        _ => match as_call(expr) {
            Some(call) if call.name == "count" => true,
            Some(call)
                if ["sum", "min", "max", "nullif", "coalesce", "abs"].contains(&&*call.name) =>
            {
                call.arguments.iter().all(|argument| is_an_integer(argument, scope))
            }
            Some(_) => false,
            None => scope.field(expr).is_some_and(|(_, field)| field.column.is_integer()),
        },
    }
}

/// The text of what `select` groups by, with the expressions that its aliases and numbers stand for.
fn grouped_text(select: &Select) -> String {
    let GroupByExpr::Expressions(groups, _) = &select.group_by else { return String::new() };
    let mut texts: Vec<_> = groups.iter().map(|group| group.to_string()).collect();
    for (item, number) in select.projection.iter().zip(1..) {
        let name = match item {
            SelectItem::ExprWithAlias { alias, .. } => alias.to_string(),
            _ => String::new(),
        };
        if texts.iter().any(|text| text.eq_ignore_ascii_case(&name) || *text == number.to_string())
        {
            texts.push(item.to_string());
        }
    }
    texts.join(", ")
}

fn keep_remainders(block: &mut Block, scope: &Scope, fixer: &mut Fixer) {
    let (dialect, is_outermost) = (block.schema.dialect, block.is_outermost);
    let (written, groups) = (block.select.to_string(), grouped_text(block.select));
    let is_meant_whole = |left: &Expr, right: &Expr| {
        let division = format!("{left} / {right}");
        let is_by_a_constant = matches!(right, Expr::Value(_));
        // `year / 10 * 10`, `(month - 1) / 3` and `year / 10 = 199` put rows into bands.
        let makes_bands = groups.contains(&division)
            || written.contains(&format!("/ {right} * {right}"))
            || written.contains(&format!("/ {right}) * {right}"))
            || is_by_a_constant && written.contains(&format!("{division} = "))
            || is_by_a_constant && pattern(r"^\(.* [-+] \d+\)$").is_match(&left.to_string());
        // `(SELECT count(*) / 2 …)` is the place of a row, as for a median.
        let finds_a_row = is_by_a_constant
            && !is_outermost
            && as_call(left).is_some_and(|call| call.name == "count");
        makes_bands || finds_a_row || written.contains(&format!("{left} % {right}"))
    };
    block.expressions(|expr| {
        if let Expr::BinaryOp { left, op: Divide, right } = &*expr
            && is_an_integer(left, scope)
            && is_an_integer(right, scope)
            && !is_meant_whole(left, right)
        {
            replace(expr, &format!("1.0 * {left} / {right}"), dialect);
            fixer.note("a division of two integers keeps its remainder".into());
        }
    });
}

/// Whether every value of a text column is a number, with no zero before it as a code has.
fn holds_numbers(field: Field) -> bool {
    let is_a_number = |value: &String| {
        value.bytes().all(|byte| byte.is_ascii_digit() || b".-".contains(&byte))
            && value.parse::<f64>().is_ok()
            && !(value.starts_with('0') && value[1..].starts_with(|c: char| c.is_ascii_digit()))
    };
    let column = field.column;
    // A period such as `202401` sorts rightly as text, and may be compared with just its year.
    let are_periods = || {
        let period = pattern(r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?$");
        column.values.iter().all(|value| period.is_match(value))
    };
    column.is_text()
        && !column.has_more_values
        && column.values.iter().all(is_a_number)
        && !are_periods()
}

fn compare_as_numbers(block: &mut Block, scope: &Scope, fixer: &mut Fixer) {
    let dialect = block.schema.dialect;
    let kind =
        if matches!(dialect, Dialect::DuckDb | Dialect::MySql) { "DOUBLE" } else { "NUMERIC" };
    let mut cast = |expr: &mut Expr| {
        let Some((_, field)) = scope.field(expr).filter(|(_, field)| holds_numbers(*field)) else {
            return false;
        };
        fixer.note(format!("{field} holds numbers as text, and is compared as numbers"));
        replace(expr, &format!("CAST({expr} AS {kind})"), dialect)
    };
    block.expressions(|expr| match expr {
        Expr::BinaryOp { left, op: Gt | GtEq | Lt | LtEq, right } => {
            if cast(left)
                && let Some(number) = as_text(right).and_then(|text| text.parse::<f64>().ok())
            {
                replace(right, &number.to_string(), dialect);
            }
        }
        Expr::Function(_)
            if as_call(expr).is_some_and(|call| {
                ["min", "max"].contains(&&*call.name)
                    && call.arguments.len() == 1
                    && as_column(call.arguments[0]).is_some()
            }) =>
        {
            own_expressions(expr, |argument| _ = cast(argument));
        }
        _ => {}
    });
    // With DISTINCT, PostgreSQL sorts only by what is selected.
    if let Some(order_by) = block.order_by
        && let OrderByKind::Expressions(terms) = &mut order_by.kind
        && block.select.distinct.is_none()
    {
        terms.iter_mut().for_each(|term| _ = cast(&mut term.expr));
    }
}

/// The highest or the lowest of something is never a row that lacks it.
fn put_nulls_last(block: &mut Block, scope: &Scope, fixer: &mut Fixer) {
    let Some(OrderByKind::Expressions(terms)) =
        block.order_by.as_mut().map(|order_by| &mut order_by.kind)
    else {
        return;
    };
    let (Some(first), true) = (terms.first_mut(), block.has_limit) else { return };
    let is_descending = first.options.sort == Some(OrderBySort::Desc);
    let has_nulls_first = match block.schema.dialect {
        Dialect::Postgres => is_descending,
        Dialect::Sqlite | Dialect::MySql => !is_descending,
        Dialect::DuckDb => false,
    };
    let aliased = block.select.projection.iter().find_map(|item| match item {
        SelectItem::ExprWithAlias { expr, alias }
            if first.expr.to_string() == alias.to_string() =>
        {
            Some(expr)
        }
        _ => None,
    });
    let (mut sorted_by, mut has_nulls) = (aliased.unwrap_or(&first.expr).clone(), false);
    own_expressions(&mut sorted_by, |expr| {
        has_nulls |= scope.field(expr).is_some_and(|(_, field)| field.column.nulls > 0)
    });
    let is_a_count = as_call(&sorted_by).is_some_and(|call| call.name == "count");
    let is_settled = first.options.nulls_first.is_some() || matches!(first.expr, Expr::IsNull(_));
    if !has_nulls_first || !has_nulls || is_a_count || is_settled {
        return;
    }
    fixer.note(format!("rows that have no {} are sorted last", first.expr));
    if block.schema.dialect == Dialect::MySql {
        // MySQL has no `NULLS LAST`.
        let mut nulls_last = first.clone();
        nulls_last.expr = Expr::IsNull(Box::new(Expr::Nested(Box::new(sorted_by))));
        terms.insert(0, nulls_last);
    } else {
        first.options.nulls_first = Some(false);
    }
}

fn keep_nulls_out_of_not_in(block: &mut Block, fixer: &mut Fixer) {
    let schema = block.schema;
    block.expressions(|expr| {
        let Expr::In { target: InTarget::Subquery(query), negated: true, .. } = expr else {
            return;
        };
        let mut is_outermost = query.with.is_none() && matches!(*query.body, SetExpr::Select(_));
        each_block(query, schema, |inner| {
            if std::mem::take(&mut is_outermost)
                && let Some(listed) = inner.select.projection.first().and_then(expression_of)
                && let Some((_, field)) = inner.scope().field(listed)
                && field.column.nulls > 0
                && !inner.select.to_string().contains("IS NOT NULL")
            {
                add_condition(inner.select, &format!("{listed} IS NOT NULL"), schema.dialect);
                fixer.note(format!(
                    "NULLs of {field} are left out of a NOT IN, which one of them would empty"
                ));
            }
        });
    });
}

/// PostgreSQL rounds only a `numeric` to some digits.
fn round_any_number(block: &mut Block, fixer: &mut Fixer) {
    if block.schema.dialect != Dialect::Postgres {
        return;
    }
    block.expressions(|expr| {
        if let Some(call) = as_call(expr).filter(|call| call.name == "round")
            && let [number, digits] = call.arguments[..]
        {
            replace(
                expr,
                &format!("round(CAST({number} AS NUMERIC), {digits})"),
                Dialect::Postgres,
            );
            fixer.note("a number is made numeric before it is rounded".into());
        }
    });
}
