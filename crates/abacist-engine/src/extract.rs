//! Finds the program in a model's reply. `docs/asking.md` states the rule.

mod blocks;

use blocks::{Block, split};
use regex_lite::Regex;
use std::sync::LazyLock;

const PYTHON_TAGS: &[&str] = &["python", "python3", "py", "py3"];
const OUTPUT_TAGS: &[&str] = &["output", "result", "stdout"];

#[derive(Debug, PartialEq)]
pub(crate) struct Extraction {
    pub source: String,
    /// Which part of the reply this is, for the record.
    pub rule: String,
}

pub(crate) fn extract(reply: &str) -> Option<Extraction> {
    let (outside, blocks) = split(reply);
    let is_python =
        |block: &Block| PYTHON_TAGS.contains(&&*block.tag) && !block.body.trim().is_empty();
    let is_untagged_code = |block: &Block| block.tag.is_empty() && looks_like_code(&block.body);
    join(&blocks, "python", is_python)
        .or_else(|| join(&blocks, "untagged", is_untagged_code))
        .or_else(|| {
            (blocks.iter().all(is_output) && starts_as_code(&outside) && looks_like_code(&outside))
                .then(|| Extraction { source: outside.trim().into(), rule: "bare code".into() })
        })
}

fn join(blocks: &[Block], kind: &str, is_wanted: impl Fn(&Block) -> bool) -> Option<Extraction> {
    let (first, later) = blocks[blocks.iter().position(&is_wanted)?..].split_first()?;
    let mut parts = vec![&*first.body];
    // What follows output was written in the light of it, and the model made it up.
    for block in later.iter().take_while(|block| !is_output(block)).filter(|block| is_wanted(block))
    {
        // The earlier `answer` would outrank what this rewrite prints.
        let is_rewrite = block.body.contains("print(") && !block.body.contains("answer");
        if is_rewrite && parts.iter().any(|part| PATTERNS.sets_answer.is_match(part)) {
            parts.clear();
        }
        parts.push(&block.body);
    }
    let rule = match parts.len() {
        1 => format!("one {kind} block"),
        count => format!("{count} {kind} blocks, joined in order"),
    };
    Some(Extraction { source: parts.join("\n"), rule })
}

fn is_output(block: &Block) -> bool {
    let computes = block.body.contains('(') && looks_like_code(&block.body);
    OUTPUT_TAGS.contains(&&*block.tag)
        || PATTERNS.bare_result.is_match(block.body.trim())
        || !computes && PATTERNS.announces_output.is_match(&block.lead_in)
}

struct Patterns {
    statement: Regex,
    sets_answer: Regex,
    bare_result: Regex,
    announces_output: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |text: &str| Regex::new(text).expect("the pattern is valid");
    let name = r#"[^\s=(),:\[\]"'<>!+*/\d-][^\s=(),:\[\]"'<>!+*/-]*"#;
    let assignment = format!(r"{name}(?:, ?{name})*(?:: ?[\w\[\], ]+)? *=[^=]");
    let others = r"print\(|def \w+\(|class \w+.*:|import \w[\w., ]*\r?$|from [\w.]+ import |(?:for|while|if|with) .*:|try:";
    Patterns {
        statement: pattern(&format!("(?m)^(?:{assignment}|{others})")),
        sets_answer: pattern(r"(?m)^answer *=[^=]"),
        bare_result: pattern(
            r#"^(?:answer *= *)?(?:-?[\d.,]+|"[^"]*"|'[^']*'|True|False)(?: *#.*)?$"#,
        ),
        announces_output: pattern(
            r"(?i)(?:^\W*(?:output|result)|output (?:is|will be)|(?:prints|outputs|gives|will (?:print|output)))\W*$",
        ),
    }
});

/// A lone `42` or `Paris` is Python too, and must not pass for a program.
fn looks_like_code(text: &str) -> bool {
    PATTERNS.statement.is_match(text.trim_start())
}

fn starts_as_code(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| {
        looks_like_code(line) || line.starts_with("\"\"\"") || line.starts_with('@')
    })
}

#[cfg(test)]
mod tests;
