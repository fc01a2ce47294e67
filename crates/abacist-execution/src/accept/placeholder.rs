//! Finds text that only stands where a value should be: the program's own message that it failed,
//! or a NaN or a `None` that it has formatted. The look of a text does not decide that, since a
//! line of a log looks the same. Where the text came from does.

use crate::{attached::Attached, context::RunContext};
use abacist_data::{DataCache, has_word};
use abacist_types::{ExecRequest, Grants, Value, ValueType, pattern};
use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
};

/// How much of each attached file is searched for a suspect text.
const MAX_BYTES_SEARCHED: u64 = 256 << 20;

/// Holds a program's source and inputs, to tell a placeholder that the program made up from a text
/// that it found in its data.
pub(super) struct PlaceholderDetector {
    source: String,
    /// The question, its background, and the known values of a database.
    given: String,
    cache: DataCache,
    /// The attached files, each as its key in the data cache and its name within that entry.
    files: Vec<(String, String)>,
    /// Whether the program has inputs that cannot be searched, such as a mount or a host.
    has_other_inputs: bool,
}

impl PlaceholderDetector {
    pub fn new(cx: &RunContext, attached: &Attached, request: &ExecRequest, asked: &str) -> Self {
        let tables = attached.database.iter().flat_map(|database| &database.tables);
        let values = tables.flat_map(|table| &table.columns).flat_map(|column| &column.values);
        let files = (request.inputs.iter())
            .filter(|input| input.path.starts_with("work/"))
            .map(|input| (input.content.clone(), input.part.clone()))
            .collect();
        Self {
            source: request.program.source.clone(),
            given: values.fold(asked.into(), |given, value| given + "\n" + value),
            cache: DataCache::new(&cx.config.folders.cache),
            files,
            has_other_inputs: request.grants != Grants::default()
                || attached.has_earlier_state()
                || !request.values.is_empty()
                || !request.stdin.is_empty(),
        }
    }

    /// Describes the placeholder in `value`, such as "NaN or infinity". `None` if it is a real
    /// answer.
    pub fn placeholder_in(&self, value: &Value, was_printed: bool) -> Option<&'static str> {
        let parts: Vec<_> = match value.value_type() {
            ValueType::Text if value.text().trim().is_empty() => return Some("no value"),
            ValueType::Text => value.text().lines().collect(),
            ValueType::Table if was_printed => {
                let rows = value.json()["rows"].as_array().into_iter().flatten();
                rows.flat_map(|row| row.as_array())
                    .flatten()
                    .flat_map(|cell| cell.as_str())
                    .collect()
            }
            _ => return None,
        };
        // Only the first suspect line is looked for in the inputs, since a search reads whole
        // files.
        let (what, part) = parts.iter().map(|part| part.trim()).find_map(|part| {
            let what = if self.is_printed_error(part, was_printed) {
                "an error's text"
            } else if let Some(marker) = missing_value_marker(part, was_printed)
                && !self.may_be_copied(part, was_printed)
            {
                marker
            } else {
                return None;
            };
            Some((what, part))
        })?;
        if self.occurs_in_inputs(part) { None } else { Some(what) }
    }

    /// Whether the program prints `line` as an error's message, or gives it in a branch.
    fn is_printed_error(&self, line: &str, was_printed: bool) -> bool {
        let Some((label, _)) = line.split_once(':') else { return false };
        // The last is how a model is told to decline, which it may do inside its program.
        let is_error_label = ["error", "an error occurred", "missing facts"]
            .contains(&&*label.to_lowercase())
            || ["Error", "Exception"].iter().any(|end| label.ends_with(end))
                && !label.contains(' ');
        if !is_error_label {
            return false;
        }
        let output_statement = pattern(
            r#"(?i)(?:\b(?:print\w*|log|puts|echo|write-\w+|return|else|then)|\banswer *=|<<|\?)[ (]*[fr]?["'`]?$"#,
        );
        let branches = pattern(r"(?i)^\s|\b(?:except|catch|else|if|then)\b|\|\||\?");
        self.source.lines().any(|code| {
            let mut starts = code.match_indices(label).map(|(at, _)| at);
            starts.any(|at| output_statement.is_match(&code[..at]))
                && (was_printed || branches.is_match(code))
        })
    }

    /// Whether `line` looks as if it came whole from an input that cannot be searched.
    fn may_be_copied(&self, line: &str, was_printed: bool) -> bool {
        let is_foreign = |word: &&str| {
            word.starts_with(char::is_alphabetic)
                && missing_value_marker(word, true).is_none()
                && !word.eq_ignore_ascii_case("object")
                && !has_word(&self.source, word)
        };
        let formats = || {
            let formatting = r#"(?i)\bstr(?:ing)?\(|\bf['"]|format\(|tofixed|\$\{|['"] *[+%]"#;
            was_printed || pattern(formatting).is_match(&self.source)
        };
        self.has_other_inputs && (words(line).filter(is_foreign).count() >= 2 || !formats())
    }

    fn occurs_in_inputs(&self, text: &str) -> bool {
        let in_csv = text.replace('"', "\"\"");
        let is_in_the_file = |(entry, name): &(String, String)| {
            let file = self.cache.find(entry).and_then(|folder| File::open(folder.join(name)).ok());
            let Some(file) = file else { return false };
            let lines = BufReader::new(file.take(MAX_BYTES_SEARCHED)).split(b'\n');
            lines
                .map_while(Result::ok)
                .any(|line| contains_word(&line, text) || contains_word(&line, &in_csv))
        };
        contains_word(self.given.as_bytes(), text) || self.files.iter().any(is_in_the_file)
    }
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether `text` occurs in `bytes`, other than as part of a longer word.
fn contains_word(bytes: &[u8], text: &str) -> bool {
    let is_a_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    memchr::memmem::find_iter(bytes, text)
        .any(|at| !is_a_letter(bytes[..at].last()) && !is_a_letter(bytes.get(at + text.len())))
}

