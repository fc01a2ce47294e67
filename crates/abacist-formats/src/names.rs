//! Names that every language can use.

use std::collections::HashSet;

/// Words that one of the languages, or a harness, has a use for.
const RESERVED: &str = "all and answer any args array as asc assert async await begin both break case cast catch check class \
    collate column const continue create date datetime def default del delete desc describe distinct do elif else end error except \
    export false fetch finally for from function global group having home host if import in input into is json lambda let \
    limit local math matches module new not np null offset on only or order os pass pd pid pivot plt print process query raise \
    require return select show some sum switch table then this throw time to today true try union unique using var when where \
    while window with yield";

/// `text` as a lower-case name that is valid, and not reserved, in every language. Letters of any
/// script stay, so `売上` and `費用` differ.
pub fn identifier(text: &str) -> String {
    let lower = text.to_lowercase();
    let words: Vec<_> = lower
        .split(|c: char| !c.is_alphabetic() && !c.is_ascii_digit())
        .filter(|word| !word.is_empty())
        .collect();
    let mut name = words.join("_");
    name.truncate(name.floor_char_boundary(100));
    match name.chars().next() {
        None => "data".into(),
        Some('0'..='9') => format!("t_{name}"),
        Some(_) if RESERVED.split(' ').any(|word| word == name) => format!("{name}_data"),
        Some(_) => name,
    }
}

/// `wanted`, with a number added if it is in `taken`, to which the result is added. Case is
/// ignored, since it does not tell names apart in SQL.
pub fn distinct(wanted: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    let mut names = [wanted.to_owned()].into_iter().chain(numbered);
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

/// Whether `name` stands in `text`, in any case, and is no part of a longer name.
pub fn has_word(text: &str, name: &str) -> bool {
    let (text, is_of_a_name) = (text.to_lowercase(), |c: char| c.is_alphanumeric() || c == '_');
    text.match_indices(&name.to_lowercase()).any(|(at, found)| {
        !text[..at].ends_with(is_of_a_name) && !text[at + found.len()..].starts_with(is_of_a_name)
    })
}

/// What two spellings of one column's name have in common: `Unit Price` and `unit_price` have the
/// same key.
pub fn column_key(name: &str) -> String {
    let lower = name.to_lowercase();
    let words = lower.split(|c: char| c.is_whitespace() || c == '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
