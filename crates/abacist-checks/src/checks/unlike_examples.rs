//! The `unlike_examples` check: the program's operations differ from those of the programs that are
//! known to solve similar questions.

use super::{
    CheckInput,
    code::{Code, CodeToken},
};
use std::collections::BTreeSet;

/// The share of their operations that two programs must have in common to be near.
const MIN_SHARED: f64 = 0.5;

/// The program's arithmetic operators, and the functions that it calls.
fn operations(code: &Code) -> BTreeSet<String> {
    let operation = |pair: &[CodeToken]| match pair {
        [_, CodeToken::Symbol(sign @ ('+' | '-' | '*' | '/' | '%'))] => Some(sign.to_string()),
        [CodeToken::Name(name), CodeToken::Symbol('(')] if name != "print" => Some(name.clone()),
        _ => None,
    };
    code.lines.iter().flat_map(|line| line.windows(2)).filter_map(operation).collect()
}

pub(super) fn examine(CheckInput { code, known_solutions, .. }: &CheckInput) -> Option<String> {
    let own = operations(code);
    let is_near = |known| {
        let known = operations(&Code::of(known));
        own.intersection(&known).count() as f64 >= MIN_SHARED * own.union(&known).count() as f64
    };
    if known_solutions.is_empty() || known_solutions.iter().any(is_near) {
        return None;
    }
    Some("its operations differ from those of the examples that are like the question".into())
}
