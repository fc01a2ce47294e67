//! Reads a program: rows of cells, cells and names with their contents, and a formula.

use abacist_guest::Raised;
use ironcalc_base::expressions::{
    lexer::util::get_tokens,
    parser::{Node, new_parser_english},
    token::TokenType,
    types::CellReferenceRC,
    utils::{is_valid_identifier, parse_reference_a1},
};

pub enum Target {
    /// A row and a column.
    Cell(i32, i32),
    Name(String),
    /// A formula that stands alone.
    Result,
}

pub struct Statement {
    pub line: u32,
    pub target: Target,
    /// As it would be typed into a cell.
    pub input: String,
}

impl Statement {
    pub fn tokens(&self) -> Vec<TokenType> {
        let tokens = self.input.strip_prefix('=').map(get_tokens).unwrap_or_default();
        tokens.into_iter().map(|marked| marked.token).collect()
    }

    /// Text in quotes doubles a quote, so an odd count leaves one open.
    fn is_unfinished(&self) -> bool {
        let outside = self.input.split('"').step_by(2).collect::<String>();
        let depth = |open, close| outside.matches(open).count() > outside.matches(close).count();
        self.input.starts_with('=')
            && (depth('(', ')')
                || depth('{', '}')
                || self.input.ends_with(['+', '-', '*', '/', '&', ',']))
    }

    /// IronCalc would close a bracket that is left open, and ignore what follows a whole formula.
    fn validate(&self) -> Result<(), Raised> {
        let Some(formula) = self.input.strip_prefix('=') else { return Ok(()) };
        let place = CellReferenceRC { sheet: crate::sheet::NAME.into(), row: 1, column: 1 };
        let mut parser =
            new_parser_english(vec![place.sheet.clone()], Vec::new(), Default::default());
        let problem = match parser.parse(&format!("({formula})"), &place) {
            _ if self.is_unfinished() => "the formula is not finished".into(),
            _ if !crate::dates::is_balanced(&self.tokens()) => {
                "a bracket is closed that was never opened".into()
            }
            Node::ParseErrorKind { message, .. } => {
                format!("the formula cannot be read: {message}")
            }
            _ => return Ok(()),
        };
        Err(Raised::syntax("SyntaxError", problem).on_line(self.line))
    }
}

pub fn parse(source: &str) -> Result<Vec<Statement>, Raised> {
    let (mut statements, mut rows) = (Vec::<Statement>::new(), 0);
    for (text, line) in source.lines().map(|text| without_comment(text.trim())).zip(1..) {
        if text.is_empty() {
            continue;
        }
        if let Some(last) = statements.last_mut().filter(|last| last.is_unfinished()) {
            last.input = format!("{} {text}", last.input);
        } else if let Some(cells) = text.strip_prefix('|') {
            if cells.contains('-') && cells.chars().all(|c| "|-: ".contains(c)) && rows == 1 {
                continue;
            }
            rows += 1;
            let cell = |(input, column): (&str, i32)| Statement {
                line,
                target: Target::Cell(rows, column),
                input: input.trim().into(),
            };
            statements
                .extend(cells.strip_suffix('|').unwrap_or(cells).split('|').zip(1..).map(cell));
        } else {
            statements.push(statement(text, line)?);
        }
    }
    statements.iter().try_for_each(Statement::validate)?;
    Ok(statements)
}

/// A comment starts a line or follows a space, outside quotes. A row of cells has none.
fn without_comment(text: &str) -> &str {
    let starts_one = |&at: &usize| {
        let (before, rest) = text.split_at(at);
        (rest.starts_with("# ") || rest == "#" || rest.starts_with("//"))
            && (at == 0
                || before.ends_with(' ')
                    && !before.starts_with('|')
                    && !before.trim_end().ends_with(':'))
            && before.matches('"').count().is_multiple_of(2)
    };
    let start = text.match_indices(['#', '/']).map(|(at, _)| at).find(starts_one);
    text[..start.unwrap_or(text.len())].trim_end()
}

/// `A1: 12%` is typed in as it stands. `A1 = B1 * 2` and `rate = 5%` are formulas.
fn statement(text: &str, line: u32) -> Result<Statement, Raised> {
    let unknown = || {
        let forms = "a line must be `=FORMULA`, `A1: content`, `name = FORMULA`, or a row such as `| a | b |`";
        Raised::syntax("SyntaxError", forms).on_line(line)
    };
    let (left, right) = text.split_at(text.find([':', '=']).ok_or_else(unknown)?);
    let (left, content) = (left.trim(), right[1..].trim());
    let target = match parse_reference_a1(&left.to_uppercase()) {
        _ if left.is_empty() && right.starts_with('=') => Target::Result,
        Some(cell) => Target::Cell(cell.row, cell.column),
        None if is_valid_identifier(left) => Target::Name(left.into()),
        None if ["R", "C"].contains(&&*left.to_uppercase()) => {
            return Err(Raised::syntax(
                "SyntaxError",
                "Excel reserves the names R and C: use a longer one",
            )
            .on_line(line));
        }
        None => return Err(unknown()),
    };
    let lengths = |mark| content.split(mark).map(str::len).collect::<Vec<_>>();
    let is_date = content.chars().all(|c| "-/".contains(c) || c.is_ascii_digit())
        && (matches!(lengths('-')[..], [4, 1 | 2, 1 | 2])
            || matches!(lengths('/')[..], [1 | 2, 1 | 2, 4]));
    let is_formula = right.starts_with('=') && !is_date || content.starts_with('"');
    let input = if is_formula && !content.starts_with('=') {
        format!("={content}")
    } else {
        content.into()
    };
    Ok(Statement { line, target, input })
}
