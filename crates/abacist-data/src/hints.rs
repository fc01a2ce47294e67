//! Tells a model what the data really holds, where its program has guessed.

use crate::table::Table;
use abacist_formats::names::has_word;
use abacist_types::shorten;
use regex_lite::Regex;
use std::sync::LazyLock;
use unicode_normalization::UnicodeNormalization;

const LONGEST_LITERAL: usize = 100;
/// How many bytes before a literal can show how it is used.
const CONTEXT_BYTES: usize = 200;

/// Lists, for the model, the columns of the tables that the program `source` names, or the tables
/// if it names none.
pub fn real_columns(tables: &[&Table], source: &str) -> String {
    let named: Vec<_> = tables.iter().filter(|table| has_word(source, &table.name)).collect();
    let describe = |table: &Table| {
        let names: Vec<_> = table.columns.iter().map(|column| &column.name).collect();
        format!("the columns of {} are {names:?}", table.name)
    };
    let text = match named[..] {
        [] => format!(
            "the tables are {}",
            tables.iter().map(|table| &*table.name).collect::<Vec<_>>().join(", ")
        ),
        _ => named.iter().map(|table| describe(table)).collect::<Vec<_>>().join("; "),
    };
    shorten(&text, 1500)
}

/// What a program does with a string literal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LiteralUse {
    /// The program tests whether something equals it.
    Compared,
    /// The program looks for it inside something.
    Searched,
    Other,
}

/// A string literal in a program.
#[derive(Debug, PartialEq)]
pub struct Literal {
    pub text: String,
    pub used: LiteralUse,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The string literals in a program of any language, with those of any query or script that it
/// holds as a string. `source` is scanned roughly, and should have no comments.
pub fn literals(source: &str) -> Vec<Literal> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            // A literal is in quotes, or is the bare pattern of `grep`, or is between slashes.
            r#"'((?:[^'\\\n]|\\.|'')*)'|"((?:[^"\\\n]|\\.)*)"|`([^`\n]*)`|\bgrep(?: +-\w+)* +([^\s'"$|-][^\s|;]*)|(?:^|[~(]) ?/\^?([^\s/$][^/$\n]*)\$?/[gi]*(?:$|[ ).,{&|])"#,
            r#"(?i)(?:[=!]=|<>|-[ci]?(?:eq|ne)|\.(?:eq|ne)\(|\b(?:where|and|or|when|having)\s+[\w."()]+\s*=|\b(?:is)?in\s*[(\[]+(?:\s*['"][^'"]*['"]\s*,)*)\s*$"#,
            r"(?i)(?:\b(?:contains|includes|starts_?with|ends_?with|occursin)\(|like|-match|\bgrep(?: +-\w+)*)\s*$",
        ]
        .map(pattern)
    });
    let [literal, compares, searches] = &*PATTERNS;
    let mut all = Vec::new();
    for found in literal.captures_iter(source) {
        let mut groups = found.iter().enumerate().skip(1);
        let Some((group, inside)) = groups.find_map(|(group, matched)| Some((group, matched?)))
        else {
            continue;
        };
        let start = found.get(0).map_or(0, |whole| whole.start());
        let before =
            &source[source.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start];
        let is_quoted = group <= 3;
        let used = if !is_quoted || searches.is_match(before) {
            LiteralUse::Searched
        } else if compares.is_match(before) {
            LiteralUse::Compared
        } else {
            LiteralUse::Other
        };
        let text = inside.as_str().replace("\\\"", "\"").replace("\\'", "'");
        all.extend(literals(&text));
        let text = text.replace("''", "'");
        let text = match used {
            LiteralUse::Searched => text.trim_matches(['%', '*', '^', '$', ',']).into(),
            _ => text,
        };
        if text.contains(char::is_alphanumeric) && text.len() < LONGEST_LITERAL {
            all.push(Literal { text, used });
        }
    }
    all
}

/// The differences between two texts that a comparison passes over.
#[derive(Clone, Copy)]
struct IgnoredDifferences {
    case: bool,
    accents: bool,
    spacing: bool,
}

impl IgnoredDifferences {
    const ALL: Self = Self { case: true, accents: true, spacing: true };

