//! The strict policy's check. A formula can reach nothing, so there is little to refuse.

use crate::statements::Statement;
use abacist_guest::Finding;
use ironcalc_base::expressions::token::TokenType::{Comma, Ident, LeftParenthesis, Number};

pub fn check(statements: &[Statement]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for statement in statements {
        let tokens = statement.tokens();
        for start in 0..tokens.len() {
            let [Ident(name), LeftParenthesis, arguments @ ..] = &tokens[start..] else { continue };
            let name = name.to_uppercase();
            let count = match arguments {
                [Number(rows), Comma, Number(columns), ..] => rows * columns,
                [Number(rows), ..] => *rows,
                _ => 0.0,
            };
            let (rule, subject) = match &*name {
                "INDIRECT" | "EVALUATE" => ("eval", name),
                "WEBSERVICE" | "IMPORTDATA" | "IMPORTXML" | "RTD" => ("network", name),
                "SEQUENCE" | "RANDARRAY" | "MAKEARRAY" if count >= Finding::ABSURD_COUNT => {
                    ("allocation", count.to_string())
                }
                _ => continue,
            };
            findings.push(Finding { rule, subject, line: statement.line });
        }
    }
    findings
}
