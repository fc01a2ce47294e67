//! Finds the program in a model's reply. Thinking is dropped, and then the first of these is taken:
//!
//! 1. The blocks tagged with the chosen language.
//! 2. The blocks of the first other language that is allowed, except Bash.
//! 3. Untagged blocks that hold a statement of the chosen language.
//! 4. The whole reply, if it starts as code. Prose or a bare `42` does not.
//! 5. Bash blocks, if Bash is allowed. They often only show how to start the program.
//!
//! Blocks are joined in order, up to the first block of output. The bytes run unchanged, except for
//! an indent that a whole block shares.

mod blocks;

use abacist_runtime::LanguageProfile;
use abacist_types::{Abstention, Language, pattern, shorten};
use blocks::{Block, split};
use regex_lite::Regex;
use std::{collections::HashMap, sync::LazyLock};

const OUTPUT_TAGS: &[&str] = &["output", "result", "stdout"];

/// A program that was found in a reply.
#[derive(Debug, PartialEq)]
pub(crate) struct Extraction {
    pub language: Language,
    pub source: String,
    /// Which part of the reply this is, for the record.
    pub rule: String,
}

/// The program in `language`, or failing that in the first of `others` to have a block.
pub(crate) fn extract(reply: &str, language: Language, others: &[Language]) -> Option<Extraction> {
    let (outside, blocks) = split(reply, language);
    let tagged = |language: Language| {
        let is_own = |block: &Block| {
            LanguageProfile::named(&block.tag) == Some(language) && !block.body.trim().is_empty()
        };
        join(&blocks, language, &language.to_string(), is_own)
    };
    let has_tagged_code = blocks.iter().any(|block| LanguageProfile::named(&block.tag).is_some());
    let is_untagged_code = |block: &Block| {
        block.tag.is_empty()
            && looks_like_code(&block.body, language)
            && !(has_tagged_code && is_output(block, language))
    };
    let is_bare_code = blocks.iter().all(|block| is_output(block, language))
        && starts_as_code(&outside, language)
        && looks_like_code(&outside, language);
    let bare = || {
        if !is_bare_code {
            return None;
        }
        Some(Extraction { language, source: outside.trim().into(), rule: "bare code".into() })
    };
    // A shell's block is often only how to install or start the program, so it comes last.
    let (shell, offered): (Vec<_>, Vec<_>) = blocks
        .iter()
        .filter_map(|block| LanguageProfile::named(&block.tag))
        .filter(|other| others.contains(other))
        .partition(|&other| other == Language::Bash);
    tagged(language)
        .or_else(|| offered.into_iter().find_map(tagged))
        .or_else(|| join(&blocks, language, "untagged", is_untagged_code))
        .or_else(bare)
        .or_else(|| shell.into_iter().find_map(tagged))
}

/// Why the model declined, if the reply has no block and starts with `MISSING FACTS`, `AMBIGUOUS` or
/// `NO COMPUTATION`, as the prompt tells it to.
pub(crate) fn decline(reply: &str) -> Option<Abstention> {
    let (outside, blocks) = split(reply, Language::Python);
    let is_a_mark = |c: char| !c.is_alphanumeric();
    if !blocks.is_empty() {
        return None;
    }
    let words = outside.trim_start_matches(is_a_mark);
    let one_line =
        |text: &str| shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 300);
    if let Some(what) = words.strip_prefix("MISSING FACTS") {
        return Some(Abstention::MissingFacts(one_line(what.trim_matches(is_a_mark))));
    } else if let Some(which) = words.strip_prefix("AMBIGUOUS") {
        return Some(Abstention::Ambiguous(one_line(which.trim_start_matches(is_a_mark))));
    }
    if words.starts_with("NO COMPUTATION") { Some(Abstention::NoComputation) } else { None }
}

/// Joins the wanted blocks into one program. `kind` describes them in the record.
fn join(
    blocks: &[Block],
    language: Language,
    kind: &str,
    is_wanted: impl Fn(&Block) -> bool,
) -> Option<Extraction> {
    let (first, later) = blocks[blocks.iter().position(&is_wanted)?..].split_first()?;
    let mut parts = vec![&*first.body];
    // The model made up any output, so the code that follows it rests on a guess.
    for block in later
        .iter()
        .take_while(|block| !is_output(block, language))
        .filter(|block| is_wanted(block))
    {
        if parts.iter().any(|part| rewrites(&block.body, part, language)) {
            parts.clear();
        }
        parts.push(&block.body);
    }
    let rule = match parts.len() {
        1 => format!("one {kind} block"),
        count => format!("{count} {kind} blocks, joined in order"),
    };
    Some(Extraction { language, source: parts.join("\n"), rule })
}

/// Whether `later` replaces the blocks before it, and does not continue them: it prints after an
/// earlier block set `answer`, or it repeats a declaration, such as C++'s `main`.
fn rewrites(later: &str, earlier: &str, language: Language) -> bool {
    let repeats = |declaration: Regex| {
        declaration.find_iter(later).any(|again| {
            declaration.find_iter(earlier).any(|first| first.as_str() == again.as_str())
        })
    };
    // The earlier `answer` would outrank what the later block prints.
    let only_prints = PATTERNS.prints.is_match(later) && !later.contains("answer");
    only_prints && PATTERNS.sets_answer.is_match(earlier)
        || LanguageProfile::of(language).declaration.map(pattern).is_some_and(repeats)
}

/// Whether a block is output that the model made up: it is tagged or announced as output, or it
/// only states a result.
fn is_output(block: &Block, language: Language) -> bool {
    let computes = block.body.contains('(') && looks_like_code(&block.body, language);
    OUTPUT_TAGS.contains(&&*block.tag)
        || PATTERNS.bare_result.is_match(block.body.trim())
        || !computes && PATTERNS.announces_output.is_match(&block.lead_in)
}

struct Patterns {
    statements: HashMap<Language, Regex>,
    prints: Regex,
    sets_answer: Regex,
    bare_result: Regex,
    announces_output: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let statement = |language| {
        pattern(&format!("(?m)^(?:{})", LanguageProfile::of(language).statement_pattern))
    };
    Patterns {
        statements: Language::all().map(|language| (language, statement(language))).collect(),
        prints: pattern(r"print(?:ln)?\(|console\.log\(|\becho |Write-"),
        sets_answer: pattern(r"(?m)^(?:const |let |\$)?answer *=[^=]"),
        bare_result: pattern(
            r#"^(?:answer *= *)?(?:-?[\d.,]+|"[^"]*"|'[^']*'|True|False)(?: *#.*)?$"#,
        ),
        announces_output: pattern(
            r"(?i)(?:^\W*(?:output|result)|output (?:is|will be)|(?:prints|outputs|gives|will (?:print|output)))\W*$",
        ),
    }
});

/// Whether a line of `text` starts a statement. A lone `42` or `Paris` would parse too, and must
/// not pass for a program.
fn looks_like_code(text: &str, language: Language) -> bool {
    PATTERNS.statements[&language].is_match(text.trim_start())
}

fn starts_as_code(text: &str, language: Language) -> bool {
    let comment = LanguageProfile::of(language).comment;
    let first =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(comment));
    first.is_some_and(|line| {
        looks_like_code(line, language) || line.starts_with("\"\"\"") || line.starts_with('@')
    })
}

#[cfg(test)]
mod tests;

/// A reply without the thinking with which a reasoning model starts it.
pub(crate) fn without_thinking(reply: &str) -> &str {
    reply.rsplit("</think>").next().unwrap_or(reply)
}
