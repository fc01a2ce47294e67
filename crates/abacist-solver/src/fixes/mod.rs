//! Runs a model's program, and mends the mistakes that need no model. A run costs a millisecond, and
//! a repair by the model costs seconds and often fails.

mod bash;
mod search;
mod spelling;
mod tables;

use crate::{
    setup::Technique,
    task::Task,
    trial::{Trial, try_program},
};
use abacist_execution::{diagnose::is_empty_result, recorder::Recorder};
use abacist_sql::Trigger;
use abacist_types::{Language, Outcome, Program, Result, Step};

/// A program with its mistakes mended, and what was changed.
type Fixed = (Program, Vec<String>);

/// Tries `written`, or a mended form of it. Returns the program that decided the trial.
pub(crate) async fn try_with_fixes(
    task: &Task<'_>,
    recorder: &mut Recorder<'_>,
    written: &Program,
) -> Result<(Program, Trial)> {
    // The user approves a write as the model wrote it, and a second run could repeat one.
    let attached = &task.attached;
    if !task.setup.uses(Technique::Fixes) || attached.may_write() {
        return Ok((written.clone(), try_program(task, recorder, written).await?));
    }
    let mut run = async |(program, changes): &Fixed| {
        if !changes.is_empty() {
            recorder.note(Step::Fixed { program: program.clone(), changes: changes.clone() });
        }
        try_program(task, recorder, program).await
    };
    let as_written = (written.clone(), Vec::new());
    // A second run could repeat a request or a tool's call.
    let may_run_again = !attached.tables().is_empty() && attached.granted.is_empty();
    let mut best = fix(task, written, Trigger::NotRun).unwrap_or(as_written.clone());
    let mut trial = run(&best).await?;
    let trigger = match &trial {
        _ if !may_run_again => return Ok((best.0, trial)),
        Trial::Rejected(_) => Trigger::Failed,
        Trial::Accepted { outcome: Outcome::Answered(value), .. } if is_empty_result(value) => {
            Trigger::FoundNothing
        }
        Trial::Accepted { .. } => return Ok((best.0, trial)),
    };
    let bolder = if trigger == Trigger::Failed { tables::fix(task, &best, &trial) } else { None };
    // One mistake often comes with another.
    let bolder = match bolder {
        Some((program, changes)) => Some(match fix(task, &program, trigger) {
            Some((further, more)) => (further, [changes, more].concat()),
            None => (program, changes),
        }),
        None => fix(task, written, trigger),
    };
    if let Some(bolder) = bolder.filter(|bolder| bolder.0 != best.0) {
        if let accepted @ Trial::Accepted { .. } = run(&bolder).await? {
            return Ok((bolder.0, accepted));
        }
        // The record's last program must be the one that counts.
        if trigger == Trigger::FoundNothing {
            trial = run(&best).await?;
        }
    }
    // The model is told of its own program's fault, and a fix must not break what would have run.
    if trigger == Trigger::Failed && best != as_written {
        best = as_written;
        trial = run(&best).await?;
    }
    Ok((best.0, trial))
}

fn fix(task: &Task, program: &Program, trigger: Trigger) -> Option<Fixed> {
    if program.language == Language::Bash
        && let Some(fixed) = bash::count_each_file_once(program)
    {
        return Some(fixed);
    }
    // With a grant, a program may be reading other data than the tables.
    if task.attached.tables().is_empty() || !task.attached.granted.is_empty() {
        return None;
    }
    // Under `--private` a later prompt would show a stored value, and an earlier turn may have changed
    // the values since they were read.
    let knows_values = !task.config.private
        && (task.attached.database.is_some()
            || !task.attached.has_earlier_state()
            || task.has_figures());
    if program.language != Language::Sql {
        if !knows_values {
            return None;
        }
        let fixed = search::take_literally(task, spelling::respell(task, program, trigger));
        return Some(fixed).filter(|(_, changes)| !changes.is_empty());
    }
    let bare: Vec<_>;
    let mut schema = task.schema();
    if !knows_values {
        bare = schema.tables.iter().map(|table| table.without_values()).collect();
        schema.tables = bare.iter().collect();
    }
    let Task { question, named_values, .. } = task;
    let fixed = abacist_sql::fix(&program.source, &schema, &question.text, named_values, trigger)?;
    Some((Program::new(Language::Sql, fixed.sql), fixed.changes))
}
