//! Decides whether what a program gave can be the answer.

use abacist_runtime::Profile;
use abacist_types::{Datum, Execution, FailureKind, Setback, Value, ValueType, shorten};

pub(crate) fn accept(execution: &Execution, wanted: Option<ValueType>) -> Result<Value, Setback> {
    if let Some(failure) = &execution.error {
        let mut failure = failure.clone();
        // A limit has no line, and the static check may have seen the cause.
        if matches!(failure.kind, FailureKind::Timeout | FailureKind::Memory) {
            execution
                .warnings
                .iter()
                .for_each(|warning| failure.message += &format!("; {warning}"));
        }
        return Err(Setback::Failed(failure));
    }
    let Some(value) = &execution.result else {
        let lack = Profile::of(execution.language).without_value;
        return Err(Setback::NoValue(format!("the program ran, but {lack}")));
    };
    let was_printed = execution.was_printed();
    let is_a_table = value.value_type() == ValueType::Table;
    if is_a_table && value.json()["rows"][0].is_null() && wanted != Some(ValueType::Table) {
        return Err(Setback::NoValue("the program gave no rows".into()));
    }
    if (value.value_type() == ValueType::Text || is_a_table && was_printed)
        && let Some(what) = non_answer(value.text(), was_printed)
    {
        let text = shorten(value.text(), 200);
        return Err(Setback::NoValue(format!("the program gave {what}: `{text}`")));
    }
    let typed = match wanted {
        // As it was printed: `2.0` may be a version.
        Some(ValueType::Text) if was_printed => {
            Datum::Text(execution.stdout.trim_end().into()).to_value()
        }
        Some(wanted) => value.coerce(wanted),
        None => Ok(value.clone()),
    };
    typed.map_err(Setback::NoValue)
}

fn non_answer(text: &str, was_printed: bool) -> Option<&'static str> {
    let is_error = |line: &str| {
        let label = line.split_once(':').map_or("", |(label, _)| label.trim());
        let is_exception =
            ["Error", "Exception"].iter().any(|end| label.ends_with(end)) && !label.contains(' ');
        is_exception
            || ["error", "an error occurred"].contains(&&*label.to_lowercase())
            || line.starts_with("Traceback (most")
    };
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let has = |signs: &[&str]| words.iter().any(|word| signs.contains(word));
    if text.lines().any(is_error) {
        Some("an error's text")
    } else if has(&["nan", "NaN", "NaT", "inf"])
        || matches!(words[..], [.., "Inf" | "Infinity"]) && was_printed
    {
        Some("NaN or infinity")
    } else if ["", "None"].contains(&text.trim())
        || was_printed && matches!(words[..], [.., "None" | "undefined"] | ["nothing" | "null"])
        || text.contains("[object Object]")
    {
        Some("no value")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::non_answer;

    #[test]
    fn errors_and_gaps_are_told_from_answers() {
        for text in [
            "Error: no rows",
            "ZeroDivisionError: division by zero",
            "An error occurred: x",
            "nan",
            "The mean is nan.",
            "-inf",
            "None",
            "Total: None",
            "Total: undefined",
            "-Infinity",
            "[object Object]",
        ] {
            assert!(non_answer(text, true).is_some(), "{text}");
        }
        for text in [
            "Standard Error: 0.5",
            "banana",
            "information",
            "Nan",
            "None of the three",
            "ValueError",
        ] {
            assert_eq!(non_answer(text, true), None, "{text}");
        }
    }
}
