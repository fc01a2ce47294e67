//! Grades a value against its target or its gold query, and finds the value in a reply that is prose.

use crate::set::{EvalCase, Expected};
use abacist_checks::working::{conclusion, final_number};
use abacist_execution::{
    context::RunContext,
    exec::{Script, exec_script},
};
use abacist_types::{
    ErrorKind::Usage, Execution, Language, Program, Result, RowMatch, RowSet, Value, ValueType,
    from_printed, pattern,
};

/// Engines differ in the last digits of an average, and some keep only a float's seven.
const ROW_TOLERANCE: f64 = 1e-5;
/// Half of the last digit of a figure that is rounded to two decimals.
const HALF_A_HUNDREDTH: f64 = 0.005 + 1e-9;

/// Tells whether a value answers one question.
pub(crate) struct Grader<'a> {
    item: &'a EvalCase,
    /// The rows of each gold query.
    gold: Vec<(RowSet, RowMatch)>,
}

impl<'a> Grader<'a> {
    /// Runs the question's gold queries, if it has any. Fails if one does.
    pub async fn new(cx: &RunContext, item: &'a EvalCase) -> Result<Self> {
        let mut gold = Vec::new();
        let Expected::Gold { queries, is_ordered } = &item.expected else {
            return Ok(Self { item, gold });
        };
        for query in queries {
            let execution = run_gold(cx, item, query).await?;
            if let Some(failure) = &execution.error {
                let EvalCase { set, line, .. } = item;
                return Err(Usage.error(format!("{set}, line {line}: `gold` fails: {failure}")));
            }
            let is_ordered = is_ordered.unwrap_or_else(|| orders_its_rows(query));
            // A lone NULL is no value, and no answer can match it.
            gold.extend(
                execution.result.iter().map(|rows| {
                    (RowSet::of(rows), RowMatch { is_ordered, tolerance: ROW_TOLERANCE })
                }),
            );
        }
        Ok(Self { item, gold })
    }

    pub fn is_right(&self, value: &Value) -> bool {
        match &self.item.expected {
            Expected::Target { value: target, scale } => {
                let value = value.only_cell().unwrap_or_else(|| value.clone());
                is_the_target(&value, target, &self.item.question.text)
                    || scale.as_ref().is_some_and(|scale| is_the_figure(&value, target, scale))
            }
            Expected::Gold { .. } => {
                let rows = RowSet::of(value);
                self.gold.iter().any(|(gold, rule)| rows.holds(gold, *rule))
            }
        }
    }
}

/// Runs a gold query. SQLite by default takes a name in double quotes that is no column for a text,
/// and many gold queries count on that. abacist's SQLite does not, so they are given single quotes.
async fn run_gold(cx: &RunContext, item: &EvalCase, query: &str) -> Result<Execution> {
    let mut query = query.to_owned();
    loop {
        let script = Script::new(Program::new(Language::Sql, &query));
        let run =
            exec_script(cx, Script { inputs: item.question.inputs.clone(), ..script }).await?;
        let execution = run.execution()?;
        let message = execution.error.as_ref().map_or("", |failure| &failure.message);
        let text =
            message.strip_prefix("no such column: ").and_then(|rest| rest.split("\" - ").next());
        let text = text.unwrap_or_default().trim_start_matches('"');
        if text.is_empty() || !query.contains(&format!("\"{text}\"")) {
            return Ok(execution.clone());
        }
        query = query.replace(&format!("\"{text}\""), &format!("'{}'", text.replace('\'', "''")));
    }
}

/// Whether `query` has an `ORDER BY` outside all brackets.
fn orders_its_rows(query: &str) -> bool {
    let (innermost, mut rest) = (pattern(r"'[^']*'|\([^()']*\)"), query.to_owned());
    while innermost.is_match(&rest) {
        rest = innermost.replace_all(&rest, " ").into();
    }
    pattern(r"(?i)\border\s+by\b").is_match(&rest)
}

/// Whether `value` is a figure from a report. Such a target is rounded to two decimals, and a
/// percentage may be given as a ratio, or a ratio as a percentage.
fn is_the_figure(value: &Value, target: &Value, scale: &str) -> bool {
    let number = |value: &Value| value.coerce(ValueType::Number).ok()?.as_f64();
    let found = match value.text().trim().strip_suffix('%') {
        Some(digits) if matches!(scale, "percent" | "ratio") => digits.trim().parse().ok(),
        _ => number(value),
    };
    let (Some(found), Some(target)) = (found, number(target)) else { return false };
    let rounds_to_it = |found: f64| (found - target).abs() <= HALF_A_HUNDREDTH;
    match scale {
        "percent" => rounds_to_it(found) || rounds_to_it(found * 100.0),
        "ratio" => (found / 100.0 - target).abs() <= (target.abs() * 1e-3).max(1e-5),
        _ => rounds_to_it(found),
    }
}

