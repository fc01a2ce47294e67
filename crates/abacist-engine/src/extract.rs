//! Finds the program in a model's reply. `docs/asking.md` states the rule.
//!
//! This is not a Markdown parser, because replies are not quite Markdown: fences open in the
//! middle of a sentence, and reasoning comes in tags.

use regex_lite::Regex;
use std::sync::LazyLock;

const PYTHON_TAGS: &[&str] = &["python", "python3", "py", "py3"];
const OUTPUT_TAGS: &[&str] = &["output", "result", "stdout"];
const THINKING: &[(&str, &str)] = &[("<think>", "</think>"), ("<thinking>", "</thinking>")];

#[derive(Debug, PartialEq)]
pub(crate) struct Extraction {
    pub source: String,
    /// Which part of the reply this is, for the record.
    pub rule: String,
}

struct Block {
    tag: String,
    body: String,
}

pub(crate) fn extract(reply: &str) -> Option<Extraction> {
    let (outside, blocks) = split(reply);
    let is_python =
        |block: &&Block| PYTHON_TAGS.contains(&block.tag.as_str()) && !block.body.trim().is_empty();
    let is_untagged_code = |block: &&Block| block.tag.is_empty() && looks_like_code(&block.body);
    let join = |kind: &str, is_wanted: &dyn Fn(&&Block) -> bool| {
        // What follows an output block was written in the light of made-up output.
        let wanted: Vec<&str> = (blocks.iter())
            .skip_while(|block| !is_wanted(block))
            .take_while(|block| !OUTPUT_TAGS.contains(&block.tag.as_str()))
            .filter(is_wanted)
            .map(|block| block.body.as_str())
            .collect();
        let rule = match wanted.len() {
            0 => return None,
            1 => format!("one {kind} block"),
            count => format!("{count} {kind} blocks, joined in order"),
        };
        Some(Extraction { source: wanted.join("\n"), rule })
    };
    join("python", &is_python).or_else(|| join("untagged", &is_untagged_code)).or_else(|| {
        let only_output = blocks.iter().all(|block| OUTPUT_TAGS.contains(&block.tag.as_str()));
        (only_output && starts_as_code(&outside) && looks_like_code(&outside))
            .then(|| Extraction { source: outside.trim().into(), rule: "bare code".into() })
    })
}

/// The text before the first block, and the blocks, both without the model's thinking.
fn split(reply: &str) -> (String, Vec<Block>) {
    let (mut outside, mut blocks) = (String::new(), Vec::new());
    let mut rest = reply;
    while let Some(line) = rest.split_inclusive('\n').next() {
        let trimmed = rest.trim_start_matches([' ', '\t']);
        if let Some((_, close)) = THINKING.iter().find(|(open, _)| trimmed.starts_with(open)) {
            rest = trimmed.split_once(close).map_or("", |(_, after)| after);
        } else if let Some(end) = end_of_unopened_thinking(line) {
            (outside, blocks, rest) = (String::new(), Vec::new(), &rest[end..]);
        } else if let Some(fence) = Fence::opening(line) {
            let (block, after) = fence.read(&rest[line.len()..]);
            blocks.push(block);
            rest = after;
        } else {
            outside += if blocks.is_empty() { line } else { "" };
            rest = &rest[line.len()..];
        }
    }
    (outside, blocks)
}

/// Some chat templates open the thinking in the prompt, so a reply has only its end.
fn end_of_unopened_thinking(line: &str) -> Option<usize> {
    THINKING.iter().find_map(|(_, close)| {
        let (before, after) = line.split_once(close)?;
        let is_in_a_string = before.contains(['"', '\'']) && after.contains(['"', '\'']);
        (!is_in_a_string).then_some(line.len() - after.len())
    })
}

struct Fence<'a> {
    marks: &'a str,
    indent: &'a str,
    tag: String,
}

impl<'a> Fence<'a> {
    fn opening(line: &'a str) -> Option<Self> {
        let start = line.find("```").or_else(|| line.find("~~~"))?;
        let (before, from_marks) = line.split_at(start);
        let info = from_marks.trim_start_matches(&from_marks[..1]);
        let tag = info.split_whitespace().next().unwrap_or_default().to_lowercase();
        let starts_line = before.trim().is_empty();
        let ends_sentence = info.trim().eq_ignore_ascii_case(&tag)
            && (PYTHON_TAGS.contains(&&*tag) || before.trim_end().ends_with(':'));
        (!info.contains('`') && (starts_line || ends_sentence)).then(|| Self {
            marks: &from_marks[..from_marks.len() - info.len()],
            indent: if starts_line { before } else { "" },
            tag,
        })
    }

    /// The block that starts `text`, and what follows it. The end of the reply closes a block too.
    fn read(self, mut text: &str) -> (Block, &str) {
        let mut body = String::new();
        while let Some(line) = text.split_inclusive('\n').next() {
            let line_in_block = line.strip_prefix(self.indent).unwrap_or(line);
            if let Some((before, after)) = line_in_block.split_once(self.marks) {
                let after = after.trim_start_matches(&self.marks[..1]);
                let is_close =
                    before.trim().is_empty() && before.len() < 4 && after.trim().is_empty();
                let has_thinking_end =
                    before.is_empty() && end_of_unopened_thinking(after).is_some();
                if is_close || has_thinking_end {
                    text = &text[line.len() - after.len()..];
                    break;
                }
                // The reply's last line may hold both code and the fence.
                if after.trim().is_empty() && text.len() - line.len() <= 1 {
                    body += before;
                    text = "";
                    break;
                }
            }
            body += line_in_block;
            text = &text[line.len()..];
        }
        let length = body.trim_end_matches(['\r', '\n']).len();
        body.truncate(length);
        (Block { tag: self.tag, body }, text)
    }
}

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"[^\s=(),:\[\]"'<>!+*/\d-][^\s=(),:\[\]"'<>!+*/-]*"#;
    let pattern = format!(
        r"(?m)^(?:{name}(?:, ?{name})*(?:: ?[\w\[\], ]+)? *=[^=]|print\(|def \w+\(|class \w+.*:|import \w[\w., ]*\r?$|from [\w.]+ import |(?:for|while|if|with) .*:|try:)"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// A lone `42` or `Paris` is Python too, and must not pass for a program.
fn looks_like_code(text: &str) -> bool {
    STATEMENT.is_match(text.trim_start())
}

fn starts_as_code(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| {
        looks_like_code(line) || line.starts_with("\"\"\"") || line.starts_with('@')
    })
}

#[cfg(test)]
mod tests;
