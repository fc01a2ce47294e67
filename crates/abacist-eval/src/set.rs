//! Reads a set of questions, from JSON Lines or CSV. `docs/evals.md` lists a row's fields.

mod table;

use abacist_data::text::read_text;
use abacist_execution::inputs::{FileSpec, Inputs};
use abacist_solver::question::Question;
use abacist_types::{Datum, ErrorKind::Usage, Result, Value, from_printed};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

const MAX_SET_BYTES: usize = 256 << 20;

/// One question of an eval set, with its expected answer.
#[derive(Clone, Debug)]
pub struct EvalCase {
    /// The set's name, which is its file's stem.
    pub set: String,
    pub line: usize,
    /// The questions that come before `question` in one session, and are not scored.
    pub earlier_turns: Vec<String>,
    pub question: Question,
    pub expected: Expected,
}

/// What makes an answer right.
#[derive(Clone, Debug)]
pub enum Expected {
    /// This value. A figure from a report has its `scale`, which may be empty.
    Target { value: Box<Value>, scale: Option<String> },
    /// The rows of any one of these queries. Unless `is_ordered` says, a query's own `ORDER BY`
    /// decides whether their order counts.
    Gold { queries: Vec<String>, is_ordered: Option<bool> },
}

/// The fields of one row, in either format.
#[derive(Default)]
struct Row {
    input: Option<String>,
    turns: Vec<String>,
    context: Option<String>,
    files: Vec<PathBuf>,
    db: Option<String>,
    target: Option<String>,
    scale: Option<String>,
    gold: Vec<String>,
    ordered: Option<bool>,
}

/// Reads an eval set. The files that its questions name are relative to the set's folder.
pub fn read_set(path: &Path) -> Result<Vec<EvalCase>> {
    let mut items = parse(&read_text(path, MAX_SET_BYTES)?).map_err(|problem| {
        Usage
            .error(format!("{}{problem}", path.display()))
            .or_hint(r#"each line is like {"input": "What is 6 times 7?", "target": 42}, or the file is CSV with the columns input and target"#)
    })?;
    for EvalCase { set, question, line, .. } in &mut items {
        *set = path.file_stem().unwrap_or_default().to_string_lossy().into();
        let beside_the_set = |place: &Path| {
            let place = path.with_file_name("").join(place);
            if place.is_file() {
                return Ok(place);
            }
            let (path, place) = (path.display(), place.display());
            Err(Usage.error(format!("{path}, line {line}: there is no file {place}")))
        };
        for file in &mut question.inputs.files {
            file.place = beside_the_set(&file.place)?;
        }
        if let Some(database) = &mut question.inputs.database
            && !database.contains("://")
        {
            *database = beside_the_set(Path::new(database))?.display().to_string();
        }
    }
    Ok(items)
}

/// Parses either format. An error is worded to follow the file's path directly.
fn parse(text: &str) -> Result<Vec<EvalCase>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let items = if text.trim_start().starts_with(['{', '[']) || text.trim().is_empty() {
        json_lines(&text)?
    } else {
        table::items(&text)?
    };
    if items.is_empty() { Err(" holds no questions".into()) } else { Ok(items) }
}

fn json_lines(text: &str) -> Result<Vec<EvalCase>, String> {
    (text.lines().zip(1..))
        // Files that were joined have a byte order mark in the middle.
        .map(|(line, number)| (line.trim_start_matches('\u{feff}').trim(), number))
        .filter(|(line, _)| !line.is_empty())
        .map(|(line, number)| {
            item(line, number).map_err(|problem| format!(", line {number}: {problem}"))
        })
        .collect()
}

impl EvalCase {
    /// The target, or the first gold query: what a result records as expected.
    pub(crate) fn target(&self) -> Value {
        match &self.expected {
            Expected::Target { value, .. } => Value::clone(value),
            Expected::Gold { queries, .. } => {
                Datum::Text(queries[0].clone()).to_value().expect("any text is a value")
            }
        }
    }
}

