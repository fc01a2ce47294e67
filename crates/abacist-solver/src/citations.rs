//! Says where in the attached documents an answer's tables and figures came from.

use crate::{
    documents::{copied_figures, file_name},
    task::Task,
};
use abacist_data::{DataCache, Passage, Table, has_word, literals};
use abacist_program::comments::without_comments;
use abacist_types::{Citation, Language, Program, pattern};

/// Where the documents have the tables that `program` reads, and the figures that it has copied.
pub(crate) fn citations(task: &Task, program: &Program) -> Vec<Citation> {
    let (code, cache) = (without_comments(program), DataCache::new(&task.cx.config.folders.cache));
    let dataset = &task.attached.dataset;
    let mut all = Vec::new();
    for source in dataset.sources.iter().filter(|source| source.members.is_empty()) {
        let passages = source.passages(&cache);
        for (index, table) in source.tables.iter().enumerate() {
            let is_first = dataset.tables().next().is_some_and(|first| first.name == table.name);
            let is_read = has_word(&code, &table.name)
                || is_first && (has_word(&code, "df") || program.language == Language::Formula);
            let own: Vec<_> =
                passages.iter().filter(|passage| passage.table == Some(index)).collect();
            if is_read && !own.is_empty() {
                let (what, pages) =
                    (format!("the table {}", table.name), pages_read(table, &own, &code));
                all.push(Citation::new(what, file_name(source), pages, table.title.clone()));
            }
        }
    }
    all.extend(copied_figures(&task.question.text, &task.passages, &code));
    all
}

/// The pages that have a cell which the program picks by its text, or else all the table's pages.
fn pages_read(table: &Table, by_page: &[&Passage], code: &str) -> Vec<u32> {
    let mut texts = literals(code);
    texts.retain(|literal| !literal.text.is_empty() && table.column(&literal.text).is_none());
    let has_a_picked_cell = |passage: &&&Passage| {
        passage
            .text
            .split(['\t', '\n'])
            .any(|cell| texts.iter().any(|literal| literal.text == cell))
    };
    let picked: Vec<_> =
        by_page.iter().filter(has_a_picked_cell).filter_map(|own| own.page).collect();
    // `!= "Lamp"` reads every row but that one.
    let is_an_exclusion = pattern(r"(?i)!=|<>|~|\bnot\b").is_match(code);
    if picked.is_empty() || is_an_exclusion {
        by_page.iter().filter_map(|own| own.page).collect()
    } else {
        picked
    }
}
