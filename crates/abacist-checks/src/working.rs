//! Turns the equations in a model's step-by-step working into a Python program, with no model call.
//!
//! A small model reasons best in words, but its arithmetic there is poor. So wherever it uses a
//! result that it stated earlier, the program uses the computed result instead.

mod tokens;

use abacist_types::{Value, numbers_in, shorten};
use tokens::{MathToken, expression_at_end, plain, tokenize};

const CONCLUSION_MARKER: &str = "answer is";

/// What a model's working turns into.
#[derive(Debug, PartialEq)]
pub enum Transcription {
    /// The source of a Python program that computes the final number.
    Program(String),
    /// The final number as the model stated it, since no equation leads to it.
    Stated(Value),
}

struct Equation {
    line: String,
    expression: Vec<MathToken>,
    /// The result that the model stated.
    stated: String,
}

/// What follows the last "answer is".
pub fn conclusion(reply: &str) -> Option<&str> {
    reply
        .to_ascii_lowercase()
        .rfind(CONCLUSION_MARKER)
        .map(|start| &reply[start + CONCLUSION_MARKER.len()..])
}

/// The first number of the conclusion, or else the last one in the reply.
pub fn final_number(reply: &str) -> Option<Value> {
    // `12%`, `(12)` and `1{,}200` are read as meant.
    let numbers = |text: &str| {
        numbers_in(
            &text.replace("{,}", ",").replace(" percent", " ").replace(['%', '(', '\\'], " "),
        )
        .into_iter()
        .flatten()
    };
    conclusion(reply).and_then(|text| numbers(text).next()).or_else(|| numbers(reply).last())
}

/// Turns the equations that lead to the reply's final number into a program. `None` if there is no
/// such number.
pub fn transcribe(reply: &str, question: &str) -> Option<Transcription> {
    // "The answer is yes" must not count for the last number before it.
    let answer = final_number(
        conclusion(reply)
            .map_or(reply, |said| &reply[reply.len() - said.len() - CONCLUSION_MARKER.len()..]),
    )?;
    let equations: Vec<_> =
        equation_lines(reply).iter().flat_map(|line| equations_in(line)).collect();
    let Some(last) =
        equations.iter().rposition(|equation| are_equal(&equation.stated, answer.text()))
    else {
        return Some(Transcription::Stated(answer));
    };
    let given = tokenize(&plain(question));
    let origin = |number: &str, before: usize| {
        let is_given = numbers(&given).any(|own| are_equal(own, number));
        equations[..before]
            .iter()
            .rposition(|earlier| !is_given && are_equal(&earlier.stated, number))
    };
    let mut is_needed = vec![false; last + 1];
    is_needed[last] = true;
    let mut lines = vec![format!("answer = step_{}", last + 1)];
    for (index, Equation { line, expression, .. }) in equations[..=last].iter().enumerate().rev() {
        if !is_needed[index] {
            continue;
        }
        let mut spell = |digits: &str| {
            origin(digits, index).map_or(digits.into(), |earlier| {
                is_needed[earlier] = true;
                format!("step_{}", earlier + 1)
            })
        };
        let code: String = expression
            .iter()
            .map(|token| match token {
                MathToken::Number(digits) => spell(digits),
                MathToken::Percentage(digits) => format!("({} / 100)", spell(digits)),
                MathToken::Operator('^') => " ** ".into(),
                MathToken::Operator(sign) => format!(" {sign} "),
                MathToken::Open => "(".into(),
                MathToken::Close => ")".into(),
                MathToken::Word(_) => String::new(),
            })
            .collect();
        lines.push(format!("# {}\nstep_{} = {}", shorten(line, 160), index + 1, code.trim()));
    }
    lines.reverse();
    Some(Transcription::Program(lines.join("\n")))
}

fn are_equal(one: &str, other: &str) -> bool {
    one.parse::<f64>().is_ok_and(|one| other.parse() == Ok(one))
}

fn numbers(tokens: &[MathToken]) -> impl Iterator<Item = &str> {
    tokens.iter().filter_map(MathToken::digits)
}

fn times_a_hundred() -> [MathToken; 2] {
    [MathToken::Operator('*'), MathToken::Number("100".into())]
}

/// Whether the calculation gives a fraction of 1, so that a stated result of 25% is 0.25 and not
/// 25.
fn gives_a_share(expression: &[MathToken]) -> bool {
    expression
        .iter()
        .any(|token| matches!(token, MathToken::Percentage(_) | MathToken::Operator('/')))
        && !expression.windows(2).any(|pair| pair == times_a_hundred())
}

/// The reply's lines that have an equals sign, as plain text. A line that ends in a calculation is
/// joined with the one that continues it, as `Total = 6 * 7` is with `Total = 42`.
fn equation_lines(reply: &str) -> Vec<String> {
    let (mut lines, mut open) = (Vec::<String>::new(), None::<usize>);
    let first_word = |text: &str| text.split([' ', '=']).next().map(str::to_lowercase);
    for line in reply.lines().map(plain).filter(|line| line.contains(['=', '≈'])) {
        let (label, rest) = line.split_once('=').unwrap_or((&line, ""));
        let goes_on = |&at: &usize| {
            (label.is_empty() || first_word(label) == first_word(&lines[at]))
                && expression_at_end(&tokenize(label)).is_none()
        };
        match open.filter(goes_on) {
            Some(at) => lines[at] += &format!(" ={rest}"),
            None => lines.push(line.clone()),
        }
        let last_side = line.rsplit('=').next().unwrap_or_default();
        open = expression_at_end(&tokenize(last_side)).map(|_| lines.len() - 1);
    }
    lines
}

