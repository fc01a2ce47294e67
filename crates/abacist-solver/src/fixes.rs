//! Runs a model's program, and mends the mistakes that need no model. A run costs a millisecond, and
//! a repair by the model costs seconds and often fails.

use crate::{
    setup::Technique,
    task::Task,
    transcript::Rejection,
    trial::{Trial, try_program},
};
use abacist_data::{Column, LiteralUse, folded, folded_words, literals};
use abacist_execution::{
    diagnose::{is_empty_result, misspelling},
    recorder::Recorder,
};
use abacist_sql::Trigger;
use abacist_types::{AttemptError, Language, Outcome, Program, Result, Step, pattern};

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
    if attached.tables().is_empty() || !attached.granted.is_empty() {
        let only = count_each_file_once(written).unwrap_or(as_written);
        let trial = run(&only).await?;
        return Ok((only.0, trial));
    }
    let mut best = fix(task, written, Trigger::NotRun).unwrap_or(as_written.clone());
    let mut trial = run(&best).await?;
    let trigger = match &trial {
        Trial::Rejected(_) => Trigger::Failed,
        Trial::Accepted { outcome: Outcome::Answered(value), .. } if is_empty_result(value) => {
            Trigger::FoundNothing
        }
        Trial::Accepted { .. } => return Ok((best.0, trial)),
    };
    let bolder = rename_table(task, &best, &trial)
        .or_else(|| index_figures(task, &best, &trial))
        .or_else(|| fix(task, written, trigger));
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
    // Under `--private` a later prompt would show a stored value, and an earlier turn may have changed
    // the values since they were read.
    let knows_values = !task.config.private
        && (task.attached.database.is_some()
            || !task.attached.has_earlier_state()
            || task.has_figures());
    if program.language != Language::Sql {
        return if knows_values { respell(task, program, trigger) } else { None };
    }
    let bare: Vec<_>;
    let mut schema = task.schema();
    if !knows_values {
        bare = schema.tables.iter().map(|table| table.without_values()).collect();
        schema.tables = bare.iter().collect();
    }
    let named: Vec<_> =
        task.named_values.iter().map(|found| (&*found.phrase, &*found.value)).collect();
    let fixed = abacist_sql::fix(&program.source, &schema, &task.question.text, &named, trigger)?;
    Some((Program::new(Language::Sql, fixed.sql), fixed.changes))
}

/// Given several files, `wc` adds a line with their total, so a sum of its lines is twice too large.
fn count_each_file_once(program: &Program) -> Option<Fixed> {
    if program.language != Language::Bash {
        return None;
    }
    let summed = r"( *\| *awk '\{ *\w+ *\+= *\$1\b)";
    let by_find = pattern(&format!(r"(-exec wc -[clmw] \{{\}}) \+{summed}"));
    let by_xargs = pattern(&format!(r"(xargs(?: -[0r]+)*) (wc -[clmw]){summed}"));
    let source = by_find.replace_all(&program.source, r"$1 \;$2");
    let source = by_xargs.replace_all(&source, "$1 -n 1 $2$3");
    if source == program.source {
        return None;
    }
    let change = "wc gets one file at a time, so that its total is not added in";
    Some((Program::new(Language::Bash, source), vec![change.into()]))
}

/// The name on which a Python program has failed, since nothing defines it.
fn undefined_name(trial: &Trial) -> Option<&str> {
    let Trial::Rejected(Rejection { error: AttemptError::Failed(failure), .. }) = trial else {
        return None;
    };
    Some(pattern(r"^name '(\w+)' is not defined").captures(&failure.message)?.get(1)?.as_str())
}

/// If a program looks a figure up in a table that it has not defined, and there is just one table of
/// figures, defines it.
fn index_figures(task: &Task, (program, changes): &Fixed, trial: &Trial) -> Option<Fixed> {
    let name = undefined_name(trial)?;
    let [table] = task.attached.dataset.tables().collect::<Vec<_>>()[..] else { return None };
    if !task.has_figures() || !program.source.contains(&format!("{name}.loc[")) {
        return None;
    }
    let labels = &table.columns.first()?.name;
    let source =
        format!("{name} = {}.set_index({labels:?})\n{}", table.name, quote_years(&program.source));
    let change = format!("{name} is read as the table {}", table.name);
    Some((Program::new(program.language, source), [&changes[..], &[change]].concat()))
}

/// A column that is named after a year has a text for its name.
fn quote_years(source: &str) -> String {
    pattern(r#"(\.loc\["[^"]*", )(\d{4})\]"#).replace_all(source, r#"$1"$2"]"#).into()
}

/// If a program has failed on an undefined name that it uses as a table, and there is just one table,
/// gives it that table's name.
fn rename_table(task: &Task, (program, changes): &Fixed, trial: &Trial) -> Option<Fixed> {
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

/// Puts the data's spelling in place of each text that is a value or a column in another. This reads
/// only the quotes of a program, so it serves every language.
fn respell(task: &Task, program: &Program, trigger: Trigger) -> Option<Fixed> {
    let (mut program, mut changes) = (program.clone(), Vec::new());
    if trigger == Trigger::Failed && task.has_figures() {
        let quoted = quote_years(&program.source);
        if quoted != program.source {
            program.source = quoted;
            changes.push("a year is read as the name of a column".into());
        }
    }
    for literal in literals(&program.source.clone()) {
        let Some(stored) = stored_spelling(task, &program, &literal.text, literal.used, trigger)
        else {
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
    if changes.is_empty() { None } else { Some((program, changes)) }
}

fn stored_spelling(
    task: &Task,
    program: &Program,
    text: &str,
    used: LiteralUse,
    trigger: Trigger,
) -> Option<String> {
    let tables = task.attached.tables();
    let columns = || tables.iter().flat_map(|table| &table.columns);
    let values = || columns().flat_map(|column| &column.values);
    if columns().any(|column| column.name == text) || values().any(|value| value == text) {
        return None;
    }
    let key = folded_words(text);
    let mut spellings: Vec<&String> = Vec::new();
    if trigger == Trigger::Failed && used == LiteralUse::Other {
        spellings.extend(
            columns()
                .map(|column| &column.name)
                .filter(|name| folded_words(name).concat() == key.concat()),
        );
        // A row of figures is found by its label, which a model shortens.
        if task.has_figures() && spellings.is_empty() {
            let names = || values().chain(columns().map(|column| &column.name));
            spellings.extend(names().filter(|label| folded_words(label) == key));
            if spellings.is_empty() {
                spellings.extend(
                    names()
                        .filter(|label| key.iter().all(|word| folded_words(label).contains(word))),
                );
            }
        }
    } else if used == LiteralUse::Compared
        && !pattern(r"(?i)lower|upper|casefold|title\(").is_match(&program.source)
    {
        if misspelling(&task.attached, program).is_some_and(|found| found.is_certain) {
            spellings.extend(values().filter(|value| folded(value) == folded(text)));
        }
        let named = task.named_values.iter().filter(|found| folded_words(&found.phrase) == key);
        spellings.extend(named.map(|found| &found.value));
    }
    let first = spellings.first()?;
    if spellings.iter().all(|other| other == first) { Some(first.to_string()) } else { None }
}
