//! Sees when a model has guessed where it should have asked or declined. A small model seldom does
//! either by itself.

use crate::task::Task;
use abacist_checks::checks::{Code, has_quantities, is_constant, stray_number};
use abacist_data::{LiteralUse, folded, folded_words, has_word, literals, quoted, stems};
use abacist_program::{comments::without_comments, parameters::months_in};
use abacist_types::{Abstention, AttemptError, Program, Value, ValueType, pattern};

/// The reason not to run `program`, if it picks one reading of the question, or makes up its facts.
pub(crate) fn before_running(task: &Task, program: &Program) -> Option<Abstention> {
    if task.is_reply || task.attached.has_earlier_state() {
        return None;
    }
    picked_value(task, program).or_else(|| invented_figure(task, program))
}

/// The question's words fit several stored values, and the program has chosen one of them.
fn picked_value(task: &Task, program: &Program) -> Option<Abstention> {
    let compared: Vec<_> = literals(&without_comments(program))
        .into_iter()
        .filter(|literal| literal.used == LiteralUse::Compared)
        .collect();
    let is_compared = |value: &str| compared.iter().any(|literal| literal.text == value);
    // A part of a date, as in "after August", names a period and not one of its days.
    let is_a_date =
        |value: &str| value.contains(char::is_numeric) && months_in(value).next().is_some();
    let picked = task
        .named_values
        .iter()
        .find(|found| found.is_partial && is_compared(&found.value) && !is_a_date(&found.value))?;
    let rivals: Vec<_> = (task.named_values.iter())
        .filter(|found| {
            (&found.table, &found.column, &found.phrase)
                == (&picked.table, &picked.column, &picked.phrase)
        })
        .collect();
    // "Mia Holm" has a word that only `Holm, Mia` has.
    let told = task.users_words();
    let (told_words, own_words) = (folded_words(&told), folded_words(&picked.value));
    let holders_of = |word: &String| {
        rivals.iter().filter(|found| folded_words(&found.value).contains(word)).count()
    };
    let is_settled = has_word(&told, &picked.value)
        || own_words.iter().any(|word| told_words.contains(word) && holders_of(word) == 1);
    if rivals.len() < 2
        || is_settled
        || rivals.iter().filter(|found| is_compared(&found.value)).count() > 1
    {
        return None;
    }
    let values: Vec<_> = rivals.iter().map(|found| quoted(&found.value, 60)).collect();
    Some(Abstention::Ambiguous(format!(
        "Which {:?} do you mean: {}?",
        picked.phrase,
        values.join(" or ")
    )))
}

/// The question is about the user's own affairs and has no figure, and the program has some.
fn invented_figure(task: &Task, program: &Program) -> Option<Abstention> {
    if !task.attached.is_empty()
        || !task.attached.granted.is_empty()
        || program.source.contains("date")
    {
        return None;
    }
    let (told, code) = (task.users_words(), Code::of(program));
    // "How many ways can I arrange these letters?" and "my odds of a flush" are about anybody.
    let asks_for_own_amount = pattern(
        r"(?i)\b(?:do|did|will|should|can|must|have) (?:I|we) (?:owe|earn|pay|paid|spend|spent|save|afford|sell|sold)",
    );
    let is_personal =
        asks_for_own_amount.is_match(&task.question.text) || sets_own_figure(task, &code);
    if !is_personal || has_quantities(&told) {
        return None;
    }
    let figure = stray_number(&code, &told)?;
    Some(Abstention::MissingFacts(format!(
        "it gives no figures, and the model made some up, such as {figure}"
    )))
}

/// Whether the question speaks of something such as "my rent", and `code` sets that to a number.
fn sets_own_figure(task: &Task, code: &Code) -> bool {
    let owned = pattern(r"(?i)\b(?:my|our) (\w+(?: \w+)?)");
    let words: Vec<_> =
        owned.captures_iter(&task.question.text).flat_map(|found| stems(&found[1])).collect();
    code.names_of_numbers().flat_map(stems).any(|word| word.len() > 2 && words.contains(&word))
}

/// Whether `program` only states a value that the model knows or has made up. One that is copied
/// from the context, or worked out from the question's numbers, is doubted and not declined.
pub(crate) fn needs_no_computing(task: &Task, program: &Program, value: &Value) -> bool {
    let (question, told) = (&task.question, task.users_words());
    let is_built_to_order =
        question.wanted.schema.is_some() || question.wanted.document().is_some();
    if is_built_to_order
        || task.attached.has_earlier_state()
        || !task.attached.granted.is_empty()
        || !is_constant(&Code::of(program))
    {
        return false;
    }
    // `word[::-1]` and `$(date)` have no operator, and yet give what is not written in them.
    let written = folded_words(&program.source);
    if !folded_words(value.text()).iter().all(|word| written.contains(word)) {
        return false;
    }
    let is_stored = || {
        task.attached
            .tables()
            .iter()
            .flat_map(|table| &table.columns)
            .any(|column| column.values.iter().any(|own| own == value.text()))
    };
    let asks_for_a_fact = pattern(
        r"(?i)^(?:(?:in |on )?(?:what|which) (?:year|date|day|century)|when|who|where|how (?:tall|high|old|long|far|deep))\b",
    )
    .is_match(question.text.trim());
    match value.value_type() {
        // "Is 97 prime?" needs computing, even if the model has only said yes.
        ValueType::Text => {
            (asks_for_a_fact || !has_quantities(&question.text))
                && !folded(&told).contains(&folded(value.text()))
                && !is_stored()
        }
        ValueType::Integer | ValueType::Number => {
            asks_for_a_fact && !has_quantities(&told) && task.attached.is_empty()
        }
        _ => false,
    }
}

/// What to ask, if the last attempt failed on a column that the question names and the data lacks.
pub(crate) fn missing_column(task: &Task, error: &AttemptError) -> Option<Abstention> {
    let AttemptError::Failed(failure) = error else { return None };
    let unknown = pattern(
        r#"(?i)(?:no such column: |unknown column ')(?:\w+\.)?(\w+)|column "?(?:\w+\.)?(\w+)"? (?:does not exist|not found)|^'(?:Column not found: )?([\w ]+)'$"#,
    );
    let found = unknown.captures(&failure.message)?;
    let name = found.iter().skip(1).flatten().next()?.as_str();
    let (words, asked) = (stems(name), stems(&task.question.text));
    let tables = task.attached.tables();
    let columns = tables.iter().flat_map(|table| &table.columns);
    let is_known = columns.into_iter().any(|column| {
        words.iter().any(|word| stems(&column.name).contains(word))
            || column.values.iter().any(|value| folded(value) == folded(name))
    });
    if task.is_reply
        || !task.attached.has_own_data()
        || is_known
        || !words.iter().all(|word| asked.contains(word))
    {
        return None;
    }
    Some(Abstention::MissingFacts(format!(
        "the data has no column for {:?}. Which columns give it, and how",
        words.join(" ")
    )))
}
