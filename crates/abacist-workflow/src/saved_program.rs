//! What a user is told when a saved program may not suit new data or a new day.

use abacist_data::has_word;
use abacist_execution::{
    attached::Attached,
    context::RunContext,
    diagnose::{absent_terms, is_empty_result, misspelling, short_range},
    exec::{Script, exec_with_warnings},
};
use abacist_program::{
    comments::without_comments,
    literals::{filter_written_in, period_written_in},
    parameters,
    parameters::Parameterised,
};
use abacist_types::{
    ErrorKind::Usage, Execution, Program, Result, Run, ValueType, pattern, shorten,
};
use jiff::civil::Date;
use std::collections::BTreeMap;

const LATEST: &str = r"(?i)\b(?:latest|newest|last|first|earliest|oldest|current)\b";
const SUPERLATIVE: &str =
    r"(?i)\b(?:latest|newest|most|least|best|worst|top|(?:larg|bigg|small|high|low)est)\b";

/// Turns the dates and numbers in `program`, which ran on `day`, into parameters. Also returns
/// warnings about what stays hard-coded.
pub(crate) fn parameterise(
    program: &Program,
    question: &str,
    day: Date,
) -> (Parameterised, Vec<String>) {
    let moving =
        Program::new(program.language, parameters::parameterise_today(program, question, day));
    let found = parameters::parameterise_numbers(&moving, question);
    let mut notes = Vec::new();
    if !found.left.is_empty() {
        notes.push(format!(
            "these parts of the question are no parameters, since it is not plain where the program has them: {}",
            found.left.join(", ")
        ));
    }
    if let Some(note) = hard_coded_warning(&Program::new(program.language, &found.source), question)
    {
        notes.push(note);
    } else if parameters::has_hard_coded_date(&found.source, question, day) {
        notes.push(format!(
            "the program has a date or a period written in, which will not move on from {day}: if it should, work it out from {{{{today}}}}"
        ));
    }
    (found, notes)
}

/// The warning for a program that hard-codes what the question asks it to find, such as the latest
/// month.
fn hard_coded_warning(saved: &Program, question: &str) -> Option<String> {
    let code = without_comments(saved);
    let mut found = None;
    if parameters::is_relative(question) || pattern(LATEST).is_match(question) {
        found = period_written_in(&code, question);
    }
    if found.is_none() && pattern(SUPERLATIVE).is_match(question) {
        found = filter_written_in(&code, question);
    }
    Some(format!(
        "the program has `{}` written in, which the question does not give, and which will not move with the data or the date",
        found?
    ))
}

/// What is needed to warn about one run of a recipe's program.
#[derive(Clone, Debug)]
pub(crate) struct RecipeChecks {
    /// The parameters that the program uses, each as `NAME=VALUE`.
    parameters: Vec<String>,
    /// Those of them that differ from the question's.
    changed_parameters: Vec<String>,
    hard_coded_warning: Option<String>,
}

impl RecipeChecks {
    /// `saved` still has its `{{parameters}}`. `settings` override their `defaults`.
    pub(crate) fn new(
        saved: &Program,
        question: &str,
        defaults: &BTreeMap<String, String>,
        settings: &[(String, String)],
    ) -> Self {
        let mut values = defaults.clone();
        values.extend(settings.iter().cloned());
        values.retain(|name, _| saved.source.contains(&format!("{{{{{name}")));
        let as_setting = |(name, value): (&String, &String)| format!("{name}={value}");
        let changed = values.iter().filter(|&(name, value)| defaults.get(name) != Some(value));
        Self {
            parameters: values.iter().map(as_setting).collect(),
            changed_parameters: changed.map(as_setting).collect(),
            hard_coded_warning: hard_coded_warning(saved, question),
        }
    }

    /// Runs the recipe's program, and records any warnings with the run.
    pub(crate) async fn run(
        &self,
        cx: &RunContext,
        mut script: Script,
        attached: &Attached,
    ) -> Result<Run> {
        // The saved question has the old numbers, and must not stand alone over the new value.
        if !script.question.is_empty() && !self.changed_parameters.is_empty() {
            script.question += &format!(" (Run with {}.)", self.changed_parameters.join(", "));
        }
        let program = script.program.clone();
        let is_answering = script.answering;
        let warnings = |execution: &Execution| {
            let mut warnings = Vec::new();
            // A program that answers a question is already checked for misspellings.
            if !is_answering {
                warnings.extend(misspelling(attached, &program).map(|found| found.hint));
            }
            warnings.extend(self.warnings(attached, &program, execution));
            warnings
        };
        exec_with_warnings(cx, script, attached, &warnings).await
    }

    /// Signs that the program does not suit this data, such as a filter that matches no row.
    fn warnings(
        &self,
        attached: &Attached,
        program: &Program,
        execution: &Execution,
    ) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.hard_coded_warning.clone());
        if attached.is_empty() && attached.granted.grants.mounts.is_empty() {
            return warnings;
        }
        let (code, tables) = (without_comments(program), attached.tables());
        let columns = || tables.iter().flat_map(|table| &table.columns);
        let knows_every_text = attached.database.is_none()
            && attached.granted.is_empty()
            && !columns().any(|column| column.has_more_values);
        if knows_every_text && !tables.is_empty() {
            let absent = absent_terms(attached, &code).into_iter();
            warnings.extend(absent.map(|term| format!("no row of the data has {term:?}")));
        }
        let is_for_its_effect = !execution.artifacts.is_empty()
            || attached.expects_writes()
            || attached.effects().is_held;
        let has_crashed = execution.error.as_ref().is_some_and(|own| own.name != "InvalidValue");
        let gave = match &execution.result {
            Some(value) if !is_empty_result(value) => return warnings,
            Some(value) if value.value_type() == ValueType::Table => "an empty table".into(),
            Some(value) => shorten(value.text(), 40),
            None if !is_for_its_effect && !has_crashed => "no value".into(),
            None => return warnings,
        };
        let mut facts = vec![format!("the recipe gave {gave}, as it would if no row matched")];
        if !self.parameters.is_empty() {
            facts.push(format!("it ran with {}, which --set changes", self.parameters.join(" ")));
        }
        for column in columns().filter(|column| column.kind.starts_with("date")) {
            if let Some([first, last]) = &column.range
                && has_word(&code, &column.name)
            {
                facts.push(format!("the column {:?} runs from {first} to {last}", column.name));
            }
        }
        warnings.push(facts.join("; "));
        warnings
    }
}

/// Fails if a saved formula would leave out the rows that its table has gained.
pub(crate) fn refuse_short_range(attached: &Attached, program: &Program) -> Result<()> {
    let hint = "make it a whole column in the recipe, as in C:C";
    short_range(attached, program).map_or(Ok(()), |problem| Err(Usage.error(problem).or_hint(hint)))
}
