//! Lists what an answer takes for granted: what its model says that it assumed, and what its program
//! shows.

use crate::{citations::citations, task::Task};
use abacist_checks::checks::unasked_filters;
use abacist_data::{folded, literals, quoted};
use abacist_execution::recorder::Recorder;
use abacist_linking::text_tables::{FigureTable, find_tables};
use abacist_program::comments::without_comments;
use abacist_runtime::LanguageProfile;
use abacist_types::{Language, Program, Step, pattern, shorten};

const MOST_ASSUMPTIONS: usize = 10;

/// Puts on the record what `program`, which is the answer, assumes, and what it takes from
/// documents.
pub(crate) fn note_assumptions(task: &Task, recorder: &mut Recorder, program: &Program) {
    let assumptions = assumptions_of(task, program);
    if !assumptions.is_empty() {
        recorder.note(Step::Assumed { assumptions });
    }
    let citations = citations(task, program);
    if !citations.is_empty() {
        recorder.note(Step::Cited { citations });
    }
}

fn assumptions_of(task: &Task, program: &Program) -> Vec<String> {
    let (code, mut all) = (without_comments(program), stated(program));
    let texts = literals(&code);
    for found in &task.named_values {
        let is_used = texts.iter().any(|literal| literal.text == found.value);
        // A phrase lacks the punctuation at its ends, such as the bracket of `Lamp (large)`.
        let core = |text: &str| {
            let text = folded(text);
            text.trim_matches(|c: char| "()[].".contains(c)).trim_end_matches('s').to_owned()
        };
        if is_used && core(&found.phrase) != core(&found.value) {
            all.push(format!(
                "{:?} means {} in {}",
                found.phrase,
                quoted(&found.value, 60),
                found.column
            ));
        }
    }
    if !task.attached.tables().is_empty() {
        for text in unasked_filters(program, &task.users_words(), &task.named_values) {
            all.push(format!(
                "the rows are filtered by {}, which the question does not say",
                quoted(&text, 60)
            ));
        }
    }
    if program.language == Language::Sql {
        let keys =
            abacist_sql::inspect(&program.source, &task.schema(), &task.question.text).found_keys;
        all.extend(keys.iter().map(|key| format!("{key}, as their names and values suggest")));
    }
    let mut reads_today = LanguageProfile::of(program.language).today_patterns.iter();
    if reads_today.any(|(sign, _)| pattern(sign).is_match(&code)) {
        all.push(format!("today is {}", task.setup.date));
    }
    if task.has_figures() {
        let tables = find_tables(task.question.context.as_deref().unwrap_or_default());
        let figures: Vec<_> = tables.iter().filter_map(FigureTable::of).collect();
        if let [table] = &figures[..] {
            all.extend(
                table.unit().map(|unit| format!("amounts are as the table has them: {unit}")),
            );
        }
    }
    all.dedup();
    all.truncate(MOST_ASSUMPTIONS);
    all
}

/// The comments in which the model says what it assumes.
fn stated(program: &Program) -> Vec<String> {
    let marker = LanguageProfile::of(program.language).comment;
    let says =
        pattern(r"(?i)^\s*(?:we |I )?assum(?:e|ed|es|ing|ption)s?\b:? *(?:that )?(.+?)\.?\s*$");
    let comments = program.source.lines().filter_map(|line| Some(line.split_once(marker)?.1));
    comments.filter_map(|comment| Some(shorten(&says.captures(comment)?[1], 200))).collect()
}
