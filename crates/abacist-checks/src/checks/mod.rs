//! Checks look for signs that a program is wrong although it ran. What a check finds is a *doubt*.
//! A doubt never rejects a sample: the scorer turns it into a lower weight in the vote.
//!
//! # Adding a check
//!
//! 1. Add a file here with `pub(super) fn examine(input: &CheckInput) -> Option<String>`. It
//!    returns what is wrong, in words for the user, or `None`. See `unused_quantity.rs`.
//! 2. Below, add its `mod` line, and `&SimpleCheck("its_name", its_file::examine)` to [`ALL`].
//!    Runs and users' scorer files store that name, so it cannot change later.
//! 3. Give it a negative weight under `[doubts]` in this crate's `scorer.toml`. The test
//!    `each_check_has_a_weight` fails until you do. In a user's scorer that lacks it, it weighs 0.
//! 4. Add a case to `tests.rs`, and a row to the table in `docs/voting.md`.
//!
//! A check that needs another fact about the run adds a field to [`CheckInput`], which is built in
//! `abacist-solver/src/solver/weighing.rs` and in `tests.rs`. One that calls a model implements [`Check`] itself, as
//! `reviewer.rs` does.

mod code;
mod constant;
mod filters;
mod implausible;
mod invented_function;
mod numbers;
mod options;
mod reviewer;
mod unlike_examples;
mod unused_quantity;

pub use code::Code;
pub use constant::is_constant;
pub use filters::unasked_filters;
pub use numbers::{has_quantities, stray_number, year_span};

use abacist_data::ValueMatch;
use abacist_sql::Findings;
use abacist_types::{Doubt, Program, Result, RowSet, Value};
use async_trait::async_trait;
use std::ops::RangeInclusive;

/// The doubt about a number that the model stated, and that no program computed.
pub const NO_PROGRAM: &str = "no_program";

/// Every check, in the order in which its doubt is reported.
const ALL: &[&dyn Check] = &[
    &SimpleCheck("constant", constant::examine),
    &SimpleCheck("stray_number", numbers::stray),
    &SimpleCheck("unused_number", numbers::unused),
    &SimpleCheck("unused_quantity", unused_quantity::examine),
    &SimpleCheck("data_ignored", data_ignored),
    &SimpleCheck("join_multiplies", |input| input.query.multiplied_rows.clone()),
    &SimpleCheck("join_on_no_key", |input| input.query.join_on_no_key.clone()),
    &SimpleCheck("needless_join", |input| input.query.needless_join.clone()),
    &SimpleCheck("unasked_filter", filters::unasked),
    &SimpleCheck("empty_filter", filters::empty),
    &SimpleCheck("unused_value", filters::unused_value),
    &SimpleCheck("no_rows", no_rows),
    &SimpleCheck("nan", nan),
    &SimpleCheck("not_an_option", options::examine),
    &SimpleCheck("negative", implausible::negative),
    &SimpleCheck("fraction", implausible::fraction),
    &SimpleCheck("not_a_count", implausible::not_a_count),
    &SimpleCheck("invented_function", invented_function::examine),
    &SimpleCheck("unlike_examples", unlike_examples::examine),
    &SimpleCheck("repaired", repaired),
    &reviewer::Reviewer,
];

fn data_ignored(input: &CheckInput) -> Option<String> {
    if input.ignores_data { Some("it reads none of the data".into()) } else { None }
}

fn no_rows(input: &CheckInput) -> Option<String> {
    if RowSet::of(&input.value).height() == 0 { Some("it finds no rows".into()) } else { None }
}

/// Python's harness warns of each variable that is NaN.
fn nan(input: &CheckInput) -> Option<String> {
    input.warnings.iter().find(|warning| warning.contains("` is NaN")).cloned()
}

fn repaired(input: &CheckInput) -> Option<String> {
    if input.was_repaired { Some("an earlier try failed".into()) } else { None }
}

/// All that a check can look at.
pub struct CheckInput {
    pub question: String,
    /// What else a program may rightly draw on: the context, the instructions, the glossary, what
    /// earlier steps gave, and the date if it uses dates. The data's profile is no part of that.
    pub background: String,
    pub program: Program,
    /// The program, split into tokens.
    pub code: Code,
    /// The value that the program gave.
    pub value: Value,
    pub stderr: String,
    /// The warnings of its run.
    pub warnings: Vec<String>,
    /// What its parsed tree shows, if it is an SQL query.
    pub query: Findings,
    /// The stored values that the question names.
    pub named_values: Vec<ValueMatch>,
    /// The texts that it filters by, and that no row of the data has.
    pub absent_terms: Vec<String>,
    /// Whether it has tables to filter.
    pub has_tables: bool,
    /// The years by which their rows can be filtered, for each column that has several.
    pub year_spans: Vec<RangeInclusive<f64>>,
    /// Whether data is attached, and the program reads none of it.
    pub ignores_data: bool,
    /// Whether an earlier attempt of this sample failed.
    pub was_repaired: bool,
    /// The programs of the user's worked examples that are most like the question.
    pub known_solutions: Vec<Program>,
}

/// How a check calls the reviewer model. The solver implements it, and tests use a fixed reply.
#[async_trait]
pub trait ReviewerModel: Send {
    async fn review(&mut self, program: &Program, value: &Value) -> Result<Review>;
}

/// What came of asking the reviewer model about a program.
pub enum Review {
    /// The settings name no reviewer, or it could not be reached.
    Skipped,
    /// Its reply was cut off, or refused.
    Unfinished,
    Said(String),
}

/// One kind of evidence that a program is wrong.
#[async_trait]
trait Check: Sync {
    /// The name of its doubt, in records and in `scorer.toml`.
    fn name(&self) -> &'static str;

    /// What is wrong, in words for the user, or `None` if the check finds nothing.
    async fn examine(
        &self,
        input: &CheckInput,
        model: &mut dyn ReviewerModel,
    ) -> Result<Option<String>>;
}

/// A check that needs no model: its name, and its function.
struct SimpleCheck(&'static str, fn(&CheckInput) -> Option<String>);

#[async_trait]
impl Check for SimpleCheck {
    fn name(&self) -> &'static str {
        self.0
    }

    async fn examine(
        &self,
        input: &CheckInput,
        _: &mut dyn ReviewerModel,
    ) -> Result<Option<String>> {
        Ok(self.1(input))
    }
}

/// The name of every doubt that a sample can have.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|check| check.name()).chain([NO_PROGRAM])
}

/// Runs every check, and returns the doubts that they raise.
pub async fn doubts(input: &CheckInput, model: &mut dyn ReviewerModel) -> Result<Vec<Doubt>> {
    let mut doubts = Vec::new();
    for check in ALL {
        let found = check.examine(input, model).await?;
        doubts.extend(found.map(|detail| Doubt::new(check.name(), detail)));
    }
    Ok(doubts)
}

#[cfg(test)]
mod tests;