fn equations_in(line: &str) -> Vec<Equation> {
    let (mut equations, mut open) = (Vec::new(), None::<Vec<MathToken>>);
    let sides: Vec<_> = line.split(['=', '≈']).map(tokenize).collect();
    for (index, side) in sides.iter().enumerate() {
        let is_last_side = index + 1 == sides.len();
        let next = if is_last_side { None } else { expression_at_end(side) };
        if let Some(mut expression) = open.take() {
            // As in `2 * 3 + 4 = 6 + 4 = 10`, and unlike `2 * 3 = 6 + 4 = 10`.
            let is_simplified = next.as_ref().is_some_and(|next| {
                let count = numbers(next).count();
                count == numbers(side).count()
                    && (count < numbers(&expression).count()
                        || numbers(next).any(|one| numbers(&expression).any(|other| one == other)))
            });
            if is_simplified {
                open = Some(expression);
                continue;
            }
            let stated = match &side[..] {
                [MathToken::Operator('-'), MathToken::Number(digits), ..] => {
                    Some(format!("-{digits}"))
                }
                // A fraction is exact as it stands.
                [MathToken::Number(_), MathToken::Operator('/'), MathToken::Number(_), ..]
                    if next.is_none() =>
                {
                    None
                }
                [MathToken::Percentage(digits), ..] if gives_a_share(&expression) => {
                    expression = [
                        &[MathToken::Open],
                        &expression[..],
                        &[MathToken::Close],
                        &times_a_hundred(),
                    ]
                    .concat();
                    Some(digits.clone())
                }
                _ => side.first().and_then(MathToken::digits).map(String::from),
            };
            equations.extend(stated.map(|stated| Equation {
                line: line.into(),
                expression,
                stated,
            }));
        }
        open = next;
    }
    equations
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn code(reply: &str) -> String {
        match transcribe(reply, "It starts from 48, 7 and 5.") {
            Some(Transcription::Program(source)) => source
                .lines()
                .filter(|line| !line.starts_with(['#', 'a']))
                .collect::<Vec<_>>()
                .join("; "),
            Some(Transcription::Stated(value)) => format!("stated {value}"),
            None => "nothing".into(),
        }
    }

    #[test]
    fn a_stated_result_gives_way_to_the_computed_one() {
        for (reply, expected) in [
            (
                "48 / 2 = 25 jars.\nThen 48 + 25 = 73.\nThe answer is 73.",
                "step_1 = 48 / 2; step_2 = 48 + step_1",
            ),
            (
                "1. Cost: 7 hours x $1,200.50/hour = $8,000\nThe answer is $8,000.",
                "step_1 = 7 * 1200.50",
            ),
            (
                "- 48 red pens - 7 pens per box = 41 pens. So 41 × 5 = **205**.",
                "step_1 = 48 - 7; step_2 = step_1 * 5",
            ),
            (
                r"$\frac{1}{3} \times 48 \text{ cups} = 16$. The answer is $\boxed{16}$",
                "step_1 = (1 / 3) * 48",
            ),
            ("20% of 48 = 0.2 * 48 = 9.6", "step_1 = (20 / 100) * 48"),
            ("Total = (48 + 7) * 5 + 2^2 = 275 + 4 = 279", "step_1 = (48 + 7) * 5 + 2 ** 2"),
            ("Total = 48 + (48 / 2)\nSo:\nTotal = 48 + 24\n= 72", "step_1 = 48 + (48 / 2)"),
            ("Cost = 48 * 7\nTax = 5", "stated 5"),
            ("48 * 7 = 330 + 5 = 335", "step_1 = 48 * 7; step_2 = step_1 + 5"),
            ("7 * 7 = 49\n7 - 48 = -41\nThe answer is -41", "step_2 = 7 - 48"),
            ("48 - 40 = 7\n7 * 5 = 35", "step_2 = 7 * 5"),
            ("2x + 7 + 5 = 48, so the answer is 48", "stated 48"),
            ("48 / 5 = 9.6, so he needs 10 boxes.", "stated 10"),
            ("1 - 1/4 = 3/4\n3/4 * 48 = 36", "step_1 = 3 / 4 * 48"),
            (
                "7 / 28 = 25%\n25% of 48 = 12",
                "step_1 = (7 / 28) * 100; step_2 = (step_1 / 100) * 48",
            ),
            ("7 / 28 * 100 = 25%", "step_1 = 7 / 28 * 100"),
            ("7 * 5 = 35. The answer is yes.", "nothing"),
            ("I cannot say.", "nothing"),
        ] {
            assert_eq!(code(reply), expected, "{reply}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Default::default()
        })]

        #[test]
        fn no_word_of_the_reply_becomes_code(
            start in "([0-9]{1,2}|[-+*/=()%$ \n\r.,é]|os|import){0,20}",
        ) {
            let Some(Transcription::Program(source)) = transcribe(&format!("{start} + 1 = 999"), "")
            else {
                return Ok(());
            };
            for line in source.split(['\n', '\r']).filter(|line| !line.starts_with('#')) {
                let bare = line.replace("step_", "").replace("answer", "");
                prop_assert!(
                    bare.chars().all(|c| c.is_ascii_digit() || " =+-*/().".contains(c)),
                    "{}",
                    source
                );
                prop_assert_eq!(bare.matches('(').count(), bare.matches(')').count());
            }
        }
    }
}
