//! The library of worked examples: those that ship, those that users add, and runs rated right.

mod likeness;

use crate::question::Question;
use abacist_config::parse_toml;
use abacist_execution::{
    context::RunContext,
    exec::{Script, exec_script},
};
use abacist_store::Example;
use abacist_types::{
    DataShape, ErrorKind::Usage, Job, Language, Outcome, Program, REDACTED, Result, Run,
};
use jiff::{
    civil::{Date, date},
    tz::TimeZone,
};
use serde::Deserialize;
use std::sync::LazyLock;

/// Only this many of the newest examples are searched, since each question reads them all.
const MAX_SEARCHED: u32 = 2000;
/// The date that the built-in examples treat as today.
const SHIPPED_DAY: Date = date(2024, 3, 8);
const SHIPPED: &str = "built-in-";

/// The contents of `examples.toml`.
#[derive(Deserialize)]
struct ExamplesFile {
    example: Vec<ExampleTable>,
    decline: Vec<Decline>,
}

#[derive(Deserialize)]
struct ExampleTable {
    question: String,
    program: String,
}

/// A question that gets no program, for a model that learns only from examples.
#[derive(Deserialize)]
pub(crate) struct Decline {
    pub question: String,
    pub reply: String,
}

static FILE: LazyLock<ExamplesFile> =
    LazyLock::new(|| parse_toml(include_str!("../examples.toml"), "").expect("a test reads it"));

fn shipped() -> impl Iterator<Item = Example> {
    FILE.example.iter().zip(1..).map(|(ExampleTable { question, program }, number)| Example {
        id: format!("{SHIPPED}{number}"),
        question: question.clone(),
        program: Program::new(Language::Python, program.trim()),
        day: SHIPPED_DAY,
        data: Vec::new(),
    })
}

/// The built-in examples of questions that get no program.
pub(crate) fn declines() -> &'static [Decline] {
    &FILE.decline
}

/// The sorted names of the tables and files. An example is shown only with data of the same names,
/// since its program uses them.
pub(crate) fn names_in(data: &DataShape) -> Vec<String> {
    let tables = data
        .files
        .iter()
        .flat_map(|file| &file.tables)
        .chain(data.database.iter().flat_map(|database| &database.tables));
    let mut names: Vec<_> = tables
        .map(|table| table.name.clone())
        .chain(data.files.iter().filter_map(|file| file.file.clone()))
        .collect();
    names.sort();
    names
}

pub(crate) fn is_shipped(example: &Example) -> bool {
    example.id.starts_with(SHIPPED)
}

/// The examples that are similar to `question`, most similar first, and one for each distinct
/// question.
pub fn similar_examples(question: &str, mut examples: Vec<Example>) -> Vec<Example> {
    let mut seen = std::collections::HashSet::new();
    examples.retain(|example| seen.insert(example.question.clone()));
    let order = likeness::ranked(question, examples.iter().map(|example| &*example.question));
    order.into_iter().map(|index| examples[index].clone()).collect()
}

/// Makes an example from `run`. The error says why it would teach a model nothing, or something
/// wrong.
fn example_of(run: &Run, question: &str) -> Result<Example, &'static str> {
    let (Some((Outcome::Answered(_) | Outcome::Ran(Some(_)), _)), Some((request, _))) =
        (run.outcome(), run.last_execution())
    else {
        return Err("it has no value");
    };
    if run.input("context").or(run.input("stdin")).is_some() {
        return Err("it had a context or an input, which an example would lack");
    } else if request.program.source.contains(REDACTED) || question.contains(REDACTED) {
        return Err("a secret was masked in it");
    } else if run.write_state().is_some() {
        return Err("it writes to the outside");
    } else if run.depends_on_other_runs() || request.grants.needs_own_sandbox() {
        return Err("it leans on earlier programs or on grants, which an example would lack");
    }
    Ok(Example {
        id: run.id.clone(),
        question: question.trim().into(),
        program: request.program.clone(),
        day: run.started_at.to_zoned(TimeZone::system()).date(),
        data: run.data().map(names_in).unwrap_or_default(),
    })
}

