//! Mends a division of two integers, whose remainder PostgreSQL and SQLite drop.

use super::Fixer;
use crate::{
    block::{Block, Scope, as_call, expression_of, own_expressions, replace, selected},
    schema::Dialect,
};
use sqlparser::ast::{
    BinaryOperator::{Divide, Eq, Minus, Modulo, Multiply, NotEq, Plus},
    Expr, GroupByExpr, Select, SetExpr,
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

#[derive(Clone, Copy)]
struct Division<'e> {
    dividend: &'e Expr,
    divisor: &'e Expr,
}

impl<'e> Division<'e> {
    fn of(expr: &'e Expr) -> Option<Self> {
        match without_brackets(expr) {
            Expr::BinaryOp { left, op: Divide, right } => {
                Some(Self { dividend: left, divisor: right })
            }
            _ => None,
        }
    }

    fn is_by_a_constant(self) -> bool {
        matches!(self.divisor, Expr::Value(_))
    }

    fn to_expression(self) -> Expr {
        let [left, right] = [self.dividend, self.divisor].map(|side| Box::new(side.clone()));
        Expr::BinaryOp { left, op: Divide, right }
    }
}

pub(super) fn fix(block: &mut Block, fixer: &mut Fixer) {
    let (dialect, scope) = (block.schema.dialect, block.scope());
    if !matches!(dialect, Dialect::Postgres | Dialect::Sqlite) || fixer.asks(WHOLE) {
        return;
    }
    let mut meant_whole = grouped_divisions(block.select);
    let is_outermost = block.is_outermost;
    block.expressions(|expr| {
        meant_whole.extend(whole_division_in(expr, is_outermost).map(Division::to_expression));
    });
    block.expressions(|expr| {
        if let Expr::BinaryOp { left, op: Divide, right } = &*expr
            && is_an_integer(left, &scope)
            && is_an_integer(right, &scope)
            && !meant_whole.contains(expr)
        {
            replace(expr, &format!("1.0 * {left} / {right}"), dialect);
            fixer.note("a division of two integers keeps its remainder".into());
        }
    });
}

fn without_brackets(expr: &Expr) -> &Expr {
    match expr {
        Expr::Nested(inner) => without_brackets(inner),
        other => other,
    }
}

/// The divisions in what `select` groups by, which put its rows into bands.
fn grouped_divisions(select: &Select) -> Vec<Expr> {
    let GroupByExpr::Expressions(terms, _) = &select.group_by else { return Vec::new() };
    let mut divisions = Vec::new();
    for term in terms {
        own_expressions(&mut selected(select, term).unwrap_or(term).clone(), |expr| {
            divisions.extend(Division::of(expr).map(Division::to_expression));
        });
    }
    divisions
}

/// The division that the form of `expr` shows to be meant to drop its remainder.
fn whole_division_in(expr: &Expr, is_outermost: bool) -> Option<Division<'_>> {
    let Expr::BinaryOp { left, op, right } = expr else { return None };
    let (left, right) = (&**left, &**right);
    let undone_by = |side, factor| Division::of(side).filter(|own| own.divisor == factor);
    match op {
        // `year / 10 * 10` rounds down.
        Multiply => undone_by(left, right).or(undone_by(right, left)),
        // `year / 10 = 199` tests for a band.
        Eq | NotEq => Division::of(left).filter(|own| own.is_by_a_constant()),
        // `day / 100 % 100` picks out digits, and `minutes % 60` goes with `minutes / 60`.
        Modulo => Division::of(left).or(Some(Division { dividend: left, divisor: right })),
        Divide => {
            // `(month - 1) / 3` numbers the bands.
            let is_shifted = matches!(
                without_brackets(left),
                Expr::BinaryOp { op: Plus | Minus, right, .. } if matches!(**right, Expr::Value(_))
            );
            // `(SELECT count(*) / 2 …)` is the place of a row, as for a median.
            let finds_a_row =
                !is_outermost && as_call(left).is_some_and(|call| call.name == "count");
            Division::of(expr).filter(|own| own.is_by_a_constant() && (is_shifted || finds_a_row))
        }
        _ => None,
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
