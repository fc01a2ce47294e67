//! The `unasked_filter`, `empty_filter` and `unused_value` checks, which compare the texts that a
//! program filters by with those of the question and the data.

use super::CheckInput;
use abacist_data::{LiteralUse, ValueMatch, folded, folded_words, literals};
use abacist_program::comments::without_comments;
use abacist_types::Program;

/// Words that start with this many of the same letters count as one, as `shipped` and `shipping` do.
const STEM_LENGTH: usize = 4;

/// The texts that `program` filters by, and that nothing in what the model was `told` stands for.
pub fn unasked_filters(program: &Program, told: &str, named_values: &[ValueMatch]) -> Vec<String> {
    let stem = |word: &String| word.chars().take(STEM_LENGTH).collect::<String>();
    let stems: Vec<_> = folded_words(told).iter().map(stem).collect();
    let is_asked = |text: &String| {
        let words = folded_words(text);
        // A code such as `F` stands for a word that starts with it.
        let is_an_initial = text.len() == 1
            && stems
                .iter()
                .any(|own| own.len() == STEM_LENGTH && own.starts_with(&text.to_lowercase()));
        is_an_initial
            || words
                .iter()
                .any(|word| (word.len() > 2 || words.len() == 1) && stems.contains(&stem(word)))
            || named_values.iter().any(|found| folded(&found.value) == folded(text))
    };
    let filters = literals(&without_comments(program))
        .into_iter()
        .filter(|literal| literal.used != LiteralUse::Other);
    filters
        .map(|literal| literal.text)
        .filter(|text| text != "__main__" && !is_asked(text))
        .collect()
}

pub(super) fn unasked(input: &CheckInput) -> Option<String> {
    if !input.has_tables {
        return None;
    }
    let told = format!("{}\n{}", input.question, input.background);
    let text = unasked_filters(&input.program, &told, &input.named_values).into_iter().next()?;
    Some(format!("it filters by {text:?}, which the question does not mention"))
}

pub(super) fn empty(input: &CheckInput) -> Option<String> {
    Some(format!("it filters by {:?}, which no row has", input.absent_terms.first()?))
}

pub(super) fn unused_value(input: &CheckInput) -> Option<String> {
    let code = folded_words(&without_comments(&input.program)).concat();
    let is_used = |phrase: &str| {
        let mut forms = input
            .named_values
            .iter()
            .filter(|found| found.phrase == phrase)
            .map(|found| &*found.value)
            .chain([phrase]);
        forms.any(|form| code.contains(&folded_words(form).concat()))
    };
    let unused =
        input.named_values.iter().find(|found| !found.is_partial && !is_used(&found.phrase))?;
    Some(format!(
        "the question names {:?}, a value of {}, and the program does not use it",
        unused.value, unused.column
    ))
}