/// The user's examples, newest first, and then the built-in ones.
pub async fn list_examples(cx: &RunContext) -> Result<Vec<Example>> {
    Ok(cx.store.examples(MAX_SEARCHED).await?.into_iter().chain(shipped()).collect())
}

/// The example whose id is `name`, or the only one of the user's whose id starts with it.
pub async fn load_example(cx: &RunContext, name: &str) -> Result<Example> {
    let all = cx.store.examples(u32::MAX).await?.into_iter().chain(shipped());
    let mut found: Vec<_> = all
        .filter(|example| {
            example.id == name || !is_shipped(example) && example.id.starts_with(name)
        })
        .collect();
    if found.len() == 1 {
        return Ok(found.remove(0));
    }
    let problem =
        if found.len() > 1 { "more than one example starts with" } else { "there is no example" };
    Err(Usage.error(format!("{problem} {name:?}")).or_hint("`abacist example list` shows the ids"))
}

/// Runs the program, and saves it as an example if it gives a value. Returns the run either way.
pub async fn add_example(cx: &RunContext, question: &str, script: Script) -> Result<Run> {
    Question { text: question.into(), ..Default::default() }.validate()?;
    let policy = Some(abacist_types::Policy::Strict);
    let run = exec_script(cx, Script { answering: true, policy, ..script }).await?;
    if matches!(run.outcome(), Some((Outcome::Ran(_), _))) {
        let example = example_of(&run, &cx.redactor.text(question))
            .map_err(|why| Usage.error(format!("it cannot be an example: {why}")))?;
        cx.store.add_example(&example).await?;
    }
    Ok(run)
}

/// Removes one of the user's examples, and returns it.
pub async fn remove_example(cx: &RunContext, name: &str) -> Result<Example> {
    let example = load_example(cx, name).await?;
    if is_shipped(&example) {
        return Err(Usage
            .error(format!("{name} is built in"))
            .or_hint("the setting `examples = 0` turns the library off"));
    }
    cx.store.remove_example(&example.id).await.map(|()| example)
}

/// Rates a run, and returns whether it is now an example. A wrong run's program is removed from the
/// library.
pub async fn rate_run(cx: &RunContext, run: &Run, is_right: bool) -> Result<bool> {
    cx.store.rate(&run.id, is_right).await?;
    let example = match run.job() {
        Some(Job::Ask { question, is_eval: false, .. }) => example_of(run, question).ok(),
        _ => None,
    };
    if is_right {
        let Some(example) = example else { return Ok(false) };
        return cx.store.add_example(&example).await.map(|()| true);
    }
    for kept in cx.store.examples(u32::MAX).await? {
        if kept.id == run.id
            || example.as_ref().is_some_and(|wrong| {
                (&wrong.question, &wrong.program) == (&kept.question, &kept.program)
            })
        {
            cx.store.remove_example(&kept.id).await?;
        }
    }
    Ok(false)
}

/// Takes back the rating of the run with this id, and the example that came of it.
pub async fn clear_rating(cx: &RunContext, id: &str) -> Result<()> {
    cx.store.remove_example(id).await?;
    cx.store.clear_rating(id).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_finds_the_examples_of_its_kind_or_none() {
        for (question, word) in [
            (
                "A coat is 30% off in a sale, and the discounted price is $56. What was the original price?",
                Some("original price"),
            ),
            ("How many buses are needed for 130 pupils, if each seats 48?", Some("needed")),
            ("Who painted the ceiling?", None),
        ] {
            let first = similar_examples(question, shipped().collect())
                .into_iter()
                .next()
                .map(|example| example.question);
            assert_eq!(
                first.as_ref().map(|found| found.contains(word.unwrap_or("?!"))),
                word.map(|_| true),
                "{first:?}"
            );
        }
    }
}
