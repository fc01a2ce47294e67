//! The `not_an_option` check: the question lists the possible answers, and the value is none of them.

use super::CheckInput;
use abacist_types::{from_printed, pattern};

const OPTION: &str = r"(?m)^ *\(?([A-Ha-h])[).] +(.+?)\s*$";

/// The question up to its list of options, if it has one.
pub(super) fn without_options(question: &str) -> &str {
    match pattern(OPTION).find_iter(question).collect::<Vec<_>>()[..] {
        [first, _, ..] => &question[..first.start()],
        _ => question,
    }
}

pub(super) fn examine(CheckInput { question, value, .. }: &CheckInput) -> Option<String> {
    let options: Vec<_> = pattern(OPTION)
        .captures_iter(question)
        .map(|found| [1, 2].map(|at| found[at].to_owned()))
        .collect();
    let mut forms = vec![value.text().trim_matches(['(', ')', ' ']).to_owned()];
    if let Ok(date) = value.text().parse::<jiff::civil::Date>() {
        forms.extend(["%m/%d/%Y", "%d/%m/%Y"].map(|form| date.strftime(form).to_string()));
    }
    let is_it = |text: &String| {
        forms.iter().any(|form| form.eq_ignore_ascii_case(text))
            || from_printed(text).is_some_and(|option| option.is_same_as(value))
    };
    // A list of tasks has letters too, and longer lines.
    let are_answers =
        options.len() > 2 && options.iter().all(|[_, text]| text.split(' ').count() <= 5);
    if are_answers && !options.iter().flatten().any(is_it) {
        return Some("its value is none of the options that the question lists".into());
    }
    None
}