impl Row {
    fn into_case(self, line: usize) -> Result<EvalCase, String> {
        let mut earlier_turns = self.turns;
        let text = match (self.input, earlier_turns.pop()) {
            (Some(_), Some(_)) => return Err("it has both `input` and `turns`".into()),
            (input, last_turn) => input.or(last_turn).ok_or("it has no `input`")?,
        };
        let files = self.files.into_iter().map(|place| FileSpec::new(None, place)).collect();
        let inputs = Inputs { files, database: self.db, ..Inputs::default() };
        let question = Question { text, context: self.context, inputs, ..Question::default() };
        for text in earlier_turns.iter().chain([&question.text]) {
            let turn = Question { text: text.clone(), ..question.clone() };
            turn.validate().map_err(|error| error.message)?;
        }
        let expected = match (self.target, self.gold.is_empty()) {
            (Some(_), false) => return Err("it has both `target` and `gold`".into()),
            (None, true) => return Err("it has no `target`".into()),
            (Some(target), true) => Expected::Target {
                value: from_printed(&target).ok_or("`target` is empty")?.into(),
                scale: self.scale,
            },
            (None, false) => {
                if question.inputs.database.is_none() && question.inputs.files.is_empty() {
                    return Err("`gold` is an SQL query, and needs `db` or `files`".into());
                }
                Expected::Gold { queries: self.gold, is_ordered: self.ordered }
            }
        };
        Ok(EvalCase { set: String::new(), line, earlier_turns, question, expected })
    }
}

/// The field `name` of a JSON line, if it is there. `kind` says what it must be.
fn field<T: DeserializeOwned>(
    fields: &HashMap<String, &RawValue>,
    name: &str,
    kind: &str,
) -> Result<Option<T>, String> {
    let Some(raw) = fields.get(name) else { return Ok(None) };
    serde_json::from_str(raw.get()).map_err(|_| format!("`{name}` is not {kind}"))
}

fn item(text: &str, line: usize) -> Result<EvalCase, String> {
    // Fields are kept as raw JSON, so that a long target keeps every digit.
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
    let target = fields.get("target").map(|raw| raw.get()).filter(|raw| *raw != "null");
    let gold = match field::<String>(&fields, "gold", "text") {
        Ok(query) => Vec::from_iter(query),
        Err(_) => field(&fields, "gold", "a query, or a list of queries")?.unwrap_or_default(),
    };
    let row = Row {
        input: field(&fields, "input", "text")?,
        turns: field(&fields, "turns", "a list of questions")?.unwrap_or_default(),
        context: field(&fields, "context", "text")?,
        files: field(&fields, "files", "a list of paths")?.unwrap_or_default(),
        db: field(&fields, "db", "a path or a URL")?,
        target: target.map(spelled),
        scale: field(&fields, "scale", "text")?,
        gold,
        ordered: field(&fields, "ordered", "true or false")?,
    };
    row.into_case(line)
}

