//! Reads a set of questions: JSON Lines, each with `input`, `target`, and perhaps `files`.

use crate::{FileSpec, Inputs, Question, text::read_text};
use abacist_types::{ErrorKind::Usage, Result, Value, from_printed};
use serde_json::value::RawValue;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

const LONGEST_SET: usize = 256 << 20;

#[derive(Clone, Debug)]
pub struct Item {
    pub line: usize,
    pub question: Question,
    pub target: Value,
}

pub fn read_set(path: &Path) -> Result<Vec<Item>> {
    let mut items = parse(&read_text(path, LONGEST_SET)?).map_err(|problem| {
        Usage
            .error(format!("{}{problem}", path.display()))
            .or_hint(r#"each line is like {"input": "What is 6 times 7?", "target": 42}"#)
    })?;
    for Item { question, line, .. } in &mut items {
        for file in &mut question.inputs.files {
            file.place = path.with_file_name("").join(&file.place);
            if !file.place.is_file() {
                return Err(Usage.error(format!(
                    "{}, line {line}: there is no file {}",
                    path.display(),
                    file.place.display()
                )));
            }
        }
    }
    Ok(items)
}

fn parse(text: &str) -> Result<Vec<Item>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let items = (text.lines().zip(1..))
        // Files that were joined have a byte order mark in the middle.
        .map(|(line, number)| (line.trim_start_matches('\u{feff}').trim(), number))
        .filter(|(line, _)| !line.is_empty())
        .map(|(line, number)| {
            item(line, number).map_err(|problem| format!(", line {number}: {problem}"))
        })
        .collect::<Result<Vec<_>, _>>()?;
    if items.is_empty() { Err(" holds no questions".into()) } else { Ok(items) }
}

fn item(text: &str, line: usize) -> Result<Item, String> {
    // Raw, so that a long target keeps every digit.
    let fields: HashMap<String, &RawValue> =
        serde_json::from_str(text).map_err(|error| {
            match error.to_string().split(" at line ").next() {
                _ if text.starts_with('[') => {
                    "a JSON array, where one object a line is needed".into()
                }
                cause => format!(
                    "not a JSON object: {}, at column {}",
                    cause.unwrap_or_default(),
                    error.column()
                ),
            }
        })?;
    let field = |name: &str| fields.get(name).map(|raw| raw.get()).filter(|raw| *raw != "null");
    let files: Vec<PathBuf> = serde_json::from_str(field("files").unwrap_or("[]"))
        .map_err(|_| "`files` is not a list of paths")?;
    let files = files.into_iter().map(|place| FileSpec { name: None, place }).collect();
    let input = field("input").ok_or("it has no `input`")?;
    let question = Question {
        text: serde_json::from_str(input).map_err(|_| "`input` is not text")?,
        inputs: Inputs { files, ..Inputs::default() },
        ..Question::default()
    };
    question.validate().map_err(|error| error.message)?;
    let target = field("target").ok_or("it has no `target`")?;
    let spelled = match serde_json::from_str::<serde_json::Value>(target) {
        Ok(serde_json::Value::String(text)) => text.trim().into(),
        Ok(serde_json::Value::Number(number)) if target.contains(['e', 'E']) => {
            number.as_f64().unwrap_or_default().to_string()
        }
        _ => target.to_owned(),
    };
    Ok(Item { line, question, target: from_printed(&spelled).ok_or("`target` is empty")? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn targets_keep_their_digits() {
        for (target, text) in [
            ("18.0", "18"),
            ("\" 18\"", "18"),
            ("1E3", "1000"),
            ("1208925819614629174706176", "1208925819614629174706176"),
        ] {
            let items = parse(&format!(r#"{{"input": "q", "target": {target}}}"#)).unwrap();
            assert_eq!(items[0].target.text(), text);
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for (line, problem) in [
            (r#"{"input": "q"}"#, ", line 2: it has no `target`"),
            (r#"{"input": " ", "target": 1}"#, ", line 2: the question is empty"),
            (r#"{"input": 5, "target": 1}"#, ", line 2: `input` is not text"),
            ("input,target", ", line 2: not a JSON object: expected value, at column 1"),
            (r#"{"input": "q",}"#, ", line 2: not a JSON object: trailing comma, at column 15"),
            ("[", ", line 2: a JSON array, where one object a line is needed"),
        ] {
            assert_eq!(parse(&format!("\n{line}")).unwrap_err(), problem);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn rows_survive_any_line_ending(rows in prop::collection::vec(("q.{0,20}", any::<i64>()), 1..5), end in "\n|\r\n|\r|\n \n") {
            let text: String = rows.iter().map(|(input, target)| format!("{}{end}", serde_json::json!({"input": input, "target": target}))).collect();
            let read: Vec<_> = parse(&text).unwrap().into_iter().map(|item| (item.question.text, item.target.as_i64().unwrap())).collect();
            prop_assert_eq!(read, rows);
        }
    }
}
