//! The `invented_function` check: the program calls a function that does not exist, or defines a
//! stub in place of knowledge that it lacks.

use super::{
    CheckInput,
    code::CodeToken::{Name, Number, Symbol, Text},
};
use abacist_types::shorten;

/// Phrases in stderr that report a call to something undefined, where the program carried on.
const UNKNOWN: &[&str] = &[
    "command not found",
    "is not recognized as",
    "is not defined",
    "is not a function",
    "has no attribute",
];

pub(super) fn examine(CheckInput { code, stderr, .. }: &CheckInput) -> Option<String> {
    if let Some(line) = stderr.lines().find(|line| UNKNOWN.iter().any(|words| line.contains(words)))
    {
        return Some(format!("it calls what does not exist: {}", shorten(line, 120)));
    }
    code.lines.windows(2).find_map(|pair| match (&pair[0][..], &pair[1][..]) {
        ([Name(word), Name(name), Symbol('('), ..], body)
            if ["def", "function"].contains(&&**word)
                && !["solution", "main"].contains(&&**name) =>
        {
            let is_a_stub = match body {
                [Name(word), Number(_) | Text(_)] => word == "return",
                [Name(word), Name(module), ..] => word == "return" && module == "random",
                [Name(word)] => word == "pass",
                _ => false,
            };
            if !is_a_stub {
                return None;
            }
            Some(format!("`{name}` computes nothing, and returns a value that is made up"))
        }
        _ => None,
    })
}
