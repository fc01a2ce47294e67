//! Builds a query's joins again along the keys, when it joins on columns that do not belong together.
//!
//! The tables whose columns it uses, and those that the question names, are linked by the shortest
//! paths. If two paths are as short, the one is taken that the query or the question points to. If
//! neither does, nothing is changed.

use super::{
    Fixer, Trigger,
    paths::{Path, crosses_a_parent, shortest},
};
use crate::{
    block::{
        Block, Reference, Scope, add_condition, as_call, as_column, condition_of, conjuncts,
        own_expressions, parser,
    },
    schema::{Key, Pairing, Schema},
};
use abacist_data::{Table, stems};
use sqlparser::ast::{
    BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, SelectItem, visit_expressions,
};
use std::ops::ControlFlow;

/// Adds `table` to the `FROM` with no condition, for [`fix`] to link. It does nothing if the table is
/// there already.
pub(super) fn add_table(block: &mut Block, table: &Table) {
    let is_there = block
        .scope()
        .sources
        .iter()
        .any(|source| source.table.is_some_and(|own| own.name == table.name));
    let sql = format!("x JOIN {}", block.schema.table_name(table));
    let parsed = parser(&sql, block.schema.dialect)
        .and_then(|mut parser| parser.parse_table_and_joins().ok());
    if let (false, [from], Some(parsed)) = (is_there, &mut block.select.from[..], parsed) {
        // A name that was clear may now be in two tables.
        let before = from.joins.len();
        from.joins.extend(parsed.joins);
        let mut scope = block.scope();
        scope.sources.truncate(before + 1);
        qualify(block, &scope);
    }
}

/// How many tables are joined with no condition.
pub(super) fn count_unlinked(block: &Block) -> usize {
    block.joins().filter(|join| is_unlinked(join)).count()
}

fn is_unlinked(join: &Join) -> bool {
    matches!(join.join_operator, JoinOperator::Join(JoinConstraint::None))
}

/// Writes each column of `scope` with its source's name.
fn qualify(block: &mut Block, scope: &Scope) {
    let aliases: Vec<_> = (block.select.projection.iter())
        .filter_map(|item| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.to_lowercase()),
            _ => None,
        })
        .collect();
    block.expressions(|expr| {
        if let (Expr::Identifier(name), Some((at, _))) = (&*expr, scope.field(expr))
            && !aliases.contains(&name.value.to_lowercase())
        {
            *expr = Expr::CompoundIdentifier(vec![scope.sources[at].name.clone(), name.clone()]);
        }
    });
}

/// A query's joins, as the model wrote them.
#[derive(Default)]
struct Written<'a> {
    /// The keys on which it joins rightly.
    keys: Vec<Key<'a>>,
    /// The conditions of its `ON`s that choose rows, and link no tables.
    filters: Vec<Expr>,
    /// It joins on keys of different things, on a column that is not there, or on nothing.
    is_broken: bool,
    /// It joins on columns of which the keys say nothing.
    is_doubtful: bool,
    /// It joins two tables soundly, and not on a key between them. To build that again would lose it.
    has_a_join_of_its_own: bool,
}

/// Whether `expr` equates two columns.
fn is_a_pair(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryOp { left, op: BinaryOperator::Eq, right }
        if as_column(left).is_some() && as_column(right).is_some())
}

/// What each column in `expr` refers to.
fn references<'a>(expr: &Expr, scope: &Scope<'a>) -> Vec<Reference<'a>> {
    let mut all = Vec::new();
    own_expressions(&mut expr.clone(), |part| all.extend(scope.resolve(part)));
    all
}

impl<'a> Written<'a> {
    /// Notes a condition that is no key, in a join that has none either.
    fn note_in_place_of_a_key(&mut self, condition: &Expr, scope: &Scope<'a>, schema: &Schema<'a>) {
        if let Some([(_, one), (_, other)]) = scope.equated(condition) {
            match schema.pairing(one, other) {
                Pairing::Sound => self.has_a_join_of_its_own = true,
                Pairing::Mismatched => self.is_broken = true,
                Pairing::Unknown => self.is_doubtful = true,
            }
            return;
        }
        let references = references(condition, scope);
        let sources: Vec<_> = (references.iter())
            .filter_map(|reference| match reference {
                Reference::Own(at, _) => Some(at),
                _ => None,
            })
            .collect();
        let reaches_outside = references.iter().any(|own| matches!(own, Reference::Elsewhere));
        if is_a_pair(condition) && !reaches_outside {
            self.is_broken = true;
            return;
        }
        // A join on a range, on a computed value or on an outer query is the model's own design.
        self.has_a_join_of_its_own |= reaches_outside || sources.iter().any(|at| *at != sources[0]);
        self.filters.push(condition.clone());
    }