/// Describes the marker of a missing value in `line`, such as `NaN` or `None`, if it has one.
fn missing_value_marker(line: &str, was_printed: bool) -> Option<&'static str> {
    let words: Vec<_> = words(line).collect();
    if words.iter().any(|word| ["nan", "NaN", "NaT", "inf"].contains(word))
        || was_printed && matches!(words[..], [.., "Inf" | "Infinity"])
    {
        Some("NaN or infinity")
    } else if line == "None"
        || was_printed && matches!(words[..], [.., "None" | "undefined"] | ["nothing" | "null"])
        || line.contains("[object Object]")
    {
        Some("no value")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use abacist_types::Datum;

    fn is_refused(source: &str, text: &str, given: &str, has_other_inputs: bool) -> bool {
        let (cache, files) = (DataCache::new("unused".as_ref()), Vec::new());
        let detector = PlaceholderDetector {
            source: source.into(),
            given: given.into(),
            cache,
            files,
            has_other_inputs,
        };
        let value = Datum::Text(text.into()).to_value().unwrap();
        detector.placeholder_in(&value, !source.contains("answer")).is_some()
    }

    #[test]
    fn a_programs_own_errors_and_gaps_are_refused() {
        for (source, text) in [
            ("print('Error: no rows')", "Error: no rows"),
            ("except KeyError:\n    answer = f'Error: no {name}'", "Error: no price"),
            ("answer = n if n else 'ValueError: none'", "ValueError: none"),
            ("else:\n    answer = 'MISSING FACTS: ' + why", "MISSING FACTS: status 401"),
            ("test -f x || echo An error occurred: x", "An error occurred: x"),
            ("print('The mean is', mean)", "The mean is nan."),
            ("answer = f'{mean:.2f} a day'", "nan a day"),
            ("answer = str(total)", "None"),
            ("console.log(`Total: ${total}`)", "Total: undefined"),
            ("console.log(least)", "-Infinity"),
            ("console.log('' + row)", "[object Object]"),
        ] {
            assert!(is_refused(source, text, "banana", false), "{source}");
            assert!(is_refused(source, text, "banana", true), "{source}");
            assert!(!is_refused(source, text, &format!("It says: {text}"), false), "{source}");
        }
    }

    #[test]
    fn what_a_program_found_is_an_answer_however_it_looks() {
        for (source, text) in [
            ("grep 'ERROR: disk' app.log", "ERROR: disk full"),
            ("if l.startswith('ERROR:'): print(l)", "ERROR: disk full"),
            ("answer = f'{level}: {message}'", "KeyError: 'id'"),
            ("tail -1 train.log", "epoch 3 loss nan"),
            ("answer = rows[0].allergy", "None"),
            ("print('Standard Error:', error)", "Standard Error: 0.5"),
            ("print(name)", "Nan"),
            ("print(verdict)", "None of the three"),
        ] {
            assert!(!is_refused(source, text, "", true), "{source}");
        }
    }
}
