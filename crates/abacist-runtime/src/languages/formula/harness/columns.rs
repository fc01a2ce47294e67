//! Ends a whole column, such as `B:B`, where the cells end. IronCalc would walk a million rows.

use ironcalc_base::expressions::{
    lexer::util::get_tokens, token::TokenType, utils::number_to_column,
};

const LAST_ROW: i32 = 1 << 20;
/// The starts of the names of functions that pass over empty cells, so that no value changes.
const SKIP_EMPTY_CELLS: &[&str] = &[
    "AVERAGE",
    "COUNT",
    "LARGE",
    "MAX",
    "MEDIAN",
    "MIN",
    "MODE",
    "PERCENTILE",
    "PRODUCT",
    "QUARTILE",
    "RANK",
    "SMALL",
    "STDEV",
    "SUM",
    "VAR",
];
/// These pair the cells of several ranges, or count the empty ones.
const EXCEPT: &[&str] = &["IF", "BLANK", "SUMPRODUCT", "SUMX", "MINVERSE", "MINUTE"];

fn skips_empty_cells(function: &str) -> bool {
    SKIP_EMPTY_CELLS.iter().any(|start| function.starts_with(start))
        && !EXCEPT.iter().any(|part| function.contains(part))
}

/// `input`, with each whole column that is an argument of such a function ended at row `height`.
pub fn narrowed(input: &str, height: i32) -> String {
    let Some(formula) = input.strip_prefix('=') else { return input.into() };
    let (tokens, letters): (_, Vec<char>) = (get_tokens(formula), formula.chars().collect());
    let (mut text, mut copied, mut functions) = (String::from("="), 0, Vec::new());
    for three in tokens.windows(3) {
        let (start, end) = (three[1].start as usize, three[1].end as usize);
        match (&three[0].token, &three[1].token, &three[2].token) {
            (TokenType::Ident(name), TokenType::LeftParenthesis, _) => {
                functions.push(name.to_uppercase())
            }
            (_, TokenType::LeftParenthesis, _) => functions.push(String::new()),
            (_, TokenType::RightParenthesis, _) => drop(functions.pop()),
            (
                TokenType::LeftParenthesis | TokenType::Comma,
                TokenType::Range { left, right, .. },
                TokenType::RightParenthesis | TokenType::Comma,
            ) if (left.row, right.row) == (1, LAST_ROW)
                && functions.last().is_some_and(|name| skips_empty_cells(name)) =>
            {
                let after_its_sheet =
                    (start..end).rfind(|&at| letters[at] == '!').map_or(start, |at| at + 1);
                text.extend(&letters[copied..after_its_sheet]);
                let [left, right] =
                    [left, right].map(|side| number_to_column(side.column).unwrap_or_default());
                text += &format!("{left}1:{right}{height}");
                copied = end;
            }
            _ => {}
        }
    }
    text.extend(&letters[copied..]);
    text
}
