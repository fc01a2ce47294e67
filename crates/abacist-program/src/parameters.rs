//! Turns a question's numbers and month, and today's date, into a program's `{{parameters}}`, and
//! back.

mod month;

pub use month::months_in;

use abacist_runtime::LanguageProfile;
use abacist_types::{ErrorKind::Usage, Program, from_printed, pattern};
use jiff::{Timestamp, civil::Date};
use std::{collections::BTreeMap, ops::Range};

/// The name of the parameter that has today's date.
pub const TODAY: &str = "today";
/// Matches words that count from today.
const RELATIVE: &str = r"(?i)\b(?:today|yesterday|tomorrow|now|ago|currently|overdue|recent(?:ly)?|so far|to date|[ymq]td|how old|(?:last|this|next|past|previous|current|coming) (?:\w+ )?(?:day|week|month|quarter|year|\w+day)s?)\b";
/// Matches a number in a program, such as `1_500.5`.
pub const IN_CODE: &str = r"\d[\d_]*(?:\.\d+)?";
/// Matches a number in a question, such as `1,500.5`.
pub const IN_PROSE: &str = r"\d+(?:,\d{3})*(?:\.\d+)?";
/// Words that are too common to name a parameter after.
const STOP_WORDS: &str =
    "a an and are at by for from in is it of on or than the to was were what with";

/// The date of `moment` in the user's time zone.
pub fn day_of(moment: Timestamp) -> Date {
    moment.to_zoned(jiff::tz::TimeZone::system()).date()
}

/// Whether a question counts from today, as "last month" does.
pub fn is_relative(question: &str) -> bool {
    pattern(RELATIVE).is_match(question)
}

/// Whether the program may give another value on another day.
pub fn depends_on_the_day(program: &Program, question: &str) -> bool {
    let reads_the_clock =
        r"(?i)\b(?:today|now)\(|current_(?:date|timestamp)|new Date\(\)|Get-Date|\$\(date\b";
    is_relative(question) || pattern(reads_the_clock).is_match(&program.source)
}

/// The program's source with placeholders where it has today's date, reads the clock, or has
/// written in this or last month. A date that the question itself gives stays as it is.
pub fn parameterise_today(program: &Program, question: &str, today: Date) -> String {
    let mut source = month::parameterise_relative_month(program, question, today)
        .unwrap_or(program.source.clone());
    if !question.contains(&today.to_string()) && !question.contains(&today.year().to_string()) {
        let in_parts =
            pattern(&format!(r"\b{}, *0?{}, *0?{}\b", today.year(), today.month(), today.day()));
        source = in_parts
            .replace_all(
                &source.replace(&today.to_string(), "{{today}}"),
                "{{today.year}}, {{today.month}}, {{today.day}}",
            )
            .into();
    }
    for (reading, replacement) in LanguageProfile::of(program.language).today_patterns {
        source = pattern(reading).replace_all(&source, *replacement).into();
    }
    source
}

/// Whether `source`, from [`parameterise_today`], may still have a fixed date that the model worked
/// out from today's. It would then be wrong on another day.
pub fn has_hard_coded_date(source: &str, question: &str, today: Date) -> bool {
    let is_written_in = |year: i16| {
        abacist_data::has_word(source, &year.to_string()) && !question.contains(&year.to_string())
    };
    is_relative(question) && !source.contains("{{today")
        || (today.year() - 10..=today.year() + 10).any(is_written_in)
}

/// The place and the value of each number in `text` that is no part of a word or a date. `digits`
/// is [`IN_CODE`] or [`IN_PROSE`].
pub fn numbers(text: &str, digits: &str) -> Vec<(Range<usize>, f64)> {
    let is_of_a_word = |c: char| c.is_alphanumeric() || c == '_';
    let dates: Vec<_> =
        pattern(r"\d+[-/:]\d+[-/:]\d+").find_iter(text).map(|found| found.range()).collect();
    let is_separate_token = |range: &Range<usize>| {
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let goes_on = after.starts_with(is_of_a_word)
            || after
                .strip_prefix('.')
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        !before.ends_with(|c| is_of_a_word(c) || c == '.')
            && !goes_on
            && !dates.iter().any(|date| date.contains(&range.start))
    };
    let ranges: Vec<_> = pattern(digits).find_iter(text).map(|found| found.range()).collect();
    ranges
        .into_iter()
        .filter(is_separate_token)
        .filter_map(|range| {
            Some((range.clone(), text[range].replace([',', '_'], "").parse().ok()?))
        })
        .collect()
}