/// A target's JSON, as a program would print that value.
fn spelled(target: &str) -> String {
    match serde_json::from_str::<serde_json::Value>(target) {
        Ok(serde_json::Value::String(text)) => text.trim().into(),
        Ok(serde_json::Value::Number(number)) if target.contains(['e', 'E']) => {
            number.as_f64().unwrap_or_default().to_string()
        }
        _ => target.to_owned(),
    }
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
            assert_eq!(items[0].target().text(), text);
        }
    }

    #[test]
    fn a_csv_set_reads_as_spreadsheets_save_it() {
        for text in [
            "input,target,files\n\"a, \"\"b\"\"\n2\",1.5,x.csv|y.csv\n",
            "My set\r\n\r\nid; Input ;Files;TARGET;\r\n7;\"a, \"\"b\"\"\r\n2\";x.csv | y.csv;1,5;\r\n;;;;\r\n",
            "sep=\t\ntarget\tinput\tfiles\n1.5\t\"a, \"\"b\"\"\n2\"\t[\"x.csv\", \"y.csv\"]\ntarget\tinput\tfiles",
        ] {
            let [item] = &parse(text).unwrap()[..] else { panic!("{text}") };
            let (question, target) = (&item.question, item.target());
            assert_eq!(
                (&*question.text, target.text(), question.inputs.files[1].place.to_str()),
                ("a, \"b\"\n2", "1.5", Some("y.csv"))
            );
        }
    }

    #[test]
    fn a_csv_target_is_a_number_however_it_is_spelt() {
        for (targets, numbers) in [
            (["3.600E+03", "４２"], ["3600", "42"]),
            (["3 600", "1.234.500"], ["3600", "1234500"]),
            (["3.600", "7,5"], ["3600", "7.5"]),
            (["3,600", "7.5"], ["3600", "7.5"]),
            (["3.142", "007"], ["3.142", "007"]),
            (["(2)", "1"], ["(2)", "1"]),
        ] {
            let items = parse(&format!("input;target\nq;{}", targets.join("\nq;"))).unwrap();
            assert_eq!([0, 1].map(|index| items[index].target().to_string()), numbers);
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for (line, problem) in [
            (r#"{"input": "q"}"#, ", line 2: it has no `target`"),
            (r#"{"input": " ", "target": 1}"#, ", line 2: the question is empty"),
            (r#"{"input": 5, "target": 1}"#, ", line 2: `input` is not text"),
            (
                "input,answer\nq,1",
                ": it is not JSON Lines, and no row has the columns input and target",
            ),
            (
                "input,target\nq,1,000",
                ", line 3: it has more cells than the header; put quotes around a cell that holds the separator",
            ),
            (
                r#"{"input": "q", "turns": ["r"], "target": 1}"#,
                ", line 2: it has both `input` and `turns`",
            ),
            (r#"{"turns": ["", "r"], "target": 1}"#, ", line 2: the question is empty"),
            (
                r#"{"input": "q", "gold": "SELECT 1"}"#,
                ", line 2: `gold` is an SQL query, and needs `db` or `files`",
            ),
            (
                r#"{"input": "q", "db": "a", "gold": 1}"#,
                ", line 2: `gold` is not a query, or a list of queries",
            ),
            ("input,target,gold\nq,1,SELECT 1", ", line 3: it has both `target` and `gold`"),
            ("input;target\nq;1,000", ", line 3: the target 1,000 could be 1000 or 1; write it so"),
            ("input,target\n\"q,1\nr,2", ", line 3: `target` is empty"),
            (r#"{"input": "q",}"#, ", line 2: not a JSON object: trailing comma, at column 15"),
            ("[", ", line 2: a JSON array, where one object a line is needed"),
        ] {
            assert_eq!(parse(&format!("\n{line}")).unwrap_err(), problem);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_text_survives_in_a_csv_cell(
            input in "q[a-z\",;\t\n é]{0,20}z",
            separator in prop::sample::select(&[',', ';', '\t'][..]),
        ) {
            let items = parse(&format!(
                "input{separator}target\n\"{}\"{separator}7",
                input.replace('"', "\"\"")
            ))
            .unwrap();
            prop_assert_eq!((&items[0].question.text, items[0].target().as_i64()), (&input, Some(7)));
        }

        #[test]
        fn rows_survive_any_line_ending(
            rows in prop::collection::vec(("q.{0,20}", any::<i64>()), 1..5),
            end in "\n|\r\n|\r|\n \n",
        ) {
            let text: String = rows
                .iter()
                .map(|(input, target)| {
                    format!("{}{end}", serde_json::json!({"input": input, "target": target}))
                })
                .collect();
            let read: Vec<_> = parse(&text)
                .unwrap()
                .into_iter()
                .map(|item| (item.question.text.clone(), item.target().as_i64().unwrap()))
                .collect();
            prop_assert_eq!(read, rows);
        }
    }
}
