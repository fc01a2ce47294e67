//! Mends a Python program that has failed to reach its data: it opens a file for a table that is
//! loaded, nothing defines the name that it uses, or the rows do not have the labels that it looks up.

use super::Fixed;
use crate::{task::Task, transcript::Rejection, trial::Trial};
use abacist_data::{Column, Table};
use abacist_types::{AttemptError, Program, pattern};

/// A program's new source, and what was changed.
type Rewrite = (String, String);

/// Mends a program that has failed its `trial`.
pub(super) fn fix(task: &Task, (program, changes): &Fixed, trial: &Trial) -> Option<Fixed> {
    let Trial::Rejected(Rejection { error: AttemptError::Failed(failure), .. }) = trial else {
        return None;
    };
    let tables: Vec<_> = task.attached.dataset.tables().collect();
    let message = &failure.message;
    let (source, change) = use_loaded_tables(&tables, program, message)
        .or_else(|| read_results_as_floats(program, message))
        .or_else(|| match tables[..] {
            [table] => reach_only_table(task, table, program, message),
            _ => None,
        })?;
    Some((Program::new(program.language, source), [&changes[..], &[change]].concat()))
}

/// If a program has failed to open `NAME.csv`, where NAME is a table, gives it the table. A call with
/// options is left, since they would change what is read.
fn use_loaded_tables(tables: &[&Table], program: &Program, message: &str) -> Option<Rewrite> {
    if !message.contains("No such file or directory") {
        return None;
    }
    let (mut source, mut names) = (program.source.clone(), Vec::new());
    for Table { name, .. } in tables {
        let read = pattern(&format!(r#"\b(?:pd|pandas)\.read_\w+\(["']{name}\.\w+["']\)"#));
        if read.is_match(&source) {
            source = read.replace_all(&source, format!("{name}.copy()")).into();
            names.push(name.as_str());
        }
    }
    let change = format!("a loaded table is used in place of a file: {}", names.join(", "));
    (!names.is_empty()).then_some((source, change))
}

/// Python does no arithmetic between a float and a `Decimal`, which an earlier result from SQL can be.
fn read_results_as_floats(program: &Program, message: &str) -> Option<Rewrite> {
    let operand = pattern(r"([-+*/] *)(result_\d+)\b|\b(result_\d+)( *[-+*/])");
    let mixes_them = message.contains("'decimal.Decimal'") && message.contains("'float'");
    if !mixes_them || !operand.is_match(&program.source) {
        return None;
    }
    let source = operand.replace_all(&program.source, "${1}float(${2}${3})${4}");
    Some((source.into(), "an earlier result is read as a float".into()))
}

fn reach_only_table(
    task: &Task,
    table: &Table,
    program: &Program,
    message: &str,
) -> Option<Rewrite> {
    let undefined = pattern(r"^name '(\w+)' is not defined").captures(message);
    let undefined = undefined.and_then(|found| Some(found.get(1)?.as_str()));
    let renamed = undefined.and_then(|name| rename_table(table, program, name));
    if !task.has_figures() {
        return renamed;
    }
    renamed
        .or_else(|| index_figures(table, program, undefined?))
        .or_else(|| look_up_by_label(table, program))
}

/// If a program looks a figure up in `name`, which it has not defined, defines that as `table`.
fn index_figures(table: &Table, program: &Program, name: &str) -> Option<Rewrite> {
    if !program.source.contains(&format!("{name}.loc[")) {
        return None;
    }
    let labels = &table.columns.first()?.name;
    let source =
        format!("{name} = {}.set_index({labels:?})\n{}", table.name, name_columns(&program.source));
    let change = format!("{name} is read as the table {}", table.name);
    Some((source, change))
}

/// If a program has failed to look a figure up by its label, since the table's rows are only
/// numbered, indexes them by their labels.
fn look_up_by_label(table: &Table, program: &Program) -> Option<Rewrite> {
    let look_up = pattern(&format!(r#"\b{}(\.(?:loc|at)\[["'])"#, table.name));
    if !look_up.is_match(&program.source) {
        return None;
    }
    let indexed = format!("{}.set_index({:?})$1", table.name, table.columns.first()?.name);
    let source = name_columns(&look_up.replace_all(&program.source, indexed));
    let change = format!("the rows of {} are found by their labels", table.name);
    Some((source, change))
}

/// Writes the column of each look-up as one text. A column that is named after a year has a text for
/// its name, and so has one whose header had several rows.
pub(super) fn name_columns(source: &str) -> String {
    let source = pattern(r#"(\.loc\["[^"]*", )(\d{4})\]"#).replace_all(source, r#"$1"$2"]"#);
    pattern(r#"(\.loc\["[^"]*", "[^"]*)", "([^"]*"\])"#).replace_all(&source, "$1 $2").into()
}

/// If a program uses the undefined `name` for `table`, gives it that table's name.
fn rename_table(table: &Table, program: &Program, name: &str) -> Option<Rewrite> {
    let takes = |column: &Column| {
        ['"', '\'']
            .iter()
            .any(|mark| program.source.contains(&format!("{name}[{mark}{}{mark}]", column.name)))
    };
    if !table.columns.iter().any(takes) {
        return None;
    }
    let source = pattern(&format!(r#"(^|[^\w."']){name}\b"#))
        .replace_all(&program.source, format!("${{1}}{}", table.name));
    let change = format!("{name} is read as the table {}", table.name);
    Some((source.to_string(), change))
}