    /// Notes a further condition of a join on a key. It chooses among the joined rows, unless it makes no
    /// sense.
    fn note_beside_a_key(&mut self, condition: &Expr, scope: &Scope<'a>, schema: &Schema<'a>) {
        let is_unresolved =
            |reference: &Reference| matches!(reference, Reference::Missing | Reference::Ambiguous);
        let is_mismatched = (scope.equated(condition)).is_some_and(|[(_, one), (_, other)]| {
            schema.pairing(one, other) == Pairing::Mismatched
        });
        if is_mismatched
            || is_a_pair(condition) && references(condition, scope).iter().any(is_unresolved)
        {
            self.is_broken = true;
        } else {
            self.filters.push(condition.clone());
        }
    }
}

fn written_joins<'a>(block: &Block<'_, 'a>, scope: &Scope<'a>, keys: &[Key<'a>]) -> Written<'a> {
    let key_of = |condition: &Expr| {
        let pair = scope.equated(condition)?.map(|(_, field)| field);
        keys.iter().find(|key| [[key.child, key.parent], [key.parent, key.child]].contains(&pair))
    };
    let mut written = Written::default();
    for (index, join) in block.joins().enumerate() {
        let conditions = condition_of(join).map(conjuncts).unwrap_or_default();
        let has_a_key = conditions.iter().any(|condition| key_of(condition).is_some());
        for condition in &conditions {
            match key_of(condition) {
                Some(key) => written.keys.push(*key),
                None if has_a_key => written.note_beside_a_key(condition, scope, block.schema),
                None => written.note_in_place_of_a_key(condition, scope, block.schema),
            }
        }
        let mut pairs = conditions.iter().filter_map(|condition| scope.equated(condition));
        let links_its_table = pairs.any(|[(one, _), (other, _)]| one.max(other) == index + 1);
        written.is_broken |= !links_its_table && !written.has_a_join_of_its_own;
    }
    written
}

/// Whether the question names `table` itself. `the template type` names a column, and no template.
pub(crate) fn is_named(table: &Table, asked: &[String], schema: &Schema) -> bool {
    let name = stems(table.bare_name());
    let goes_on = |word: &String, next: &String| {
        let mut names =
            schema.fields().flat_map(|field| [&*field.column.name, field.table.bare_name()]);
        names.any(|other| {
            stems(other) != name && stems(other).windows(2).any(|pair| pair == [&**word, &**next])
        })
    };
    let is_there = |word: &String| {
        let mut places = asked
            .iter()
            .enumerate()
            .filter(|(_, own)| *own == word || word.len() > 3 && own.starts_with(&**word));
        places.any(|(at, _)| asked.get(at + 1).is_none_or(|next| !goes_on(word, next)))
    };
    // Of `course_arrange`, people say only one word.
    name.iter().filter(|word| is_there(word)).count() * 2 >= name.len().max(1)
}

/// The indices of the sources that the query cannot do without.
fn needed_sources(
    block: &mut Block,
    scope: &Scope,
    filters: &mut Vec<Expr>,
    fixer: &Fixer,
) -> Vec<usize> {
    let (mut needed, mut counts_rows) = (Vec::new(), false);
    let mut note = |expr: &mut Expr| {
        needed.extend(scope.field(expr).map(|(at, _)| at));
        counts_rows |=
            as_call(expr).is_some_and(|call| call.name == "count" && call.arguments.is_empty());
    };
    block.expressions_outside_from(&mut note);
    own_expressions(filters, &mut note);
    let source_named = |name: &str| {
        scope.sources.iter().position(|source| source.name.value.eq_ignore_ascii_case(name))
    };
    // A subquery can use a table too.
    let _ = visit_expressions(&block.select.selection, |expr| {
        needed.extend(as_column(expr).and_then(|(qualifier, _)| source_named(&qualifier?.value)));
        ControlFlow::<()>::Continue(())
    });
    for item in &block.select.projection {
        match item {
            SelectItem::Wildcard(_) => needed.extend(0..scope.sources.len()),
            SelectItem::QualifiedWildcard(kind, _) => {
                needed.extend(source_named(kind.to_string().trim_end_matches(".*")))
            }
            _ => {}
        }
    }
    let unused: Vec<_> = (0..scope.sources.len()).filter(|at| !needed.contains(at)).collect();
    let is_asked_for = |at: &usize| {
        scope.sources[*at].table.is_some_and(|table| is_named(table, &fixer.asked, block.schema))
    };
    // `count(*)` may count the rows of any of them.
    if counts_rows && !unused.iter().any(is_asked_for) {
        needed.extend(unused);
    } else {
        needed.extend(unused.into_iter().filter(is_asked_for));
    }
    needed.sort();
    needed.dedup();
    needed
}

/// The one path that the query, or else the question, points to.
fn best_path<'a>(
    mut paths: Vec<Path<'a>>,
    written: &Written<'a>,
    present: &[&Table],
    fixer: &Fixer,
) -> Option<Path<'a>> {
    let score = |path: &Path<'a>| {
        let step_score = |(key, table): &(Key<'a>, &Table)| {
            let words = stems(&key.child.column.name);
            let is_asked = |word: &&String| {
                word.len() > 3 && fixer.asked.iter().any(|own| own.starts_with(&**word))
            };
            100 * usize::from(written.keys.contains(key))
                + 10 * usize::from(present.iter().any(|own| own.name == table.name))
                + words.iter().filter(is_asked).count()
        };
        (!crosses_a_parent(path), path.iter().map(step_score).sum::<usize>())
    };
    paths.sort_by_key(|path| std::cmp::Reverse(score(path)));
    match &paths[..] {
        [best, next, ..] if score(best) == score(next) => None,
        _ => paths.into_iter().next(),
    }
}

