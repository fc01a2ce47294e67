//! Parses a query, and goes through it one `SELECT` at a time, with what each name there refers to.

use crate::schema::{Dialect, Field, Schema};
use abacist_data::Table;
use sqlparser::{
    ast::{
        BinaryOperator, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
        Ident, Join, JoinConstraint, JoinOperator, OrderBy, Query, Select, SelectItem, SetExpr,
        Statement, TableFactor, Value, VisitMut, VisitorMut,
    },
    dialect::{self, DuckDbDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect},
    parser::Parser,
    tokenizer::Tokenizer,
};
use std::{convert::Infallible, ops::ControlFlow};

/// A longer query is left alone. Cloning and dropping its tree recurse, and could exhaust the stack.
const MOST_TOKENS: usize = 1000;
const AGGREGATES: &[&str] = &[
    "avg",
    "count",
    "max",
    "min",
    "sum",
    "total",
    "median",
    "stddev",
    "string_agg",
    "group_concat",
    "array_agg",
];

fn parser_dialect(dialect: Dialect) -> &'static dyn dialect::Dialect {
    match dialect {
        Dialect::Postgres => &PostgreSqlDialect {},
        Dialect::Sqlite => &SQLiteDialect {},
        Dialect::DuckDb => &DuckDbDialect {},
        Dialect::MySql => &MySqlDialect {},
    }
}

/// The tree of `sql`, if it is one query and nothing else.
pub(crate) fn parse(sql: &str, dialect: Dialect) -> Option<Query> {
    if Tokenizer::new(parser_dialect(dialect), sql).tokenize().ok()?.len() > MOST_TOKENS {
        return None;
    }
    match <[_; 1]>::try_from(Parser::parse_sql(parser_dialect(dialect), sql).ok()?).ok()? {
        [Statement::Query(query)] => Some(*query),
        _ => None,
    }
}

/// A parser of a piece of SQL that a fix has written.
pub(crate) fn parser(sql: &str, dialect: Dialect) -> Option<Parser<'static>> {
    Parser::new(parser_dialect(dialect)).try_with_sql(sql).ok()
}

/// One entry of a `FROM`.
#[derive(Clone)]
pub(crate) struct Source<'a> {
    /// The alias, or else the table's own name, as it was written.
    pub name: Ident,
    /// `None` for a subquery, a function, or a name that the schema lacks.
    pub table: Option<&'a Table>,
}

/// What a column's name refers to.
#[derive(Clone, Copy)]
pub(crate) enum Reference<'a> {
    /// A column of the source with this index.
    Own(usize, Field<'a>),
    /// An alias of the `SELECT`, or a column of an outer query or of a subquery.
    Elsewhere,
    /// Several sources have it.
    Ambiguous,
    Missing,
}

/// The names that one `SELECT` can use.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    pub sources: Vec<Source<'a>>,
    outer: Vec<Source<'a>>,
    aliases: Vec<String>,
}

/// One `SELECT`, with its `ORDER BY`.
pub(crate) struct Block<'b, 'a> {
    pub schema: &'b Schema<'a>,
    pub select: &'b mut Select,
    pub order_by: &'b mut Option<OrderBy>,
    pub has_limit: bool,
    /// Whether its rows are those of the whole query.
    pub is_outermost: bool,
    /// The names that `WITH` has defined.
    pub with_names: &'b [String],
    outer: Vec<Source<'a>>,
}

/// The qualifier and the name, if `expr` is a column.
pub(crate) fn as_column(expr: &Expr) -> Option<(Option<&Ident>, &Ident)> {
    match expr {
        Expr::Identifier(name) => Some((None, name)),
        Expr::CompoundIdentifier(parts) => Some((parts.iter().nth_back(1), parts.last()?)),
        _ => None,
    }
}

pub(crate) fn as_text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) => Some(text),
            _ => None,
        },
        _ => None,
    }
}

/// A call of a function.
pub(crate) struct Call<'e> {
    /// Its name, in lower case.
    pub name: String,
    /// Its arguments, leaving out a `*`.
    pub arguments: Vec<&'e Expr>,
    pub is_distinct: bool,
    pub is_aggregate: bool,
}

pub(crate) fn as_call(expr: &Expr) -> Option<Call<'_>> {
    let Expr::Function(function) = expr else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    let arguments = list.args.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Some(argument),
        _ => None,
    });
    let name = function.name.to_string().to_lowercase();
    Some(Call {
        is_aggregate: AGGREGATES.contains(&&*name) && function.over.is_none(),
        name,
        arguments: arguments.collect(),
        is_distinct: list.duplicate_treatment == Some(DuplicateTreatment::Distinct),
    })
}

