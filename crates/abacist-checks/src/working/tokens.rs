//! Finds arithmetic in prose, where numbers have units and signs have many spellings.

use abacist_types::pattern;
use regex_lite::Regex;
use std::sync::LazyLock;

/// The most words after a number that are read as its unit. More are a sentence.
const MAX_UNIT_WORDS: usize = 4;
/// Patterns for LaTeX, Markdown and spelt-out operators, each with its replacement, in order.
const SPELLINGS: &[(&str, &str)] = &[
    (r"\\(?:text|mathrm|boxed)\{([^{}]*)\}", " $1 "),
    (r"\{,\}", ","),
    (r"\\d?frac\{([^{}]*)\}\{([^{}]*)\}", "{$1}/{$2}"),
    (r"\{ *([\d.,]+) *\}/\{ *([\d.,]+) *\}", "($1/$2)"),
    (r"\*\*|\\left|\\right|\\[(),\[\]]|\\?[$€£]|&", ""),
    (r"\\times|\\cdot|[×·]| times | multiplied by ", " * "),
    (r"([\w)%]) x ([\d(])", "$1 * $2"),
    (r"\\div|÷| divided by ", " / "),
    (r"(%|\d/\d+\)?) of (\d)", "$1 * $2"),
    (r"\\approx", "≈"),
    (r"[−–]", "-"),
    (r"\\%", "%"),
    // A remark in brackets, and the mark of an item in a list.
    (r" \([^()+*/=]*[a-zA-Z]{2}[^()+*/=]*\)|^\s*(?:[-*•]|\d+[.)]) ", ""),
    (r"[\s\x00-\x1f]+", " "),
];

/// One token of arithmetic in prose.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum MathToken {
    Number(String),
    Percentage(String),
    Operator(char),
    Open,
    Close,
    /// A word, or any other symbol.
    Word(String),
}

impl MathToken {
    pub fn digits(&self) -> Option<&str> {
        match self {
            Self::Number(digits) | Self::Percentage(digits) => Some(digits),
            _ => None,
        }
    }
}

/// The text on one line, with LaTeX and Markdown removed and operators in ASCII.
pub(super) fn plain(text: &str) -> String {
    static ALL: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| SPELLINGS.iter().map(|&(from, to)| (pattern(from), to)).collect());
    ALL.iter()
        .fold(text.to_owned(), |text, (from, to)| from.replace_all(&text, *to).into())
        .trim()
        .into()
}

pub(super) fn tokenize(text: &str) -> Vec<MathToken> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:\d+(?:,\d{3}\b)*(?:\.\d+)?|\B\.\d+)%?|/ ?[a-zA-Z]{2,}|[a-zA-Z][a-zA-Z'’]*(?:-[a-zA-Z]{2,})*|\S",
        )
    });
    let token = |text: &str| {
        // Python takes no zero before a whole number.
        let digits = || match text.replace([',', '%'], "").trim_start_matches('0') {
            rest if rest.is_empty() || rest.starts_with('.') => format!("0{rest}"),
            rest => rest.into(),
        };
        match text {
            "(" | "{" | "[" => MathToken::Open,
            ")" | "}" | "]" => MathToken::Close,
            "+" | "-" | "*" | "/" | "^" => MathToken::Operator(char::from(text.as_bytes()[0])),
            _ if !text.contains(|c: char| c.is_ascii_digit()) => MathToken::Word(text.into()),
            _ if text.ends_with('%') => MathToken::Percentage(digits()),
            _ => MathToken::Number(digits()),
        }
    };
    TOKEN.find_iter(text).map(|found| token(found.as_str())).collect()
}

/// The longest calculation with which `side` ends, without its units.
pub(super) fn expression_at_end(side: &[MathToken]) -> Option<Vec<MathToken>> {
    let start = (0..side.len()).find(|&start| is_a_calculation(&side[start..]))?;
    // After an operator or a bracket, it is only the tail of a calculation that has a name in it.
    let is_whole = !matches!(side[..start].last(), Some(MathToken::Operator(_) | MathToken::Open))
        && (start == 0 || !matches!(side[start], MathToken::Operator(_)));
    if !is_whole {
        return None;
    }
    Some(
        side[start..]
            .iter()
            .filter(|token| !matches!(token, MathToken::Word(_)))
            .cloned()
            .collect(),
    )
}

fn is_a_calculation(tokens: &[MathToken]) -> bool {
    let (mut has_an_operand, mut depth, mut operators, mut words) = (false, 0, 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        match (token, has_an_operand) {
            (MathToken::Number(_) | MathToken::Percentage(_), false) => {
                (has_an_operand, words) = (true, 0)
            }
            (MathToken::Operator('-'), false) if at == 0 || tokens[at - 1] == MathToken::Open => {}
            (MathToken::Operator(_), true) => (has_an_operand, operators) = (false, operators + 1),
            (MathToken::Open, false) => depth += 1,
            (MathToken::Close, true) if depth > 0 => depth -= 1,
            // One letter is an unknown, as in `2x`.
            (MathToken::Word(word), true)
                if (word.chars().count() > 1 || ["a", "g", "m", "°"].contains(&&**word))
                    && words < MAX_UNIT_WORDS =>
            {
                words += 1
            }
            _ => return false,
        }
    }
    has_an_operand && depth == 0 && operators > 0
}