    /// The differences that the program `source` may be ignoring itself, by the functions that it
    /// calls.
    fn by(source: &str) -> Self {
        let finds = |signs: &str| pattern(signs).is_match(source);
        Self {
            case: finds(
                r"(?i)lower|upper|ilike|casefold|title\(\)|capitalize|case *= *false|nocase|ignorecase|\bre\.I\b|\(\?i\)|/g?i\b|grep(?: +-\w+)* +-\w*i",
            ),
            accents: finds(r"(?i)unaccent|strip_accents|unicodedata|normalize\(.NF|unidecode"),
            spacing: finds(r"(?i)strip\(|trim\w*\(|replace\w*\(|gsub\("),
        }
    }

    fn without(self, text: &str) -> String {
        let mut text = if self.case { text.to_uppercase().to_lowercase() } else { text.into() };
        if self.accents {
            // The marks of other blocks, such as Devanagari's vowels, make another word.
            let is_an_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
            let unstruck = |c| match c {
                'ø' => 'o',
                'ł' => 'l',
                'đ' => 'd',
                other => other,
            };
            text = text.nfkd().filter(|c| !is_an_accent(c)).map(unstruck).collect();
        }
        if self.spacing {
            text.retain(|c| !c.is_whitespace());
        }
        text
    }
}

/// `text` with no case, accents or spacing. Two texts that fold alike are spellings of one term.
pub fn folded(text: &str) -> String {
    IgnoredDifferences::ALL.without(text)
}

/// The words of `text`, with no case, accents or punctuation.
pub fn folded_words(text: &str) -> Vec<String> {
    let plain = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        IgnoredDifferences { spacing: false, ..IgnoredDifferences::ALL }.without(text)
    };
    let is_a_gap =
        |c: char| c.is_whitespace() || c.is_ascii_punctuation() || "’‘“”–—«»¿¡。、？".contains(c);
    plain.split(is_a_gap).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// A literal of a program that the data holds only in another spelling.
#[derive(Debug)]
pub struct Misspelling {
    /// Whether the program compares with it, and no row can match, since all the column's texts are known.
    pub is_certain: bool,
    pub hint: String,
}

/// The first misspelt literal in `source`. Only case, accents or spacing make one: a text that
/// differs in a letter, as `Austria` does from `Australia`, is another term. `ignores_case` is for
/// a language whose comparisons ignore case.
pub fn misspelling(tables: &[&Table], source: &str, ignores_case: bool) -> Option<Misspelling> {
    let all = literals(source);
    if all.is_empty() {
        return None;
    }
    let mut ignored = IgnoredDifferences::by(source);
    ignored.case |= ignores_case;
    let is_named = |table: &Table| has_word(source, table.bare_name());
    // A formula, or `df`, reaches a table with no name.
    let names_none = !tables.iter().any(|table| is_named(table));
    let columns: Vec<_> = (tables.iter().filter(|table| names_none || is_named(table)))
        .flat_map(|table| &table.columns)
        .collect();
    let values: Vec<_> = (columns.iter())
        .flat_map(|column| column.values.iter().map(move |value| (column, value)))
        .map(|(column, value)| (column, value, ignored.without(value), folded(value)))
        .collect();
    all.iter().find_map(|Literal { text, used }| {
        let (as_compared, term) = (ignored.without(text), folded(text));
        let is_held = values.iter().any(|(_, _, value, _)| match used {
            LiteralUse::Compared => *value == as_compared,
            _ => value.contains(&as_compared),
        });
        let is_a_name = *used == LiteralUse::Other
            && (text.len() == 1 || columns.iter().any(|column| folded(&column.name) == term));
        if is_held || is_a_name {
            return None;
        }
        let (column, value, ..) = values.iter().find(|(.., value)| match used {
            LiteralUse::Searched => value.contains(&term),
            _ => *value == term,
        })?;
        // A program that has both spellings knows of the data's.
        if all.iter().any(|other| other.text == **value) {
            return None;
        }
        let hint = format!("the column {:?} has no {text:?}: it has {value:?}", column.name);
        Some(Misspelling {
            is_certain: *used == LiteralUse::Compared && !column.has_more_values,
            hint,
        })
    })
}