/// The conditions that `expr` joins with `AND`.
pub(crate) fn conjuncts(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            [conjuncts(left), conjuncts(right)].concat()
        }
        Expr::Nested(inner)
            if matches!(
                **inner,
                Expr::BinaryOp { op: BinaryOperator::And | BinaryOperator::Eq, .. }
            ) =>
        {
            conjuncts(inner)
        }
        other => vec![other],
    }
}

/// The `ON` of an inner or a left join.
pub(crate) fn condition_of(join: &Join) -> Option<&Expr> {
    match &join.join_operator {
        JoinOperator::Join(JoinConstraint::On(condition))
        | JoinOperator::Inner(JoinConstraint::On(condition))
        | JoinOperator::Left(JoinConstraint::On(condition))
        | JoinOperator::LeftOuter(JoinConstraint::On(condition)) => Some(condition),
        _ => None,
    }
}

/// Calls `each` with every expression in `node`, the innermost first, but not with those of its
/// subqueries.
pub(crate) fn own_expressions(node: &mut impl VisitMut, mut each: impl FnMut(&mut Expr)) {
    struct OwnExpressions<'f> {
        depth: usize,
        each: &'f mut dyn FnMut(&mut Expr),
    }
    impl VisitorMut for OwnExpressions<'_> {
        type Break = Infallible;

        fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
            self.depth += 1;
            ControlFlow::Continue(())
        }

        fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
            self.depth -= 1;
            ControlFlow::Continue(())
        }

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
            if self.depth == 0 {
                (self.each)(expr);
            }
            ControlFlow::Continue(())
        }
    }
    let ControlFlow::Continue(()) = node.visit(&mut OwnExpressions { depth: 0, each: &mut each });
}

impl<'a> Scope<'a> {
    pub fn resolve(&self, expr: &Expr) -> Option<Reference<'a>> {
        let (qualifier, name) = as_column(expr)?;
        let is_meant = |source: &Source| {
            qualifier.is_none_or(|own| own.value.eq_ignore_ascii_case(&source.name.value))
        };
        let field_of = |source: &Source<'a>| {
            Some(Field { table: source.table?, column: source.table?.column(&name.value)? })
        };
        let meant = self.sources.iter().enumerate().filter(|(_, source)| is_meant(source));
        let holders: Vec<_> =
            meant.filter_map(|(at, source)| Some((at, field_of(source)?))).collect();
        let is_an_alias = qualifier.is_none() && self.aliases.contains(&name.value.to_lowercase());
        let may_be_elsewhere = |source: &Source<'a>| {
            is_meant(source) && (source.table.is_none() || field_of(source).is_some())
        };
        Some(match holders[..] {
            [(at, field)] => Reference::Own(at, field),
            _ if is_an_alias => Reference::Elsewhere,
            [_, _, ..] => Reference::Ambiguous,
            [] if self.sources.iter().chain(&self.outer).any(may_be_elsewhere) => {
                Reference::Elsewhere
            }
            [] => Reference::Missing,
        })
    }

    /// The column that `expr` is, with the index of its source.
    pub fn field(&self, expr: &Expr) -> Option<(usize, Field<'a>)> {
        match self.resolve(expr)? {
            Reference::Own(at, field) => Some((at, field)),
            _ => None,
        }
    }

    /// The two columns, if `expr` equates those of two sources.
    pub fn equated(&self, expr: &Expr) -> Option<[(usize, Field<'a>); 2]> {
        let Expr::BinaryOp { left, op: BinaryOperator::Eq, right } = expr else { return None };
        let pair = [self.field(left)?, self.field(right)?];
        if pair[0].0 == pair[1].0 { None } else { Some(pair) }
    }
}

impl<'a> Block<'_, 'a> {
    pub fn scope(&self) -> Scope<'a> {
        let relations = self.select.from.iter().flat_map(|from| {
            [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation))
        });
        let source = |relation: &TableFactor| match relation {
            TableFactor::Table { name, alias, args: None, .. } => {
                let own = name
                    .0
                    .last()
                    .and_then(|part| part.as_ident())
                    .cloned()
                    .unwrap_or(Ident::new(""));
                let is_defined = self.with_names.contains(&own.value.to_lowercase());
                let table = if is_defined {
                    None
                } else {
                    self.schema.table(&name.to_string().replace('`', ""))
                };
                Source { name: alias.as_ref().map_or(own, |alias| alias.name.clone()), table }
            }
            TableFactor::Derived { alias: Some(alias), .. }
            | TableFactor::Table { alias: Some(alias), .. }
            | TableFactor::UNNEST { alias: Some(alias), .. }
            | TableFactor::Function { alias: Some(alias), .. } => {
                Source { name: alias.name.clone(), table: None }
            }
            _ => Source { name: Ident::new(""), table: None },
        };
        let aliases = self.select.projection.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.to_lowercase()),
            _ => None,
        });
        Scope {
            sources: relations.map(source).collect(),
            outer: self.outer.clone(),
            aliases: aliases.collect(),
        }
    }

    pub fn joins(&self) -> impl Iterator<Item = &Join> {
        self.select.from.iter().flat_map(|from| &from.joins)
    }

    /// Calls `each` with every expression of this `SELECT` itself.
    pub fn expressions(&mut self, mut each: impl FnMut(&mut Expr)) {
        own_expressions(self.select, &mut each);
        own_expressions(self.order_by, &mut each);
    }

    /// As [`expressions`](Self::expressions), leaving out the `FROM` and its conditions.
    pub fn expressions_outside_from(&mut self, each: impl FnMut(&mut Expr)) {
        let from = std::mem::take(&mut self.select.from);
        self.expressions(each);
        self.select.from = from;
    }
}

