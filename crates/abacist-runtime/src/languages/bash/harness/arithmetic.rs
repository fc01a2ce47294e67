//! Rewrites a script's arithmetic so that an overflow is an error, where Bash wraps in silence.
//!
//! `a * b` becomes an expression that stores both operands and then names a variable of
//! `checks.sh`, which Bash evaluates in turn. An expression that this cannot parse stays as it is.

use abacist_guest::tree::{Tree, within};
use regex_lite::Regex;

/// The nodes that may be `$(( … ))` or `(( … ))`.
const KINDS: &[&str] = &["arithmetic_expansion", "compound_statement", "test_command"];
/// What binds more loosely than addition.
const LOOSE_SIGNS: &str = "<>=!&|^?:,";
const DEEPEST: usize = 50;

/// With `hashes_wrap`, an expression that also works on bits stays as it is. No line moves.
pub fn with_checks(source: &str, tree: &Tree, hashes_wrap: bool) -> String {
    let (mut rewritten, mut done) = (String::new(), 0);
    for node in within(tree.root(), &[]) {
        let inner = tree.text(node).trim_start_matches('$').strip_prefix("((");
        let Some(inner) = inner.and_then(|text| text.strip_suffix("))")) else { continue };
        let uses_bits = inner.replace("&&", "").contains(['&', '^']) || inner.contains(">>");
        if !KINDS.contains(&node.kind()) || node.start_byte() < done || hashes_wrap && uses_bits {
            continue;
        }
        if let Some(checked) = checked(inner) {
            let end = node.end_byte() - "))".len();
            rewritten += &source[done..end - inner.len()];
            rewritten += &format!(" {checked} {}", "\n".repeat(inner.matches('\n').count()));
            done = end;
        }
    }
    rewritten + &source[done..]
}

fn checked(expression: &str) -> Option<String> {
    let update = Regex::new(r"^\s*(\w+(?:\[[\w$]+\])?)\s*([-+*])=([^,]*)$").ok()?;
    let expression = update.replace(expression, "$1 = $1 $2 ($3)").replace('\n', " ");
    let mut parser = Parser { rest: &expression, operations: 0, depth: 0 };
    let checked = parser.expression()?;
    (parser.rest.trim().is_empty() && parser.operations > 0).then_some(checked)
}

struct Parser<'a> {
    rest: &'a str,
    /// How many have been rewritten. Each keeps its left operand in a variable of its own.
    operations: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Takes the first of these signs that comes next.
    fn sign(&mut self, signs: &[&str]) -> Option<&'a str> {
        self.rest = self.rest.trim_start();
        let length = signs.iter().find(|sign| self.rest.starts_with(**sign))?.len();
        Some(self.take(length))
    }

    fn operation(&mut self, name: &str, left: &str, right: &str) -> String {
        self.operations += 1;
        let own = format!("__abacist_{}", self.operations);
        format!("({own}={left}, __abacist_r={right}, __abacist_l={own}, __abacist_{name})")
    }

    /// Sums, with whatever binds more loosely between them.
    fn expression(&mut self) -> Option<String> {
        let mut text = self.sum()?;
        loop {
            self.rest = self.rest.trim_start();
            let length = self.rest.find(|sign| !LOOSE_SIGNS.contains(sign)).unwrap_or(0);
            if length == 0 {
                return Some(text);
            }
            text += &format!(" {} {}", self.take(length), self.sum()?);
        }
    }

    fn sum(&mut self) -> Option<String> {
        let mut text = self.product()?;
        while let Some(sign) = self.sign(&["+", "-"]) {
            let (name, right) = (if sign == "+" { "add" } else { "subtract" }, self.product()?);
            // `$total + 1` is valid even if `$total` is empty.
            text = self.operation(name, &format!("{text} + 0"), &right);
        }
        Some(text)
    }

    fn product(&mut self) -> Option<String> {
        let mut text = self.power()?;
        while let Some(sign) = self.sign(&["*", "/", "%"]) {
            let right = self.power()?;
            text = match sign {
                "*" => self.operation("multiply", &text, &right),
                _ => format!("{text} {sign} {right}"),
            };
        }
        Some(text)
    }

    fn power(&mut self) -> Option<String> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return None;
        }
        let mut text = self.operand()?;
        if self.sign(&["**"]).is_some() {
            let exponent = self.power()?;
            text = self.operation("power", &text, &exponent);
        }
        self.depth -= 1;
        Some(text)
    }

    fn operand(&mut self) -> Option<String> {
        let mut text = String::new();
        while let Some(sign) = self.sign(&["++", "--", "-", "+", "!", "~"]) {
            text += &format!("{sign} ");
        }
        if self.sign(&["("]).is_some() {
            return Some(format!("{text}({}{}", self.expression()?, self.sign(&[")"])?));
        }
        text += self.word()?;
        text.extend(self.sign(&["++", "--"]));
        Some(text)
    }

    /// A number, a name or an expansion, with all that its brackets hold.
    fn word(&mut self) -> Option<&'a str> {
        let mut open = 0;
        let is_past_it = |letter: char| {
            match letter {
                '(' | '[' | '{' => open += 1,
                ')' | ']' | '}' if open > 0 => open -= 1,
                _ => return open == 0 && !letter.is_alphanumeric() && !"_$#".contains(letter),
            }
            false
        };
        let length = self.rest.find(is_past_it).unwrap_or(self.rest.len());
        (length > 0).then(|| self.take(length))
    }
}
