//! Reads what a program printed as a value.

use crate::{
    Datum, Value, ValueType,
    number::{is_decimal, is_integer, loses_real_digits},
};
use regex_lite::{Captures, Regex};
use serde_json::value::RawValue;
use std::{borrow::Cow, sync::LazyLock};

const DEEPEST_JSON: usize = 32;

/// The value of printed output: typed where nothing is lost, else text, and none if it is blank.
pub fn from_printed(output: &str) -> Option<Value> {
    read_printed(output).map(|(value, _)| value)
}

/// As [`from_printed`], with a warning if a NaN or an infinity in a list or an object became null.
pub(crate) fn read_printed(output: &str) -> Option<(Value, Option<String>)> {
    let trimmed = output.trim();
    if trimmed.is_empty() {
        return None;
    }
    let typed = scalar(trimmed).or_else(|| container(&with_stand_ins(trimmed)?, 0));
    // A tab at either end stands for an empty cell.
    let typed = typed.or_else(|| crate::rows::table(output.trim_matches(['\n', '\r'])));
    let text = || Value::spelled(ValueType::Text, output.trim_end_matches(['\n', '\r']));
    let read = |mut datum: Datum| {
        let warning = datum.null_non_finite_parts();
        Some((datum.to_value().ok()?, warning))
    };
    Some(typed.and_then(read).unwrap_or_else(|| (text(), None)))
}

/// Languages print `NaN` and `Infinity` in what is otherwise JSON. These numbers, which no float can
/// hold, take their places so that it parses.
const NAN_STAND_IN: &str = "0e99999";
const INFINITY_STAND_IN: &str = "1e99999";

/// `None` if the text starts as no JSON array or object does.
fn with_stand_ins(text: &str) -> Option<Cow<'_, str>> {
    static STRING_OR_NON_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|\b(?:NaN|nan)\b|<NA>|-?\b(?:Infinity|Inf|inf)\b"#)
            .expect("the pattern is valid")
    });
    if !text.starts_with(['[', '{']) {
        return None;
    }
    if serde_json::from_str::<&RawValue>(text).is_ok() {
        return Some(text.into());
    }
    Some(STRING_OR_NON_FINITE.replace_all(text, |found: &Captures| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        "NaN" | "nan" | "<NA>" => NAN_STAND_IN.into(),
        _ => INFINITY_STAND_IN.into(),
    }))
}

pub(crate) fn scalar(text: &str) -> Option<Datum> {
    match text {
        "true" | "True" => Some(Datum::Boolean(true)),
        "false" | "False" => Some(Datum::Boolean(false)),
        _ if is_date(text) => Some(Datum::Date(text.into())),
        _ => match text.split_once('.') {
            // As `bc` prints a fraction.
            Some((sign @ ("" | "-"), fraction)) => number(&format!("{sign}0.{fraction}")),
            _ => number(text),
        },
    }
}

fn is_date(text: &str) -> bool {
    text.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == text)
}

fn number(text: &str) -> Option<Datum> {
    if is_integer(text) {
        return Some(Datum::Integer(text.into()));
    }
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    let is_shortest_form = match text.split_once(['e', 'E']) {
        // A float prints with a point or a signed exponent: `12e3` is as likely a code.
        Some((mantissa, exponent)) => {
            let is_own = |(own, _)| own == mantissa.strip_suffix(".0").unwrap_or(mantissa);
            (exponent.starts_with(['+', '-']) || mantissa.contains('.'))
                && format!("{float:e}").split_once('e').is_some_and(is_own)
        }
        None => {
            float.to_string() == text.strip_suffix(".0").unwrap_or(text)
                && !loses_real_digits(float)
        }
    };
    if is_shortest_form && text != "-0" {
        Some(Datum::Number(text.into()))
    } else {
        is_decimal(text).then(|| Datum::Decimal(text.into()))
    }
}

/// A JSON array or object. Its numbers are read from their own text, so that none is rounded.
pub(crate) fn container(text: &str, depth: usize) -> Option<Datum> {
    let item = |raw: &RawValue| match raw.get() {
        "null" => Some(Datum::Null),
        NAN_STAND_IN => Some(Datum::Number("NaN".into())),
        INFINITY_STAND_IN => Some(Datum::Number("inf".into())),
        text if text.starts_with('"') => serde_json::from_str(text).ok().map(Datum::Text),
        text => scalar(text).or_else(|| container(text, depth + 1)),
    };
    if depth > DEEPEST_JSON {
        None
    } else if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        items.into_iter().map(item).collect::<Option<_>>().map(Datum::List)
    } else if text.starts_with('{') {
        let Entries(entries) = serde_json::from_str(text).ok()?;
        let entries = entries.into_iter().map(|(key, raw)| Some((key, item(raw)?)));
        entries.collect::<Option<_>>().map(Datum::Map)
    } else {
        None
    }
}

/// An object's entries in their order, repeated keys included.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> serde::Deserialize<'de> for Entries<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> serde::de::Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// Each number in a sentence, without its currency sign and thousands separators. It is `None`
/// where digits cannot be read one way only: `1.234,5`, `00731`, `A4`, `5k`, `3 million`, `12%`.
pub fn numbers_in(text: &str) -> Vec<Option<Value>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?i)\w*[-−(]?[$€£¥]?[-−]?\.?\d(?:\w|[.,:+-]\d)*(?:%| (?:percent|thousand|[mb]illion|trillion))?",
            r"^-?\d{1,3}(,\d{3})+(\.\d+)?$",
        ]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [candidate, grouped] = &*PATTERNS;
    (candidate.find_iter(text))
        .map(|found| {
            let mut digits = found.as_str().replace(['$', '€', '£', '¥'], "").replace('−', "-");
            if grouped.is_match(&digits) {
                digits = digits.replace(',', "");
            }
            number(&digits)?.to_value().ok()
        })
        .collect()
}
