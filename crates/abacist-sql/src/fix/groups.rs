//! Mends a `GROUP BY` and what is selected with it.

use super::{Fixer, Trigger};
use crate::{
    block::{Block, Scope, as_call, as_column, expression_of, own_expressions},
    schema::{Dialect, Field},
};
use sqlparser::ast::{GroupByExpr, SelectItem};

pub(super) fn fix(block: &mut Block, fixer: &mut Fixer) {
    if fixer.trigger == Trigger::Failed && block.schema.dialect != Dialect::Sqlite {
        complete_groups(block, &block.scope(), fixer);
    }
    label_groups(block, fixer);
}

/// A total for each group says nothing unless the group stands beside it.
fn label_groups(block: &mut Block, fixer: &mut Fixer) {
    let GroupByExpr::Expressions(groups, _) = &block.select.group_by else { return };
    let is_an_aggregate = |item: &SelectItem| {
        expression_of(item).and_then(as_call).is_some_and(|call| call.is_aggregate)
    };
    let is_unlabelled = block.select.projection.iter().all(is_an_aggregate)
        && groups.iter().all(|group| as_column(group).is_some());
    // A column more would move those that `ORDER BY 1` means.
    let is_plain = block.is_outermost
        && !block.has_limit
        && block.select.distinct.is_none()
        && block.order_by.is_none();
    if is_unlabelled && is_plain && !groups.is_empty() {
        fixer.note("each group's name is selected beside its figure".into());
        block.select.projection.splice(..0, groups.iter().cloned().map(SelectItem::UnnamedExpr));
    }
}

/// Adds to `GROUP BY` the selected columns that cannot differ within a group, or all of them if there
/// is an aggregate and no `GROUP BY`.
fn complete_groups(block: &mut Block, scope: &Scope, fixer: &mut Fixer) {
    let mut has_aggregate = false;
    own_expressions(&mut block.select.projection, |expr| {
        has_aggregate |= as_call(expr).is_some_and(|call| call.is_aggregate)
    });
    let GroupByExpr::Expressions(groups, _) = &mut block.select.group_by else { return };
    let grouped: Vec<_> = groups.iter().filter_map(|expr| Some(scope.field(expr)?.1)).collect();
    let is_ungrouped = groups.is_empty() && has_aggregate;
    // With `max`, the model has more likely meant the row that has it.
    let has_an_extreme = ["max(", "min("].iter().any(|name| {
        block.select.projection.iter().any(|item| item.to_string().to_lowercase().contains(name))
    });
    for expr in block.select.projection.iter().filter_map(expression_of) {
        let Some((_, field)) = scope.field(expr).filter(|(_, field)| !grouped.contains(field))
        else {
            continue;
        };
        let fixes_its_row = |group: &Field| {
            let key = block
                .schema
                .parent_of(*group)
                .filter(|_| group.table.name != field.table.name)
                .unwrap_or(*group);
            key.table.name == field.table.name && key.column.is_unique
        };
        if is_ungrouped && !has_an_extreme || grouped.iter().any(fixes_its_row) {
            groups.push(expr.clone());
            fixer.note(format!("{expr} is added to the GROUP BY"));
        }
    }
}
