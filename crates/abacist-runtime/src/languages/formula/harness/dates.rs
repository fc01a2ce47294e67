//! To a spreadsheet a date is a count of days. This tells which results are meant as dates.
//!
//! IronCalc's own guess takes the difference of two dates for a date.

use ironcalc_base::{
    expressions::token::{OpSum, TokenType as Token},
    formatter::dates::from_excel_date,
};
use std::collections::HashSet;

const MAKERS: &[&str] =
    &["DATE", "DATEVALUE", "EDATE", "EOMONTH", "NOW", "TODAY", "WORKDAY", "WORKDAY.INTL"];
/// Each gives a date if its argument in this place is one.
const CHOOSERS: &[(&str, usize)] = &[
    ("FILTER", 0),
    ("IF", 1),
    ("IFERROR", 0),
    ("IFNA", 0),
    ("INT", 0),
    ("LARGE", 0),
    ("MAX", 0),
    ("MAXIFS", 0),
    ("MEDIAN", 0),
    ("MIN", 0),
    ("MINIFS", 0),
    ("SMALL", 0),
    ("SORT", 0),
    ("UNIQUE", 0),
    ("XLOOKUP", 2),
];
/// Each takes a range in this place, and the number of one of its columns in the third.
const PICKERS: &[(&str, usize)] = &[("INDEX", 0), ("VLOOKUP", 1)];

#[derive(Default)]
pub struct Dates {
    /// Each as a row and a column.
    pub cells: HashSet<(i32, i32)>,
    /// In capitals.
    pub names: HashSet<String>,
}

impl Dates {
    /// A sum is a date if one more date is added than is taken away.
    pub fn is_given_by(&self, formula: &[Token]) -> bool {
        let terms = split(formula, |token| matches!(token, Token::Addition(_)));
        let dates = terms.into_iter().filter(|(_, term)| self.is_term(term));
        let sign =
            |(before, _)| if before == Some(&Token::Addition(OpSum::Minus)) { -1 } else { 1 };
        dates.map(sign).sum::<i32>() == 1
    }

    /// Whether a range's column, counted from 1, holds a date.
    fn is_column(&self, range: &[Token], number: i32) -> bool {
        let [Token::Range { left, right, .. }] = range else { return false };
        (self.cells.iter()).any(|&(row, column)| {
            (left.row..=right.row).contains(&row) && column - left.column + 1 == number
        })
    }

    fn is_term(&self, term: &[Token]) -> bool {
        match term {
            [Token::Reference { row, column, .. }] => self.cells.contains(&(*row, *column)),
            [Token::Range { left, right, .. }] => {
                left.column == right.column && self.is_column(term, 1)
            }
            [Token::Ident(name)] => self.names.contains(&name.to_uppercase()),
            [Token::LeftParenthesis, inner @ .., Token::RightParenthesis] => {
                is_balanced(inner) && self.is_given_by(inner)
            }
            [Token::Ident(name), Token::LeftParenthesis, inner @ .., Token::RightParenthesis] => {
                let (name, arguments) = (name.to_uppercase(), split(inner, |t| *t == Token::Comma));
                let argument = |place: usize| arguments.get(place).map_or(&[][..], |&(_, own)| own);
                let among = |list: &[(&str, usize)]| {
                    list.iter().find(|(own, _)| *own == name).map(|&(_, place)| argument(place))
                };
                let is_picked = |range| match argument(2) {
                    [Token::Number(column)] => self.is_column(range, *column as i32),
                    _ => self.is_given_by(range),
                };
                is_balanced(inner)
                    && (MAKERS.contains(&&*name)
                        || among(PICKERS).is_some_and(is_picked)
                        || among(CHOOSERS).is_some_and(|own| self.is_given_by(own)))
            }
            _ => false,
        }
    }
}

fn step(token: &Token) -> i32 {
    match token {
        Token::LeftParenthesis | Token::LeftBrace => 1,
        Token::RightParenthesis | Token::RightBrace => -1,
        _ => 0,
    }
}

/// Whether no bracket closes before it has opened.
pub fn is_balanced(tokens: &[Token]) -> bool {
    tokens
        .iter()
        .try_fold(0, |depth, token| Some(depth + step(token)).filter(|&now| now >= 0))
        .is_some()
}

/// The parts outside any bracket, each with the separator before it.
fn split(tokens: &[Token], separates: fn(&Token) -> bool) -> Vec<(Option<&Token>, &[Token])> {
    let (mut parts, mut depth, mut start, mut before) = (Vec::new(), 0, 0, None);
    for (at, token) in tokens.iter().enumerate() {
        depth += step(token);
        if depth == 0 && separates(token) {
            parts.push((before, &tokens[start..at]));
            (start, before) = (at + 1, Some(token));
        }
    }
    parts.push((before, &tokens[start..]));
    parts
}

pub fn date_text(days: f64) -> Option<String> {
    let seconds = (days * 86_400.0).round() as i64;
    let (date, time) = (from_excel_date(seconds / 86_400).ok()?, seconds % 86_400);
    Some(match time {
        0 => date.to_string(),
        _ => format!("{date}T{:02}:{:02}:{:02}", time / 3600, time / 60 % 60, time % 60),
    })
}
