//! A month as a parameter. A program can hold one as a number, as a name or inside dates, so each
//! of those forms has a placeholder, such as `{{month.name}}`, and all follow from one number.

use super::{IN_CODE, IN_PROSE, Parameterised, numbers};
use crate::comments::without_comments;
use abacist_types::{ErrorKind::Usage, Language, Program, Result, pattern};
use jiff::{ToSpan, civil::Date};
use regex_lite::Captures;
use std::{collections::BTreeMap, ops::Range};

const NAMES: &str =
    "January February March April May June July August September October November December";
/// What comes before a month's number, as in `d.month == 11` or `strftime('%m', d) = '11'`.
const COMPARISON: &str = r#"(?i:month|%m)[\w.,()\[\]'" +]{0,40}?(?:={1,3}|-eq) *['"]?"#;

/// The number of the month with this name, or with these first three letters, in any case.
pub fn named(word: &str) -> Option<i8> {
    let is_it = |name: &str| [name, &name[..3]].iter().any(|own| own.eq_ignore_ascii_case(word));
    NAMES.split(' ').zip(1..).find(|(name, _)| is_it(name)).map(|(_, number)| number)
}

/// Each month that a text names, with its place. A short word such as `may` or `sep` needs a
/// capital.
pub fn months_in(text: &str) -> impl Iterator<Item = (Range<usize>, i8)> {
    let words: Vec<_> = pattern(r"\b[A-Za-z]{3,9}\b").find_iter(text).collect();
    let month = |word: regex_lite::Match| {
        let is_clear = word.len() > 3 || word.as_str().starts_with(char::is_uppercase);
        if is_clear { Some((word.range(), named(word.as_str())?)) } else { None }
    };
    words.into_iter().filter_map(month)
}

/// A part, such as `padded` or `next.year`, of the month that starts on `first`.
fn part(first: Date, name: &str) -> Option<String> {
    let (head, rest) = name.split_once('.').unwrap_or((name, ""));
    let text = match head {
        "" => first.month().to_string(),
        "next" => return part(first.checked_add(1.month()).ok()?, rest),
        "year" => first.year().to_string(),
        "padded" => format!("{:02}", first.month()),
        "days" => first.days_in_month().to_string(),
        "name" => first.strftime("%B").to_string(),
        "short" => first.strftime("%b").to_string(),
        _ => return None,
    };
    match rest {
        "" => Some(text),
        "lower" => Some(text.to_lowercase()),
        "upper" => Some(text.to_uppercase()),
        _ => None,
    }
}

/// The first day of the month that the parameters `{prefix}month` and `{prefix}year` give.
fn first_day(prefix: &str, values: &BTreeMap<String, String>, usual_year: i16) -> Option<Date> {
    let year = values.get(&format!("{prefix}year")).map_or(Ok(usual_year), |year| year.parse());
    Date::new(year.ok()?, values.get(&format!("{prefix}month"))?.parse().ok()?, 1).ok()
}

/// The text for a placeholder such as `month.name` or `today.last_month.padded`.
pub(super) fn filled(name: &str, values: &BTreeMap<String, String>, today: Date) -> Option<String> {
    let (prefix, rest) = name.rsplit_once("month")?;
    let first = match prefix {
        "today." => today.first_of_month(),
        "today.last_" => today.first_of_month().checked_sub(1.month()).ok()?,
        _ => first_day(prefix, values, today.year())?,
    };
    part(first, if rest.is_empty() { rest } else { rest.strip_prefix('.')? })
}

/// Fails if `source` uses a form of a month parameter whose value is no real month.
pub(super) fn validate_months(source: &str, values: &BTreeMap<String, String>) -> Result<()> {
    for prefix in values.keys().filter_map(|name| name.strip_suffix("month")) {
        if source.contains(&format!("{{{{{prefix}month.")) && first_day(prefix, values, 1).is_none()
        {
            let problem = format!("{prefix}month must be from 1 to 12, in a year such as 2027");
            return Err(Usage.error(problem));
        }
    }
    Ok(())
}

/// `year` or `day`, if the number at `place` in the question is that part of a date. `line` is the
/// line of the program that has it.
pub(super) fn part_of_a_date(
    question: &str,
    place: &Range<usize>,
    line: &str,
) -> Option<&'static str> {
    let (number, before) = (&question[place.clone()], question[..place.start].trim_end());
    let is_beside_a_month = months_in(question)
        .any(|(month, _)| month.end == before.len() || month.start == place.end + 1);
    let is_dated = is_beside_a_month
        || pattern(r"(?i)\b(?:in|during|since|year|q[1-4])$|\d,$").is_match(before)
        || line.to_lowercase().contains("year");
    match number.parse() {
        Ok(1900..=2100) if is_dated => Some("year"),
        Ok(1..=31) if is_beside_a_month => Some("day"),
        _ => None,
    }
}