/// The text of a `FROM` that links the `needed` sources.
fn linked<'a>(
    block: &Block<'_, 'a>,
    scope: &Scope<'a>,
    needed: &[usize],
    written: &Written<'a>,
    fixer: &Fixer,
) -> Option<String> {
    let (schema, keys) = (block.schema, block.schema.keys());
    let present: Vec<_> = scope.sources.iter().filter_map(|source| source.table).collect();
    let name_of = |table: &Table| {
        let source = scope
            .sources
            .iter()
            .find(|source| source.table.is_some_and(|own| own.name == table.name));
        source.map_or(schema.quoted(table.bare_name()), |source| source.name.to_string())
    };
    let entry = |table: &Table| match name_of(table) {
        name if name.trim_matches('"').eq_ignore_ascii_case(table.bare_name()) => {
            schema.table_name(table)
        }
        alias => format!("{} AS {alias}", schema.table_name(table)),
    };
    let is_left_joined = |table: &Table| {
        let mut joined = block.joins().zip(&scope.sources[1..]);
        joined.any(|(join, source)| {
            matches!(join.join_operator, JoinOperator::Left(_) | JoinOperator::LeftOuter(_))
                && source.table.is_some_and(|own| own.name == table.name)
        })
    };
    let mut waiting: Vec<_> =
        needed.iter().map(|&at| scope.sources[at].table).collect::<Option<_>>()?;
    let mut joined = vec![*waiting.first()?];
    let mut sql = entry(joined[0]);
    loop {
        waiting.retain(|table| joined.iter().all(|own| own.name != table.name));
        let all = waiting.iter().map(|table| (*table, shortest(&keys, &joined, table)));
        let Some((table, paths)) =
            all.min_by_key(|(_, paths)| paths.first().map_or(usize::MAX, Vec::len))
        else {
            return Some(sql);
        };
        let path = best_path(paths, written, &present, fixer)?;
        if crosses_a_parent(&path) && fixer.trigger == Trigger::NotRun {
            return None;
        }
        for (key, next) in path {
            let [parent, child] = [key.parent, key.child].map(|field| {
                format!("{}.{}", name_of(field.table), schema.quoted(&field.column.name))
            });
            let kind = if is_left_joined(table) { "LEFT JOIN" } else { "JOIN" };
            sql += &format!(" {kind} {} ON {parent} = {child}", entry(next));
            joined.push(next);
        }
    }
}

pub(super) fn fix(block: &mut Block, fixer: &mut Fixer) {
    let is_plain = |join: &Join| condition_of(join).is_some() || is_unlinked(join);
    if block.select.from.len() != 1
        || block.joins().next().is_none()
        || !block.joins().all(is_plain)
    {
        return;
    }
    let (scope, keys) = (block.scope(), block.schema.keys());
    let mut written = written_joins(block, &scope, &keys);
    let is_due = written.is_broken || written.is_doubtful && fixer.trigger > Trigger::NotRun;
    let names: Vec<_> =
        scope.sources.iter().map(|source| source.table.map(|table| &table.name)).collect();
    let has_a_table_twice = names.iter().enumerate().any(|(at, name)| names[..at].contains(name));
    // A filter means something else in the ON of an outer join than in the WHERE.
    let has_outer_filters = !written.filters.is_empty()
        && block.joins().any(|join| {
            !matches!(join.join_operator, JoinOperator::Join(_) | JoinOperator::Inner(_))
        });
    let would_lose_a_join = written.has_a_join_of_its_own && fixer.trigger != Trigger::Failed;
    if !is_due
        || names.contains(&None)
        || has_a_table_twice
        || has_outer_filters
        || would_lose_a_join
    {
        return;
    }
    let needed = needed_sources(block, &scope, &mut written.filters, fixer);
    let Some(sql) = linked(block, &scope, &needed, &written, fixer) else { return };
    let dialect = block.schema.dialect;
    let Some(from) =
        parser(&sql, dialect).and_then(|mut parser| parser.parse_table_and_joins().ok())
    else {
        return;
    };
    block.select.from = vec![from];
    for filter in &written.filters {
        add_condition(block.select, &filter.to_string(), dialect);
    }
    qualify(block, &scope);
    fixer.note(format!("the joins are built again along the keys: FROM {sql}"));
}
