//! Numbers, with their signs, separators and units.

use super::{EXACT, QUOTED, shown};
use crate::options::DecimalMark::{self, Comma, Point};

/// As many as an `i64` and DuckDB's short decimal always hold.
pub(crate) const MOST_DIGITS: u32 = 18;
const UNITS: &[&str] = &[
    "%", "US$", "A$", "C$", "R$", "$", "€", "£", "¥", "￥", "₹", "₩", "₽", "₺", "円", "zł", "kr",
    "AUD", "CAD", "CHF", "CNY", "EUR", "GBP", "INR", "JPY", "USD",
];
const MINUS: [char; 3] = ['-', '−', '–'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Amount {
    /// `units` times ten to the minus `scale`, with the least scale that does.
    Exact {
        units: i64,
        scale: u32,
    },
    Float(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Number {
    pub amount: Amount,
    /// Empty, or one of `UNITS`. A percentage's amount is a fraction.
    pub unit: &'static str,
}

impl Amount {
    fn exact(mut units: i64, mut scale: u32) -> Self {
        while scale > 0 && units % 10 == 0 {
            (units, scale) = (units / 10, scale - 1);
        }
        Self::Exact { units, scale }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            // Both are exact as floats, so the quotient is the nearest one.
            Self::Exact { units, scale } if units.abs() < 1 << 53 => {
                units as f64 / 10f64.powi(scale as i32)
            }
            Self::Exact { units, scale } => format!("{units}e-{scale}").parse().unwrap_or(f64::NAN),
            Self::Float(float) => float,
        }
    }

    /// In units of ten to the minus `wanted`, if that loses nothing.
    #[inline]
    pub fn at_scale(self, wanted: u32) -> Option<i64> {
        let Self::Exact { units, scale } = self else { return None };
        let units = if wanted == scale {
            units
        } else {
            units.checked_mul(10i64.checked_pow(wanted.checked_sub(scale)?)?)?
        };
        (units.abs() < const { 10i64.pow(MOST_DIGITS) }).then_some(units)
    }
}

#[inline]
pub(crate) fn parse(cell: &str, mark: DecimalMark) -> Option<Number> {
    let (text, mark) = (shown(cell), if cell.starts_with(EXACT) { Point } else { mark });
    plain(text, mark)
        .map(|amount| Number { amount, unit: "" })
        .or_else(|| decorated(text, mark))
        .or_else(|| {
            // Here `12e3` is no code.
            let float =
                cell.strip_prefix(EXACT).filter(|text| text.contains(['e', 'E']))?.parse().ok();
            float
                .filter(|float: &f64| float.is_finite())
                .map(|float| Number { amount: Amount::Float(float), unit: "" })
        })
}

/// The plain digits of a number that has no unit: if its decimal mark is a point, and if a comma.
pub fn number_readings(text: &str) -> [Option<String>; 2] {
    [Point, Comma].map(|mark| match parse(text, mark).filter(|own| own.unit.is_empty())?.amount {
        Amount::Exact { units, scale: 0 } => Some(units.to_string()),
        amount => Some(amount.to_f64().to_string()),
    })
}

/// Text in quotes, and a code such as `007`, are numbers only in a column that is forced to be.
#[inline]
pub(crate) fn parse_as_told(cell: &str, mark: DecimalMark, is_forced: bool) -> Option<Number> {
    if !is_forced {
        return parse(cell, mark).filter(|_| !cell.starts_with(QUOTED) && !cell.starts_with('='));
    }
    let text = shown(cell);
    let zeros = text
        .as_bytes()
        .windows(2)
        .take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit())
        .count();
    parse(if zeros == 0 { cell } else { &text[zeros..] }, mark)
}

/// Digits, with perhaps a minus and a mark. `007` is a code.
fn plain(text: &str, mark: DecimalMark) -> Option<Amount> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if digits.len() > MOST_DIGITS as usize
        || matches!(digits, [] | [b'0', b'0'..=b'9', ..] | [.., b'.' | b','])
    {
        return None;
    }
    let (mut units, mut scale) = (0, None);
    for (at, &byte) in digits.iter().enumerate() {
        match (byte, mark) {
            (b'0'..=b'9', _) => units = units * 10 + i64::from(byte - b'0'),
            (b'.', Point) | (b',', Comma) if scale.is_none() => scale = Some(digits.len() - at - 1),
            _ => return None,
        }
    }
    Some(Amount::exact(
        if digits.len() < text.len() { -units } else { units },
        scale.unwrap_or(0) as u32,
    ))
}

