//! The `negative`, `fraction` and `not_a_count` checks: the value cannot be the amount or count that was asked
//! for.

use super::CheckInput;
use abacist_data::has_word;
use abacist_types::{RowSet, pattern};

/// Words for quantities that can be negative.
const SIGNED: &[&str] = &[
    "balance",
    "change",
    "degrees",
    "difference",
    "loss",
    "negative",
    "net",
    "profit",
    "temperature",
];
/// Words for quantities that are measured, and so need not be whole.
const MEASURED: &[&str] = &[
    "acres",
    "average",
    "centimeters",
    "cm",
    "cups",
    "days",
    "dollars",
    "feet",
    "gallons",
    "grams",
    "hours",
    "inches",
    "kg",
    "kilograms",
    "kilometers",
    "km",
    "liters",
    "litres",
    "meters",
    "metres",
    "miles",
    "minutes",
    "months",
    "ounces",
    "percent",
    "pounds",
    "seconds",
    "times",
    "weeks",
    "yards",
    "years",
];

/// The end of the question in lower case, from the last occurrence of any of `phrases`.
fn asked_for(question: &str, phrases: &[&str]) -> Option<String> {
    let question = question.to_lowercase();
    Some(question[phrases.iter().filter_map(|phrase| question.rfind(phrase)).max()?..].into())
}

pub(super) fn negative(CheckInput { question, value, .. }: &CheckInput) -> Option<String> {
    let asked = asked_for(
        question,
        &["how many", "how much", "how old", "how long", "how far", "total", "number of"],
    )?;
    if value.as_f64()? < 0.0 && !SIGNED.iter().any(|word| has_word(&asked, word)) {
        return Some("an amount is asked for, and the value is negative".into());
    }
    None
}

pub(super) fn fraction(CheckInput { question, value, .. }: &CheckInput) -> Option<String> {
    let asked = asked_for(question, &["how many", "number of"])?;
    let number = value.as_f64()?;
    let is_fractional = (number - number.round()).abs() > 1e-6;
    if is_fractional && !MEASURED.iter().any(|word| has_word(&asked, word)) {
        return Some("a count is asked for, and the value is not whole".into());
    }
    None
}

pub(super) fn not_a_count(CheckInput { question, value, .. }: &CheckInput) -> Option<String> {
    let asks_for_one = pattern(
        r"(?i)^\W*(?:how many|count|(?:what is|what's|find|give|return) the (?:total )?number of)\b",
    );
    let asks_for_several = pattern(r"(?i)\b(?:each|per|every|by|different|respective\w*)\b");
    let rows = RowSet::of(value).height();
    if rows > 1 && asks_for_one.is_match(question) && !asks_for_several.is_match(question) {
        return Some(format!("one count is asked for, and the value has {rows} rows"));
    }
    None
}