/// Whether `value` is `target`. If that is a multiple-choice label such as `(B)`, the text of the
/// question's option is right too.
fn is_the_target(value: &Value, target: &Value, question: &str) -> bool {
    let mut option = None;
    if target.text().starts_with('(') {
        option = question
            .lines()
            .find_map(|line| from_printed(line.trim().strip_prefix(target.text())?.trim()));
    }
    // A date's text has the year first, and an option may have it last.
    let as_an_option = value
        .text()
        .parse::<jiff::civil::Date>()
        .ok()
        .and_then(|date| from_printed(&date.strftime("%m/%d/%Y").to_string()));
    matches(value, target)
        || option.is_some_and(|option| {
            [value].into_iter().chain(&as_an_option).any(|value| matches(value, &option))
        })
}

fn matches(value: &Value, target: &Value) -> bool {
    if let Some(expected) = number_in_target(target) {
        let Ok(found) = value.coerce(ValueType::Number) else { return false };
        return is_close(&found, &expected);
    }
    let plain = |value: &Value| {
        let text = value.text().trim().trim_end_matches('.');
        let option = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        option
            .filter(|label| label.chars().all(char::is_alphanumeric))
            .unwrap_or(text)
            .to_lowercase()
    };
    value.coerce(target.value_type()).is_ok_and(|value| value.is_same_as(target))
        || plain(value) == plain(target)
}

/// The target as a number, if it is one. `$1,250` is, and `Apollo 13` is not.
fn number_in_target(target: &Value) -> Option<Value> {
    let has_words =
        target.value_type() == ValueType::Text && target.text().contains(char::is_alphabetic);
    if has_words { None } else { target.coerce(ValueType::Number).ok() }
}

/// Whether two numbers are within 0.001, as the PAL paper scores. The tolerance narrows in
/// proportion for targets under 1, and widens for those too large for a float's precision. Two
/// integers must be equal.
fn is_close(found: &Value, expected: &Value) -> bool {
    let are_long_integers =
        [found, expected].iter().all(|value| value.value_type() == ValueType::Integer);
    match (found.as_f64(), expected.as_f64()) {
        (Some(found), Some(expected)) if !are_long_integers => {
            (found - expected).abs()
                <= (1e-3 * expected.abs().min(1.0)).max(1e-13 * expected.abs()).max(1e-10)
        }
        _ => found == expected,
    }
}

/// The value that a reply in prose gives: what follows its last "answer is". For a numeric target,
/// it is the first number there, or else the last one in the reply.
pub(crate) fn value_in_prose(reply: &str, target: &Value) -> Option<Value> {
    if number_in_target(target).is_some() {
        return final_number(reply);
    }
    from_printed(conclusion(reply)?.lines().next()?.trim_matches([' ', ':', '.', '*']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Value {
        from_printed(text).unwrap()
    }

    #[test]
    fn values_are_scored_by_meaning() {
        for (found, target, expected) in [
            ("18.0", "18", true),
            ("The total is $1,250.", "1250", true),
            ("1250", "$1,250", true),
            ("0.3333", "0.3333333333", true),
            ("0", "0.0004", false),
            ("5000000001", "5000000000", false),
            ("1208925819614629174706177", "1208925819614629174706176", false),
            ("18 or 19", "18", false),
            ("b", "(B)", true),
            ("( (", ") )", false),
            ("10", "10:10", false),
            ("13", "Apollo 13", false),
            ("yes", "true", true),
        ] {
            assert_eq!(matches(&value(found), &value(target)), expected, "{found} and {target}");
        }
    }

    #[test]
    fn an_option_is_right_by_its_label_or_its_text() {
        let question = "When?\n(A) 03/04/2027\n(B) 04/03/2027";
        assert_eq!(
            ["B", "04/03/2027", "2027-04-03", "2027-03-04", "A"].map(|found| is_the_target(
                &value(found),
                &value("(B)"),
                question
            )),
            [true, true, true, false, false]
        );
    }

    #[test]
    fn a_figure_may_be_unrounded_and_a_percentage_a_ratio() {
        for (found, target, scale, expected) in [
            ("-22.2222", "-22.22", "percent", true),
            ("-0.222222", "-22.22", "percent", true),
            ("-22.22%", "-22.22", "percent", true),
            ("22.22", "-22.22", "percent", false),
            ("0.125", "12.5", "million", false),
            ("12500000", "12.5", "million", false),
            ("1.056", "1.05", "", false),
            ("37.5", "0.375", "ratio", true),
        ] {
            assert_eq!(is_the_figure(&value(found), &value(target), scale), expected, "{found}");
        }
    }

    #[test]
    fn only_the_outer_order_counts() {
        assert!(orders_its_rows("SELECT count(*) FROM t WHERE a = '(' ORDER  BY 1"));
        assert!(!orders_its_rows("SELECT * FROM (SELECT max(a) FROM t ORDER BY f(a, ')')) s"));
    }

    #[test]
    fn prose_gives_its_conclusion() {
        for (reply, target, expected) in [
            ("2 + 3 = 5.\nThe answer is $1,250 for 2 days.", "1", Some("1250")),
            ("It is 4, so $\\boxed{\\$49{,}600}$.", "1", Some("49600")),
            ("The answer is 12%.", "1", Some("12")),
            ("The answer is: Paris.", "Rome", Some("Paris")),
            ("I cannot say.", "1", None),
        ] {
            assert_eq!(value_in_prose(reply, &value(target)), expected.map(value), "{reply}");
        }
    }
}