/// Makes the one month that the question names, and its year, parameters.
pub(super) fn parameterise_named_month(program: &Program, question: &str) -> Parameterised {
    let named: Vec<_> = months_in(question).collect();
    let left = named.iter().map(|(place, _)| question[place.clone()].to_owned()).collect();
    let unchanged = Parameterised { source: program.source.clone(), values: BTreeMap::new(), left };
    let [(_, month)] = named[..] else { return unchanged };
    let dated = |wanted| {
        let mut all = numbers(question, IN_PROSE).into_iter().map(|(place, _)| place);
        all.find(|place| part_of_a_date(question, place, "") == Some(wanted))
    };
    let in_the_program = pattern(r"\b((?:19|20)\d\d)(?:[-/]|, *)\d").captures(&program.source);
    let year = dated("year").map(|place| &question[place]);
    let year = year.or(in_the_program.as_ref().map(|found| &found[1]));
    // With no year, the program has no date whose form depends on one.
    let first = Date::new(year.and_then(|year| year.parse().ok()).unwrap_or(1), month, 1);
    let (Ok(first), None) = (first, dated("day")) else { return unchanged };
    let year_is = year.map(|_| "{{year}}");
    let Some(source) = replaced(program, first, "month", year_is) else { return unchanged };
    let mut values = BTreeMap::from([("month".into(), month.to_string())]);
    if source.contains("{{year}}") {
        values.insert("year".into(), first.year().to_string());
    }
    Parameterised { source, values, left: Vec::new() }
}

/// The source with "last month" or "this month" worked out from today, if the model wrote it in.
pub(super) fn parameterise_relative_month(
    program: &Program,
    question: &str,
    today: Date,
) -> Option<String> {
    let says = |words: &str| pattern(&format!(r"(?i)\b(?:{words}) month\b")).is_match(question);
    // Today's own date is no part of a month that was written in.
    if months_in(question).next().is_some() || program.source.contains(&today.to_string()) {
        return None;
    }
    let (first, name) = match (says("last|previous"), says("this|current")) {
        (true, false) => (today.first_of_month().checked_sub(1.month()).ok()?, "today.last_month"),
        (false, true) => (today.first_of_month(), "today.month"),
        _ => return None,
    };
    replaced(program, first, name, Some(&format!("{{{{{name}.year}}}}")))
}

/// The source with placeholders of the parameter `name` for the month that starts on `first`, and
/// with `year` for its year. `None` unless the month is there, and nothing that goes with it is
/// left.
fn replaced(program: &Program, first: Date, name: &str, year: Option<&str>) -> Option<String> {
    let of = |part: &str| format!("{{{{{name}{part}}}}}");
    let next = first.checked_add(1.month()).ok()?;
    // The placeholders for a date's year and month, and the text of its day.
    let date = |found: &Captures, padding: &str| {
        let (own, day) = ((found[1].parse().ok()?, found[3].parse().ok()?), found.get(5));
        let day = day.map_or("", |day| day.as_str());
        let is_the_start = day.is_empty() || day.parse() == Ok(1);
        let (year, month, day) = if own == (next.year(), next.month()) && is_the_start {
            (of(".next.year"), of(&format!(".next{padding}")), day.into())
        } else if own != (first.year(), first.month()) {
            return None;
        } else if is_the_start {
            (year?.into(), of(padding), day.into())
        } else if day.parse() == Ok(first.days_in_month()) {
            (year?.into(), of(padding), of(".days"))
        } else {
            return None;
        };
        Some(format!("{year}{}{month}{}{day}", &found[2], found.get(4).map_or("", |m| m.as_str())))
    };
    let replace = |source: &str, regex: &str, with: &dyn Fn(&Captures) -> Option<String>| {
        let or_as_it_is = |found: &Captures| with(found).unwrap_or(found[0].into());
        pattern(regex).replace_all(source, or_as_it_is).into_owned()
    };
    let iso = r"\b(\d{4})([-/])(\d\d)(?:([-/])(\d\d))?";
    let mut source = replace(&program.source, iso, &|found| date(found, ".padded"));
    // JavaScript's `Date` counts months from 0.
    if program.language != Language::JavaScript {
        let in_parts = r"\b(\d{4})(, *)(\d\d?)(, *)(\d\d?)\b";
        source = replace(&source, in_parts, &|found| date(found, ""));
    }
    source = replace(&source, &format!(r"({COMPARISON})(\d\d?)\b"), &|found| {
        let is_padded = found[2].len() == 2 && found[1].ends_with(['\'', '"']);
        let form = of(if is_padded { ".padded" } else { "" });
        if found[2].parse() == Ok(first.month()) {
            Some(format!("{}{form}", &found[1]))
        } else {
            None
        }
    });
    source = replace(&source, r#"(['"%])([A-Za-z]{3,9})\b"#, &|found| {
        let forms = ["name", "short", "name.lower", "short.lower", "name.upper", "short.upper"];
        let form = forms.iter().find(|form| part(first, form).as_deref() == Some(&found[2]))?;
        Some(format!("{}{}", &found[1], of(&format!(".{form}"))))
    });
    if source == program.source {
        return None;
    }
    if has_unreplaced_part(&Program::new(program.language, &source), first) {
        return None;
    }
    Some(replace(&source, &format!(r"\b{}\b", first.year()), &|_| year.map(String::from)))
}

/// Whether a program still has something that would have to move with the month.
fn has_unreplaced_part(program: &Program, first: Date) -> bool {
    let code = without_comments(program);
    let related =
        [first.month().into(), first.days_in_month().into(), first.year() - 1, first.year() + 1];
    // Smaller ones are indices and counts of decimals too.
    let is_related = |number: f64| number > 2.0 && related.map(f64::from).contains(&number);
    let is_capitalised = |place: Range<usize>| code[place].starts_with(char::is_uppercase);
    let dated = r#"\b\d{4}[-/]\d\d|\b(?:19|20)\d\d, *\d|(?i:month)[\w.()\[\]'"]* *(?:[<>]=?|={1,3}) *['"]?\d"#;
    months_in(&code).any(|(place, _)| is_capitalised(place))
        || numbers(&code, IN_CODE).iter().any(|(_, number)| is_related(*number))
        || pattern(dated).is_match(&code)
}
