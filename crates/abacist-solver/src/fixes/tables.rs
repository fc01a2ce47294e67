//! Mends a Python program that has failed to reach its table: nothing defines the name that it uses,
//! or the rows do not have the labels that it looks up.

use super::Fixed;
use crate::{task::Task, transcript::Rejection, trial::Trial};
use abacist_data::Column;
use abacist_types::{AttemptError, Program, pattern};

/// The name on which a Python program has failed, since nothing defines it.
fn undefined_name(trial: &Trial) -> Option<&str> {
    let Trial::Rejected(Rejection { error: AttemptError::Failed(failure), .. }) = trial else {
        return None;
    };
    Some(pattern(r"^name '(\w+)' is not defined").captures(&failure.message)?.get(1)?.as_str())
}

/// If a program looks a figure up in a table that it has not defined, and there is just one table of
/// figures, defines it.
pub(super) fn index_figures(
    task: &Task,
    (program, changes): &Fixed,
    trial: &Trial,
) -> Option<Fixed> {
    let name = undefined_name(trial)?;
    let [table] = task.attached.dataset.tables().collect::<Vec<_>>()[..] else { return None };
    if !task.has_figures() || !program.source.contains(&format!("{name}.loc[")) {
        return None;
    }
    let labels = &table.columns.first()?.name;
    let source =
        format!("{name} = {}.set_index({labels:?})\n{}", table.name, name_columns(&program.source));
    let change = format!("{name} is read as the table {}", table.name);
    Some((Program::new(program.language, source), [&changes[..], &[change]].concat()))
}

/// If a program has failed to look a figure up by its label, since the table's rows are only
/// numbered, indexes them by their labels.
pub(super) fn look_up_by_label(task: &Task, (program, changes): &Fixed) -> Option<Fixed> {
    let [table] = task.attached.dataset.tables().collect::<Vec<_>>()[..] else { return None };
    let look_up = pattern(&format!(r#"\b{}(\.(?:loc|at)\[["'])"#, table.name));
    if !task.has_figures() || !look_up.is_match(&program.source) {
        return None;
    }
    let indexed = format!("{}.set_index({:?})$1", table.name, table.columns.first()?.name);
    let source = name_columns(&look_up.replace_all(&program.source, indexed));
    let change = format!("the rows of {} are found by their labels", table.name);
    Some((Program::new(program.language, source), [&changes[..], &[change]].concat()))
}

/// Writes the column of each look-up as one text. A column that is named after a year has a text for
/// its name, and so has one whose header had several rows.
pub(super) fn name_columns(source: &str) -> String {
    let source = pattern(r#"(\.loc\["[^"]*", )(\d{4})\]"#).replace_all(source, r#"$1"$2"]"#);
    pattern(r#"(\.loc\["[^"]*", "[^"]*)", "([^"]*"\])"#).replace_all(&source, "$1 $2").into()
}

/// If a program has failed on an undefined name that it uses as a table, and there is just one table,
/// gives it that table's name.
pub(super) fn rename_table(
    task: &Task,
    (program, changes): &Fixed,
    trial: &Trial,
) -> Option<Fixed> {
    let name = undefined_name(trial)?;
    let [table] = task.attached.dataset.tables().collect::<Vec<_>>()[..] else { return None };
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
    Some((Program::new(program.language, source), [&changes[..], &[change]].concat()))
}