/// A program's source with `{{placeholders}}`, and the values that they replaced.
pub struct Parameterised {
    pub source: String,
    pub values: BTreeMap<String, String>,
    /// The question's numbers and months that did not become parameters, since it was not clear
    /// where the program has them.
    pub left: Vec<String>,
}

/// Turns the question's numbers and month into parameters of the program.
///
/// A number is taken only where it is clear which literal stands for it, since to change the wrong
/// one, or only one of two, would silently give a wrong answer. So it is left alone if it is not in
/// the program, or is in the question twice. It is also left if it is 0, 1 or 2 and not the whole
/// value of an assignment; if the program has it several times and it is a whole number up to 12,
/// or 100 or 1,000; or if the program has a number derived from it, as `1.07` is from `0.07`.
///
/// Digits in a word or a date, as in `Q3`, are not numbers. `7%` is found as `7` or `0.07`, and
/// keeps the program's form. A parameter is named after its variable, or else is `year` or `day` in
/// a date, or else is named after a word beside it in the question.
pub fn parameterise_numbers(program: &Program, question: &str) -> Parameterised {
    let Parameterised { source, mut values, mut left } =
        month::parameterise_named_month(program, question);
    let source = &*source;
    let comment = LanguageProfile::of(program.language).comment;
    let line_of = |at: usize| {
        source[..at].rfind('\n').map_or(0, |end| end + 1)
            ..source[at..].find('\n').map_or(source.len(), |end| at + end)
    };
    let mut literals = numbers(source, IN_CODE);
    literals.retain(|(range, _)| {
        let before = &source[line_of(range.start).start..range.start];
        !before.trim_start().starts_with(comment) && !before.contains(&format!(" {comment} "))
    });
    let asked = numbers(question, IN_PROSE);
    let mut places = Vec::new();
    let year = values.get("year").cloned();
    for (range, number) in &asked {
        if year.as_deref() == Some(&question[range.clone()]) {
            continue;
        }
        let is_a_percentage = pattern(r"(?i)^ ?(?:%|percent)").is_match(&question[range.end..]);
        let forms = [*number, if is_a_percentage { number / 100.0 } else { *number }];
        let is_among = |forms: &[f64], value: f64| {
            forms.iter().any(|form| (form - value).abs() <= 1e-12 * value.abs())
        };
        let own: Vec<_> = literals.iter().filter(|(_, value)| is_among(&forms, *value)).collect();
        let assigned = |range: &Range<usize>| {
            let assignment =
                pattern(r#"^\s*(?:\w+ )*?\$?([A-Za-z_]\w*)(?:: ?\w+)? *= *(?:Decimal\(["'])?$"#);
            let name = assignment.captures(&source[line_of(range.start).start..range.start])?[1]
                .to_owned();
            let rest = &source[range.end..line_of(range.start).end];
            let ends_the_line = pattern(r#"^(?:["']\))? *;? *(?:#.*|//.*)?\r?$"#).is_match(rest);
            if ends_the_line { Some(name) } else { None }
        };
        // As in `1.07` beside `0.07`, or the year after the one asked about.
        let derived = [1.0 + forms[1], 1.0 - forms[1], forms[1] - 1.0];
        let has_derived_number = (*number > 12.0 || is_a_percentage)
            && literals.iter().any(|(_, value)| {
                is_among(&derived, *value) && !asked.iter().any(|(_, other)| other == value)
            });
        let is_distinctive =
            |value: f64| value.fract() != 0.0 || value > 12.0 && ![100.0, 1000.0].contains(&value);
        let is_clear = match own[..] {
            [] => false,
            // Small numbers are indices, exponents and counts of decimals too.
            [(range, value)] => assigned(range).is_some() || *value > 2.0 || value.fract() != 0.0,
            [(_, first), ..] => {
                is_distinctive(*first) && own.iter().all(|(_, value)| value == first)
            }
        };
        let is_in_a_date = pattern(&format!(r"\b{}[-/]\d", &question[range.clone()]))
            .is_match(source)
            && *number > 1000.0;
        if !is_clear
            || is_in_a_date
            || has_derived_number
            || asked.iter().filter(|(_, other)| other == number).count() > 1
            || own.iter().any(|(range, _)| places.iter().any(|(taken, _)| taken == range))
        {
            left.push(question[range.clone()].to_owned());
            continue;
        }
        let wanted = own
            .iter()
            .find_map(|(range, _)| assigned(range))
            .filter(|name| name != "answer" && month::named(&name.to_lowercase()).is_none())
            .or_else(|| {
                let line = &source[line_of(own[0].0.start)];
                month::part_of_a_date(question, range, line).map(String::from)
            })
            .unwrap_or_else(|| nearest_word(question, range, is_a_percentage));
        let mut names =
            [wanted.clone()].into_iter().chain((2..).map(|number| format!("{wanted}_{number}")));
        let name = names
            .find(|name| {
                name != TODAY
                    && !values.contains_key(name)
                    && !source.contains(&format!("{{{{{name}}}}}"))
            })
            .unwrap_or_default();
        values.insert(name.clone(), source[own[0].0.clone()].replace('_', ""));
        places.extend(own.iter().map(|(range, _)| (range.clone(), name.clone())));
    }
    places.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut source = source.to_owned();
    places
        .into_iter()
        .for_each(|(range, name)| source.replace_range(range, &format!("{{{{{name}}}}}")));
    Parameterised { source, values, left }
}

/// A name for the parameter at `number`: `top` for "the top 5 products", and `rate` for "at a 7%
/// rate".
fn nearest_word(question: &str, number: &Range<usize>, is_a_percentage: bool) -> String {
    let lower = |text: &str| {
        text.to_lowercase()
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let (before, after) = (lower(&question[..number.start]), lower(&question[number.end..]));
    let is_descriptive = |word: &&String| {
        !STOP_WORDS.split(' ').any(|stop_word| stop_word == *word)
            && *word != "percent"
            && month::named(word).is_none()
    };
    let near = [before.last(), after.first()]
        .into_iter()
        .flatten()
        .chain(before.iter().rev().take(2))
        .find(is_descriptive);
    let rate = after
        .iter()
        .take(2)
        .chain(before.iter().rev().take(2))
        .find(|word| *word == "rate" && is_a_percentage);
    rate.or(near).cloned().unwrap_or("number".into())
}

/// Whether `text` is a plain number. A parameter's value is pasted into the source, so anything
/// else could be code.
pub fn is_a_number(text: &str) -> bool {
    !text.contains(['e', 'E'])
        && from_printed(text).is_some_and(|value| value.as_f64().is_some())
        && text.trim() == text
}

/// Applies the user's `settings` to the parameters and to today's date. Fails on an unknown name,
/// or on a value that is not a plain number.
pub fn apply_overrides(
    mut values: BTreeMap<String, String>,
    has_today: bool,
    settings: &[(String, String)],
    mut today: Date,
) -> abacist_types::Result<(BTreeMap<String, String>, Date)> {
    for (name, text) in settings {
        match values.get_mut(name) {
            Some(value) if name.ends_with("month") => {
                let number = month::named(text).or(text.parse().ok());
                *value = number.map_or(text.clone(), |number| number.to_string());
            }
            Some(value) => value.clone_from(text),
            None if name == TODAY && has_today => {
                today = text.parse().map_err(|_| {
                    Usage.error(format!("today must be a date such as 2027-03-31, not {text:?}"))
                })?;
            }
            None => {
                let mut known: Vec<_> = values.keys().map(String::as_str).collect();
                if has_today {
                    known.push(TODAY);
                }
                let hint = if known.is_empty() {
                    "it has none".into()
                } else {
                    format!("it has {}", known.join(", "))
                };
                return Err(Usage.error(format!("there is no parameter {name:?}")).or_hint(hint));
            }
        }
    }
    match values.iter().find(|(_, text)| !is_a_number(text)) {
        Some((name, text)) => Err(Usage
            .error(format!("{name} must be a plain number such as 1500 or 0.07, not {text:?}"))),
        None => Ok((values, today)),
    }
}

/// Fills the placeholders as [`fill`] does, with untrusted values. Fails on an impossible month, or
/// if the result would be too long: a long value that is named often could fill the memory.
pub fn fill_checked(
    source: &str,
    values: &BTreeMap<String, String>,
    today: Date,
) -> abacist_types::Result<String> {
    let named = source
        .split("{{")
        .skip(1)
        .filter_map(|rest| values.get(rest.split_once("}}")?.0.trim_start_matches('{')));
    if named.map(String::len).sum::<usize>() > (64 << 10) + 4 * source.len() {
        return Err(Usage.error("the parameters' values are too long for the text that names them"));
    }
    month::validate_months(source, values)?;
    Ok(fill(source, values, today))
}

/// Replaces each placeholder in `source` with its value. An unknown one stays as it is.
pub fn fill(source: &str, values: &BTreeMap<String, String>, today: Date) -> String {
    let parts = [
        ("today", today.to_string()),
        ("today.year", today.year().to_string()),
        ("today.month", today.month().to_string()),
        ("today.day", today.day().to_string()),
    ];
    let put = |found: &regex_lite::Captures| {
        let (whole, name) = (found.get(0).map_or(0..0, |whole| whole.range()), &found[1]);
        let is_an_operand = source[..whole.start].trim_end_matches(' ').ends_with(['-', '+'])
            || ["**", "^"].iter().any(|power| source[whole.end..].trim_start().starts_with(power));
        match values.get(name).or(parts.iter().find(|(own, _)| *own == name).map(|(_, text)| text))
        {
            // `--1` starts a comment in SQL, and `-2 ** 2` is negative.
            Some(text) if text.starts_with('-') && is_an_operand => format!("({text})"),
            Some(text) => text.clone(),
            None => month::filled(name, values, today).unwrap_or(found[0].into()),
        }
    };
    pattern(r"\{\{([\w.]+)\}\}").replace_all(source, put).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use abacist_types::Language;
    use jiff::civil::date;

    #[test]
    fn only_a_number_that_is_plain_in_the_program_becomes_a_parameter() {
        for (question, source, expected) in [
            ("Add 7% tax", "rate = 0.07\nx * rate", "rate = {{rate}}\nx * rate"),
            (
                "The top 5 in Q3?",
                "# top 5\nx[x.q == 'Q3'].head(5)",
                "# top 5\nx[x.q == 'Q3'].head({{top}})",
            ),
            ("Orders over 1,500", "(x > 1500) | (y > 1500)", "(x > {{over}}) | (y > {{over}})"),
            ("At a 7% rate", "x * 0.07", "x * {{rate}}"),
            ("The top 2", "round(x.head(2), 2)", ""),
            ("Twice 2 of them", "x ** 2", ""),
            ("Sales in 2026", "2026 <= year < 2027", ""),
            ("The first half of 2026", "year == 2026 and d < '2026-07-01'", ""),
            ("Add 7%", "x * 0.07 + y * 1.07", ""),
            ("5 boxes of 5", "a = 5", ""),
            ("Since 2026-03-15", "d > '2026-03-15'", ""),
        ] {
            let found = parameterise_numbers(&Program::new(Language::Python, source), question);
            assert_eq!(
                found.source,
                if expected.is_empty() { source } else { expected },
                "{question}"
            );
            assert_eq!(fill(&found.source, &found.values, date(2020, 1, 1)), source);
        }
        let negative = BTreeMap::from([("n".into(), "-2".into())]);
        assert_eq!(
            fill("x = {{n}}; 1-{{n}}; {{n}} ** 2; {{m}}", &negative, date(2020, 1, 1)),
            "x = -2; 1-(-2); (-2) ** 2; {{m}}"
        );
    }

    #[test]
    fn a_month_is_a_parameter_in_each_form_that_a_program_gives_it() {
        let settings = [("month".into(), "february".into()), ("year".into(), "2028".into())];
        for (source, expected) in [
            ("(d.year == 2026) & (d.month == 11)", "(d.year == 2028) & (d.month == 2)"),
            ("EXTRACT(MONTH FROM d) = 11 AND y = 2026", "EXTRACT(MONTH FROM d) = 2 AND y = 2028"),
            ("strftime('%m', d) = '11' AND y = 2026", "strftime('%m', d) = '02' AND y = 2028"),
            ("d.startsWith('2026-11')", "d.startsWith('2028-02')"),
            ("d >= '2026-11-01' AND d < '2026-12-01'", "d >= '2028-02-01' AND d < '2028-03-01'"),
            ("BETWEEN '2026-11-01' AND '2026-11-30'", "BETWEEN '2028-02-01' AND '2028-02-29'"),
            ("date(2026, 11, 1), date(2026, 12, 1)", "date(2028, 2, 1), date(2028, 3, 1)"),
            ("nov = t[t.m == 'November 2026']", "nov = t[t.m == 'February 2028']"),
            ("m.upper() == 'NOV' and y == 2026", "m.upper() == 'FEB' and y == 2028"),
        ] {
            let program = Program::new(Language::Python, source);
            let found = parameterise_numbers(&program, "Total sales in November 2026?");
            assert_eq!(fill(&found.source, &found.values, date(2020, 1, 1)), source);
            let (values, today) =
                apply_overrides(found.values, false, &settings, date(2020, 1, 1)).unwrap();
            assert_eq!((&*fill(&found.source, &values, today), found.left.len()), (expected, 0));
        }
        // To move one part, and not another, would give a wrong value.
        for (question, source, names) in [
            ("Sales in November 2026?", "y == 2026 && d.getMonth() === 10", "year"),
            ("Sales a day in November?", "t[t.month == 11].sum() / 30", ""),
            ("Growth in November?", "n['Nov'] - n['Oct']", ""),
            ("From November to December?", "t.month == 11", ""),
            ("Sales on November 5?", "t.month == 11 and t.day == 5", "day"),
            ("Sales in 2026?", "t.y == 2026", "year"),
        ] {
            let found = parameterise_numbers(&Program::new(Language::Python, source), question);
            assert_eq!(found.values.into_keys().collect::<String>(), names, "{question}");
        }
    }

    #[test]
    fn today_moves_unless_the_program_has_worked_it_in() {
        let (question, today) = ("Sales last month?", date(2026, 3, 5));
        for (source, expected, is_tied) in [
            ("date(2026, 3, 5)", "date(2027, 1, 20)", false),
            ("pd.Timestamp('2026-03-05')", "pd.Timestamp('2027-01-20')", false),
            ("date.today()", "date.fromisoformat(\"2027-01-20\")", false),
            ("month == 2", "month == 12", false),
            ("'2026-02-01' <= d < '2026-03-01'", "'2026-12-01' <= d < '2027-01-01'", false),
            ("d.getMonth() === 1", "d.getMonth() === 1", true),
            ("date.today(), '2025-02'", "date.fromisoformat(\"2027-01-20\"), '2025-02'", true),
        ] {
            let moving =
                parameterise_today(&Program::new(Language::Python, source), question, today);
            assert_eq!(fill(&moving, &BTreeMap::new(), date(2027, 1, 20)), expected);
            assert_eq!(has_hard_coded_date(&moving, question, today), is_tied, "{source}");
        }
    }
}