/// Replaces `expr` by the expression `sql`, and returns whether that could be parsed.
pub(crate) fn replace(expr: &mut Expr, sql: &str, dialect: Dialect) -> bool {
    let parsed = parser(sql, dialect).and_then(|mut parser| parser.parse_expr().ok());
    parsed.map(|parsed| *expr = parsed).is_some()
}

/// Adds the condition `sql` to the `WHERE` of `select`.
pub(crate) fn add_condition(select: &mut Select, sql: &str, dialect: Dialect) {
    let whole = match &select.selection {
        Some(earlier @ Expr::BinaryOp { op: BinaryOperator::Or, .. }) => {
            format!("({earlier}) AND {sql}")
        }
        Some(earlier) => format!("{earlier} AND {sql}"),
        None => sql.into(),
    };
    if let Some(parsed) = parser(&whole, dialect).and_then(|mut parser| parser.parse_expr().ok()) {
        select.selection = Some(parsed);
    }
}

/// The visitor behind [`each_block`].
struct Blocks<'v, 'a> {
    schema: &'v Schema<'a>,
    each: &'v mut dyn FnMut(&mut Block<'_, 'a>),
    with_names: Vec<String>,
    /// Whether the whole query is one `SELECT`, and no union.
    is_one_select: bool,
    /// For each query that has been entered: its `ORDER BY`, if that belongs to a single `SELECT`, and
    /// whether it has a `LIMIT`.
    queries: Vec<(Option<OrderBy>, bool)>,
    /// The sources of each `SELECT` that has been entered.
    scopes: Vec<Vec<Source<'a>>>,
}

impl VisitorMut for Blocks<'_, '_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        let defined = query.with.iter().flat_map(|with| &with.cte_tables);
        self.with_names.extend(defined.map(|table| table.alias.name.value.to_lowercase()));
        let is_one_select = matches!(*query.body, SetExpr::Select(_));
        self.queries
            .push((query.order_by.take_if(|_| is_one_select), query.limit_clause.is_some()));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        if let Some((Some(order_by), _)) = self.queries.pop() {
            query.order_by = Some(order_by);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        let is_outermost = self.queries.len() == 1 && self.is_one_select;
        let (order_by, has_limit) = self.queries.last_mut().expect("a SELECT is in a query");
        let mut block = Block {
            schema: self.schema,
            select,
            order_by,
            has_limit: *has_limit,
            is_outermost,
            with_names: &self.with_names,
            outer: self.scopes.concat(),
        };
        (self.each)(&mut block);
        self.scopes.push(block.scope().sources);
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<Infallible> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }
}

/// Calls `each` with every `SELECT` of `query`, an outer one before those inside it.
pub(crate) fn each_block<'a>(
    query: &mut Query,
    schema: &Schema<'a>,
    mut each: impl FnMut(&mut Block<'_, 'a>),
) {
    let mut blocks = Blocks {
        schema,
        each: &mut each,
        with_names: Vec::new(),
        is_one_select: matches!(*query.body, SetExpr::Select(_)),
        queries: Vec::new(),
        scopes: Vec::new(),
    };
    let ControlFlow::Continue(()) = query.visit(&mut blocks);
}

/// The expression of a column of a `SELECT`. `None` for a `*`.
pub(crate) fn expression_of(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

/// The column of `select` that a term of its `GROUP BY` or `ORDER BY` names, by alias or by position.
pub(crate) fn selected<'s>(select: &'s Select, term: &Expr) -> Option<&'s Expr> {
    if let Expr::Identifier(name) = term {
        return select.projection.iter().find_map(|item| match item {
            SelectItem::ExprWithAlias { expr, alias }
                if alias.value.eq_ignore_ascii_case(&name.value) =>
            {
                Some(expr)
            }
            _ => None,
        });
    }
    let position: usize = term.to_string().parse().ok()?;
    // A `*` hides the positions of the columns after it.
    select.projection.iter().map_while(expression_of).nth(position.checked_sub(1)?)
}
