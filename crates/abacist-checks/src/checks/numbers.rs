//! The `stray_number` and `unused_number` checks, which compare the question's numbers with the
//! program's.

use super::{
    CheckInput,
    code::{Code, CodeToken},
    options::without_options,
};
use abacist_data::Column;
use abacist_types::pattern;
use regex_lite::Regex;
use std::{ops::RangeInclusive, sync::LazyLock};

/// Numbers that a program may use without being given them, such as 100 percent or 24 hours.
const COMMON: &[f64] =
    &[0.0, 1.0, 2.0, 7.0, 10.0, 12.0, 24.0, 30.0, 52.0, 60.0, 100.0, 365.0, 1000.0, 3600.0];
const UNITS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
/// The numbers that a word implies, by the word's prefix.
const IMPLIED: &[(&str, &[f64])] = &[
    ("billion", &[1e9]),
    ("dime", &[10.0]),
    ("doubl", &[2.0]),
    ("dozen", &[12.0]),
    ("eighth", &[8.0]),
    ("feet", &[3.0, 5280.0]),
    ("fifth", &[5.0]),
    ("fourth", &[4.0]),
    ("half", &[0.5]),
    ("hundred", &[100.0]),
    ("million", &[1e6]),
    ("month", &[4.0, 31.0]),
    ("nickel", &[5.0]),
    ("ounce", &[16.0]),
    ("quadrupl", &[4.0]),
    ("quarter", &[4.0, 25.0]),
    ("sixth", &[6.0]),
    ("third", &[3.0]),
    ("thrice", &[3.0]),
    ("tripl", &[3.0]),
    ("twice", &[2.0]),
    ("weekday", &[5.0]),
];

fn numbers_in_digits(text: &str) -> Vec<f64> {
    static FIGURES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\d+(?:,\d{3}\b)*(?:\.\d+)?|\B\.\d+"));
    FIGURES
        .find_iter(text)
        .filter_map(|found| found.as_str().replace(',', "").parse().ok())
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase)
}

fn numbers_in_words(text: &str) -> Vec<f64> {
    let (mut numbers, mut tens) = (Vec::new(), None);
    for word in words(text) {
        let place =
            |list: &str| list.split(' ').position(|own| own == word).map(|place| place as f64);
        numbers.extend(tens.zip(place(UNITS)).map(|(tens, units)| tens + units));
        tens = place(TENS).map(|place| place * 10.0 + 20.0);
        numbers.extend(tens.or(place(UNITS)));
    }
    numbers
}

fn numbers_in_code(code: &Code) -> Vec<f64> {
    let numbers = |token: &CodeToken| match token {
        CodeToken::Number(number) => vec![*number],
        CodeToken::Text(text) => numbers_in_digits(text),
        _ => Vec::new(),
    };
    code.tokens().flat_map(numbers).collect()
}

/// Whether `written` is a form that a program might use for `given`: 15% as 0.15, 1.15 or 0.85, or
/// the end of a range as one more.
fn stands_for(written: f64, given: f64) -> bool {
    let share = given / 100.0;
    let forms = [given, share, 1.0 + share, 1.0 - share, 1.0 / given, given * 1e3, given * 1e6];
    forms.iter().any(|form| (written - form).abs() <= 1e-9 * written.abs())
        || given >= 50.0 && written == given + 1.0
}

/// Whether `text` has any number, in digits or in words.
pub fn has_quantities(text: &str) -> bool {
    !numbers_in_digits(text).is_empty() || !numbers_in_words(text).is_empty()
}

/// Doubts a program that uses a number which is neither given nor common knowledge.
pub(super) fn stray(CheckInput { question, background, code, .. }: &CheckInput) -> Option<String> {
    let stray = stray_number(code, &format!("{question}\n{background}"))?;
    Some(format!("it uses {stray}, which the question does not give"))
}

/// The first number in `code` that is neither in what the model was `told` nor common knowledge.
pub fn stray_number(code: &Code, told: &str) -> Option<f64> {
    let mut given = [numbers_in_digits(told), numbers_in_words(told)].concat();
    for word in words(told) {
        given.extend(
            IMPLIED
                .iter()
                .filter(|(start, _)| word.starts_with(start))
                .flat_map(|(_, numbers)| *numbers),
        );
    }
    let is_given =
        |number: &f64| COMMON.contains(number) || given.iter().any(|&own| stands_for(*number, own));
    code.tokens().find_map(|token| match token {
        CodeToken::Number(number) if !is_given(number) => Some(*number),
        _ => None,
    })
}

fn is_a_year(number: f64) -> bool {
    number.fract() == 0.0 && (1900.0..2100.0).contains(&number)
}

/// The first and the last year of a column of dates or years, if it has more than one.
pub fn year_span(column: &Column) -> Option<RangeInclusive<f64>> {
    let year = |end: &String| {
        let digits = if column.is_date() { end.get(..4)? } else { end.as_str() };
        digits.parse().ok().filter(|&number| is_a_year(number))
    };
    let [first, last] = column.range.as_ref()?;
    Some(year(first)?..=year(last)?).filter(|span| span.start() < span.end())
}

/// Doubts a program that ignores a number which the question gives in digits.
pub(super) fn unused(input: &CheckInput) -> Option<String> {
    let CheckInput { question, code, has_tables, year_spans, .. } = input;
    // A program about dates rightly turns 24 hours into a day, and leaves other dates out.
    if code.tokens().any(|token| *token == CodeToken::Name("datetime".into())) {
        return None;
    }
    let written = numbers_in_code(code);
    let is_used = |given: &f64| {
        if *given == 1.0 || written.iter().any(|&number| stands_for(number, *given)) {
            return true;
        }
        if !has_tables || !is_a_year(*given) {
            return false;
        }
        // A year may only name the data, or head a column. And "before 2024" may end in 2023.
        let selects_rows = year_spans.iter().any(|span| span.contains(given));
        !selects_rows || written.contains(&(given - 1.0))
    };
    let unused =
        numbers_in_digits(without_options(question)).into_iter().find(|given| !is_used(given))?;
    Some(format!("it does not use the question's {unused}"))
}
