//! The `constant` check: the model worked the answer out itself, and the program only states it.

use super::{
    CheckInput,
    code::{Code, CodeToken},
};

/// Words that state a value, and compute none.
const STATING: &[&str] = &[
    "answer", "as", "cout", "console", "const", "def", "double", "echo", "endl", "f", "false",
    "include", "int", "iostream", "let", "log", "main", "none", "output", "print", "printf",
    "println", "return", "select", "solution", "std", "true", "var", "write",
];

pub(super) fn examine(CheckInput { code, .. }: &CheckInput) -> Option<String> {
    if is_constant(code) { Some("it states its value, and computes nothing".into()) } else { None }
}

pub fn is_constant(code: &Code) -> bool {
    let states = |token: &CodeToken| match token {
        CodeToken::Name(name) => {
            STATING.contains(&&*name.to_lowercase())
                || code.assignments().any(|(own, _)| own == name)
        }
        CodeToken::Symbol(sign) => !"+*/%^".contains(*sign),
        CodeToken::Number(_) | CodeToken::Text(_) => true,
    };
    let subtracts = |line: &Vec<CodeToken>| {
        line.windows(2).any(|pair| {
            matches!(
                pair,
                [
                    CodeToken::Name(_) | CodeToken::Number(_) | CodeToken::Symbol(')'),
                    CodeToken::Symbol('-')
                ]
            ) && pair[0] != CodeToken::Name("Write".into())
        })
    };
    let settings: Vec<_> = code.assignments().filter(|(name, _)| *name == "answer").collect();
    let mentions =
        code.tokens().filter(|token| **token == CodeToken::Name("answer".into())).count();
    let is_set_outright = mentions == 1 && matches!(settings[..], [(_, [CodeToken::Number(_)])]);
    is_set_outright || code.tokens().all(states) && !code.lines.iter().any(subtracts)
}
