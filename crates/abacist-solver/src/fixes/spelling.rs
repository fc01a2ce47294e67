//! Mends the quoted texts of a program that spell a value or a column otherwise than the data does.

use super::{Fixed, tables::name_columns};
use crate::task::Task;
use abacist_data::{Column, LiteralUse, folded, folded_words, has_word, literals};
use abacist_execution::diagnose::misspelling;
use abacist_sql::Trigger;
use abacist_types::{Program, pattern};

/// Puts the data's spelling in place of each text that is a value or a column in another. This reads
/// only the quotes of a program, so it serves every language.
pub(super) fn respell(task: &Task, program: &Program, trigger: Trigger) -> Fixed {
    let (mut program, mut changes) = (program.clone(), Vec::new());
    if trigger == Trigger::Failed && task.has_figures() {
        let quoted = name_columns(&program.source);
        if quoted != program.source {
            program.source = quoted;
            changes.push("a column is looked up by its name, as one text".into());
        }
    }
    let has_wrong_case =
        misspelling(&task.attached, &program).is_some_and(|found| found.is_certain);
    let folds_case = pattern(r"(?i)lower|upper|casefold|title\(").is_match(&program.source);
    for literal in literals(&program.source.clone()) {
        let stored = match literal.used {
            _ if is_stored(task, &literal.text) => None,
            LiteralUse::Other if trigger == Trigger::Failed => {
                only(names_like(task, &literal.text))
            }
            LiteralUse::Compared if !folds_case => {
                only(values_like(task, &literal.text, &program.source, has_wrong_case))
            }
            _ => None,
        };
        let Some(stored) = stored else {
            continue;
        };
        // A backslash or a dollar would need another escape in each language.
        let Some(mark) =
            ['"', '\''].into_iter().find(|mark| !stored.contains([*mark, '\\', '$', '\n']))
        else {
            continue;
        };
        let before = program.source.clone();
        for written in ['"', '\''] {
            let mark = if stored.contains(written) { mark } else { written };
            program.source = program.source.replace(
                &format!("{written}{}{written}", literal.text),
                &format!("{mark}{stored}{mark}"),
            );
        }
        if program.source != before {
            changes.push(format!("{:?} is spelt {stored:?} in the data", literal.text));
        }
    }
    (program, changes)
}

pub(super) fn columns<'a>(task: &'a Task) -> impl Iterator<Item = &'a Column> {
    task.attached.tables().into_iter().flat_map(|table| &table.columns)
}

fn is_stored(task: &Task, text: &str) -> bool {
    columns(task).any(|column| column.name == text || column.values.iter().any(|own| own == text))
}

/// The one spelling, if there are no others.
fn only(spellings: Vec<&String>) -> Option<&String> {
    let first = *spellings.first()?;
    if spellings.iter().all(|other| *other == first) { Some(first) } else { None }
}

/// The columns that `text` may stand for, or else the labels in a table of figures.
fn names_like<'a>(task: &'a Task, text: &str) -> Vec<&'a String> {
    let key = folded_words(text);
    let names = || columns(task).map(|column| &column.name);
    let alike: Vec<_> =
        names().filter(|name| folded_words(name).concat() == key.concat()).collect();
    if !alike.is_empty() || !task.has_figures() {
        return alike;
    }
    let labels = || columns(task).flat_map(|column| &column.values).chain(names());
    let alike: Vec<_> = labels().filter(|label| folded_words(label) == key).collect();
    if !alike.is_empty() {
        return alike;
    }
    // A model shortens a long label.
    labels().filter(|label| key.iter().all(|word| folded_words(label).contains(word))).collect()
}

/// The stored values that `text` may stand for: those that the question names by it, in a column that
/// `source` reads, and, if the program `has_wrong_case`, those that differ from it only in case or
/// accents.
fn values_like<'a>(
    task: &'a Task,
    text: &str,
    source: &str,
    has_wrong_case: bool,
) -> Vec<&'a String> {
    let key = folded_words(text);
    // A part of a value may be meant as it is: `Friday` is not always `Black Friday`.
    let named = task.named_values.iter().filter(|found| {
        !found.is_partial && folded_words(&found.phrase) == key && has_word(source, &found.column)
    });
    let mut alike: Vec<_> = named.map(|found| &found.value).collect();
    if has_wrong_case {
        let values = columns(task).flat_map(|column| &column.values);
        alike.extend(values.filter(|value| folded(value) == folded(text)));
    }
    alike
}