fn decorated(text: &str, mark: DecimalMark) -> Option<Number> {
    // Full-width digits and signs, as an input method for Chinese or Japanese gives them.
    let is_wide = |letter: &char| ('！'..='～').contains(letter);
    if text.chars().any(|letter| is_wide(&letter)) {
        let narrow = |letter: char| {
            Some(letter)
                .filter(is_wide)
                .and_then(|wide| char::from_u32(u32::from(wide) - 0xfee0))
                .unwrap_or(letter)
        };
        return decorated(&text.chars().map(narrow).collect::<String>(), mark);
    } else if text.len() > 64 || !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (mut rest, mut unit, mut signs, mut is_negative) = (text, "", 0, false);
    loop {
        let bracketed = rest.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        // A telephone number is no amount.
        let unsigned =
            rest.strip_prefix('+').filter(|digits| digits.len() < 8 || digits.contains(['.', ',']));
        let without = |sign: &str| {
            rest.strip_suffix(sign).or(rest.strip_prefix(sign).filter(|_| sign != "%"))
        };
        let ends_in_cents = |digits: &&str| digits.contains(['.', ',']);
        rest = if let Some(inner) =
            bracketed.or(rest.strip_prefix(MINUS)).or(rest.strip_suffix('-').filter(ends_in_cents))
        {
            (signs, is_negative) = (signs + 1, true);
            inner
        } else if let Some(inner) = unsigned {
            signs += 1;
            inner
        } else if let Some((inner, &sign)) =
            UNITS.iter().filter(|_| unit.is_empty()).find_map(|sign| Some((without(sign)?, sign)))
        {
            unit = sign;
            inner.trim()
        } else {
            break;
        };
    }
    let digits = format!(
        "{}{}",
        if is_negative { "-" } else { "" },
        ungrouped(rest, mark).filter(|_| signs < 2)?
    );
    let amount = match (plain(&digits, Point), unit) {
        (Some(Amount::Exact { units, scale }), "%") => Amount::exact(units, scale + 2),
        (Some(amount), _) => amount,
        // An integer that is longer than that is an id, whose digits a float would lose.
        (None, _) if !digits.contains(['.', 'e', 'E']) => return None,
        (None, _) => {
            let float = digits.parse::<f64>().ok().filter(|float| float.is_finite())?;
            Amount::Float(if unit == "%" { float / 100.0 } else { float })
        }
    };
    Some(Number { amount, unit })
}

/// With a decimal point, and without separators of thousands, which must stand where they belong.
fn ungrouped(text: &str, mark: DecimalMark) -> Option<String> {
    let (mark, other) = if mark == Point { ('.', ',') } else { (',', '.') };
    let (mantissa, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let (whole, fraction) =
        mantissa.split_once(mark).map_or((mantissa, None), |(whole, rest)| (whole, Some(rest)));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let separator = whole
        .chars()
        .find(|c| [other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'].contains(c));
    let groups: Vec<_> = whole.split(separator.unwrap_or(other)).collect();
    let is_grouped_well = match groups[..] {
        [only] => {
            is_digits(only) && (only == "0" || !only.starts_with('0'))
                || only.is_empty() && fraction.is_some()
        }
        [first, ref middle @ .., last] => {
            let all = |length| middle.iter().all(|group| group.len() == length);
            // In India, all but the last have two.
            groups.iter().all(|group| is_digits(group))
                && !first.starts_with('0')
                && last.len() == 3
                && (first.len() <= 3 && all(3)
                    || first.len() <= 2 && all(2) && separator == Some(','))
        }
        [] => false,
    };
    // `12E3` is as likely a code, and nobody groups a mantissa.
    let is_an_exponent = exponent.is_empty()
        || groups.len() == 1 && (fraction.is_some() || exponent[1..].starts_with(['+', '-']));
    (is_grouped_well && is_an_exponent && fraction.is_none_or(is_digits)).then(|| {
        format!(
            "{}{}{}{exponent}",
            groups.concat(),
            if fraction.is_some() { "." } else { "" },
            fraction.unwrap_or("")
        )
    })
}
