//! What a model is told of a failed attempt over data.

use crate::{attached::Attached, pattern};
use abacist_data::{misspelt_values, real_columns};
use abacist_types::{Failure, FailureKind, Language, Program, Setback, Value};
use regex_lite::Regex;

const PRIVATE_HINT: &str =
    "a text in the program matches no row as it is spelt: compare without regard to case or spaces";

/// Why a filter in `source` matches nothing, where the data shows it.
pub(crate) fn empty_filter(attached: &Attached, source: &str, is_private: bool) -> Option<String> {
    misspelt_values(&attached.tables(), source)
        .map(|hint| if is_private { PRIVATE_HINT.into() } else { hint })
}

/// A formula that was written for fewer rows would leave the new ones out.
pub(crate) fn short_range(attached: &Attached, program: &Program) -> Option<String> {
    let range = Regex::new(r"\$?[A-Z]+\$?[12]:\$?[A-Z]+\$?(\d+)")
        .ok()
        .filter(|_| program.language == Language::Formula)?;
    let last_row = attached.dataset.tables().next()?.rows? + 1;
    let short = range
        .captures_iter(&program.source)
        .find(|found| found[1].parse().is_ok_and(|end: u64| end > 2 && end < last_row))?;
    Some(format!("the range {} ends before the table, whose last row is {last_row}", &short[0]))
}

/// What a sum, a count or a selection of no rows gives.
pub(crate) fn is_as_of_nothing(value: &Value) -> bool {
    value.as_f64() == Some(0.0)
        || ["[]", "{}", "false"].contains(&value.text())
        || value.json().get("rows").is_some_and(|rows| rows[0].is_null())
}

/// The setback with the data's real names and values. With `is_private` it has no value of the data,
/// and so nothing that the running program could have put there.
pub(crate) fn for_the_model(
    setback: &Setback,
    source: &str,
    attached: &Attached,
    is_private: bool,
) -> Setback {
    let mut told = if is_private { discreet(setback, source) } else { setback.clone() };
    let (text, names) = match &mut told {
        _ if attached.tables().is_empty() => return told,
        Setback::Failed(failure) if failure.kind == FailureKind::Runtime => {
            (&mut failure.message, failure.name != "InvalidValue")
        }
        Setback::NoValue(why) => (why, false),
        _ => return told,
    };
    let hints = empty_filter(attached, source, is_private)
        .into_iter()
        .chain(names.then(|| real_columns(&Vec::from_iter(&attached.tables_to_show()), source)));
    for hint in hints.filter(|hint| !text.contains(hint)).collect::<Vec<_>>() {
        *text += &format!("{}{hint}", if text.is_empty() { "" } else { "; " });
    }
    told
}

fn discreet(setback: &Setback, source: &str) -> Setback {
    match setback {
        Setback::Failed(failure) if ["BlockedHost", "BlockedChange"].contains(&&*failure.name) => {
            let why = "it reached for a host, or left a kind of file, that is not allowed";
            Setback::Failed(Failure::new(failure.kind, &failure.name, why))
        }
        // The static check finds these before any data is read.
        Setback::Failed(failure)
            if matches!(failure.kind, FailureKind::Syntax | FailureKind::Blocked) =>
        {
            setback.clone()
        }
        Setback::Failed(failure) => {
            let is_usual = pattern(
                r"^(?:(?:[A-Z][a-z]+){0,3}(?:Error|Exception|Limit|Value)|Timeout|ReadOnly|Exit)$",
            )
            .is_match(&failure.name);
            let quoted = pattern(r#"['"`]([^'"`\n]+)['"`]"#)
                .captures_iter(&failure.message)
                .map(|found| found[1].to_owned())
                .find(|text| source.contains(&**text));
            let message = match (&*failure.name, quoted) {
                ("InvalidValue", _) => "the result is NaN, infinite, or no value".into(),
                (_, Some(text)) => format!("it concerns `{text}`"),
                _ => String::new(),
            };
            let bare =
                Failure::new(failure.kind, if is_usual { &failure.name } else { "Error" }, message);
            Setback::Failed(
                bare.at(&Vec::from_iter(failure.line.map(|line| (line, String::new()))), source),
            )
        }
        // Each such reason quotes the value last.
        Setback::NoValue(why) if !why.starts_with("the program ran, but") => Setback::NoValue(
            why.split('`').next().unwrap_or_default().trim_end_matches([' ', ':']).into(),
        ),
        _ => setback.clone(),
    }
}
