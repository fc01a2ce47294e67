//! Mends what SQL does otherwise than a person expects: it sorts NULL and numbers in text oddly, and
//! lets one NULL empty a `NOT IN`.

use super::{Fixer, Trigger};
use crate::{
    block::{
        Block, Scope, add_condition, as_call, as_column, as_text, each_block, expression_of,
        own_expressions, replace, selected,
    },
    schema::{Dialect, Field},
};
use abacist_types::pattern;
use sqlparser::ast::{
    BinaryOperator::{Gt, GtEq, Lt, LtEq},
    Expr, InTarget, OrderByKind, OrderBySort, SetExpr,
};

pub(super) fn fix(block: &mut Block, fixer: &mut Fixer) {
    let scope = block.scope();
    compare_as_numbers(block, &scope, fixer);
    put_nulls_last(block, &scope, fixer);
    keep_nulls_out_of_not_in(block, fixer);
    if fixer.trigger == Trigger::Failed {
        round_any_number(block, fixer);
    }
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
    let (mut sorted_by, mut has_nulls) =
        (selected(block.select, &first.expr).unwrap_or(&first.expr).clone(), false);
    own_expressions(&mut sorted_by, |expr| {
        has_nulls |= scope.field(expr).is_some_and(|(_, field)| field.column.nulls > 0)
    });
    let is_a_count = as_call(&sorted_by).is_some_and(|call| call.name == "count");
    let is_settled = first.options.nulls_first.is_some() || matches!(first.expr, Expr::IsNull(_));
    if !has_nulls_first || !has_nulls || is_a_count || is_settled {
        return;
    }
    fixer.note(format!("rows that have no {sorted_by} are sorted last"));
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
