//! A rough tokenizer, the same for every language. That is enough here, since a check's finding is
//! only evidence.

use abacist_runtime::LanguageProfile;
use abacist_types::{Language, Program};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum CodeToken {
    Name(String),
    Number(f64),
    /// The contents of a string literal.
    Text(String),
    /// An operator or a punctuation mark.
    Symbol(char),
}

/// A program as lines of tokens.
pub struct Code {
    /// The tokens of each line, leaving out comments and empty lines.
    pub(super) lines: Vec<Vec<CodeToken>>,
}

impl Code {
    pub fn of(program: &Program) -> Self {
        let lines = program.source.lines().map(|line| tokens(line, program.language));
        Self { lines: lines.filter(|line| !line.is_empty()).collect() }
    }

    pub(super) fn tokens(&self) -> impl Iterator<Item = &CodeToken> {
        self.lines.iter().flatten()
    }

    /// Each line that sets one name, with what it sets it to.
    pub(super) fn assignments(&self) -> impl Iterator<Item = (&str, &[CodeToken])> {
        self.lines.iter().filter_map(|line| assignment(line))
    }

    /// The names that are set to a bare number.
    pub fn names_of_numbers(&self) -> impl Iterator<Item = &str> {
        self.assignments()
            .filter(|(_, value)| matches!(value, [CodeToken::Number(_)]))
            .map(|(name, _)| name)
    }
}

/// The name that `line` assigns to, and the value's tokens. A keyword such as `const` may come
/// first.
pub(super) fn assignment(line: &[CodeToken]) -> Option<(&str, &[CodeToken])> {
    let at = line.iter().position(|token| !matches!(token, CodeToken::Name(_)))?;
    match (&line[..at], &line[at..]) {
        (
            _,
            [CodeToken::Symbol('='), CodeToken::Symbol('=' | '>'), ..]
            | [.., CodeToken::Symbol(',')],
        ) => None,
        (
            [CodeToken::Name(name)] | [_, CodeToken::Name(name)],
            [CodeToken::Symbol('='), value @ ..],
        ) => Some((name, value)),
        _ => None,
    }
}

fn tokens(line: &str, language: Language) -> Vec<CodeToken> {
    let (mut tokens, mut rest) = (Vec::new(), line.trim());
    let is_of_a_name = |c: char| c.is_alphanumeric() || c == '_';
    while let Some(first) = rest.chars().next() {
        if rest.starts_with(LanguageProfile::of(language).comment) {
            break;
        }
        let span = |is_in: &dyn Fn(char) -> bool| rest.find(|c| !is_in(c)).unwrap_or(rest.len());
        let starts_a_number =
            rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        let (length, token) = match first {
            '"' | '\'' | '`' => {
                let text = rest[1..].split(first).next().unwrap_or_default();
                (rest.len().min(text.len() + 2), Some(CodeToken::Text(text.into())))
            }
            _ if starts_a_number => {
                let digits = &rest[..span(&|c| is_of_a_name(c) || c == '.')];
                let plain = digits.trim_end_matches(char::is_alphabetic).replace('_', "");
                (digits.len(), plain.parse().ok().map(CodeToken::Number))
            }
            _ if is_of_a_name(first) => {
                (span(&is_of_a_name), Some(CodeToken::Name(rest[..span(&is_of_a_name)].into())))
            }
            '$' | ';' => (1, None),
            _ => (first.len_utf8(), Some(CodeToken::Symbol(first))),
        };
        tokens.extend(token);
        rest = rest[length..].trim_start();
    }
    tokens
}
