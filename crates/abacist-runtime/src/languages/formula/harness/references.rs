//! The cells of the main sheet whose contents a formula reads.

use crate::{sheet::NAME, statements::Statement};
use ironcalc_base::expressions::token::TokenType;
use std::ops::RangeInclusive;

/// These read only where their argument is, as in `ROW(1:100)`.
const READ_NO_CONTENT: &[&str] = &["COLUMN", "COLUMNS", "ROW", "ROWS"];

pub struct Area {
    pub rows: RangeInclusive<i32>,
    pub columns: RangeInclusive<i32>,
}

impl Area {
    pub fn is_one_cell(&self) -> bool {
        self.rows.start() == self.rows.end() && self.columns.start() == self.columns.end()
    }
}

pub fn areas_read_by(statement: &Statement) -> Vec<Area> {
    let (tokens, mut areas) = (statement.tokens(), Vec::new());
    let between = |one: i32, other: i32| one.min(other)..=one.max(other);
    for (index, token) in tokens.iter().enumerate() {
        let (sheet, rows, columns) = match token {
            TokenType::Reference { sheet, row, column, .. } => {
                (sheet, *row..=*row, *column..=*column)
            }
            TokenType::Range { sheet, left, right } => {
                (sheet, between(left.row, right.row), between(left.column, right.column))
            }
            _ => continue,
        };
        let is_for_its_place = matches!(
            &tokens[..index],
            [.., TokenType::Ident(name), TokenType::LeftParenthesis]
                if READ_NO_CONTENT.contains(&&*name.to_uppercase())
        );
        if !is_for_its_place && sheet.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(NAME)) {
            areas.push(Area { rows, columns });
        }
    }
    areas
}
