//! Has the checks look at a sample's value, and the scorer weigh what they find.

use super::Solver;
use crate::{
    approach::Approach, calls::consult, examples::is_shipped, sample::Computed, template::Variables,
};
use abacist_checks::{
    checks::{self, CheckInput, Code, Review, ReviewerModel},
    scorer::SampleFeatures,
    vote::Ballot,
};
use abacist_execution::diagnose::absent_terms;
use abacist_program::comments::without_comments;
use abacist_types::{Doubt, ErrorKind, Language, Program, Result, Step, Value, shorten};
use async_trait::async_trait;

/// The most worked examples with which a program is compared.
const KNOWN_SOLUTIONS: usize = 3;
const LONGEST_REVIEWED_VALUE: usize = 1000;

impl Solver<'_> {
    pub(super) fn ignored_data_warning(&self, program: &Program) -> Option<String> {
        if !self.task.is_data_ignored_by(program) {
            return None;
        }
        Some("the program reads none of the data".into())
    }

    pub(super) async fn weigh_computed(
        &mut self,
        approach: &Approach,
        computed: Computed,
    ) -> Result<Ballot> {
        let input = self.check_input(&computed);
        let doubts = checks::doubts(&input, self).await?;
        let warnings =
            computed.warning.into_iter().chain(self.ignored_data_warning(&input.program)).collect();
        Ok(Ballot {
            program: Some(computed.program),
            warnings,
            ..self.ballot(approach, computed.value, doubts)
        })
    }

    pub(super) fn weigh_stated(&mut self, approach: &Approach, value: Value) -> Ballot {
        let detail = format!("the model states {value}, and no equation leads to it");
        self.ballot(approach, value, vec![Doubt::new(checks::NO_PROGRAM, detail)])
    }

    fn check_input(&self, computed: &Computed) -> CheckInput {
        let program = &computed.whole_program;
        let (task, tables) = (&self.task, self.task.attached.tables());
        let Variables { question, today, .. } = task.variables();
        let users_words = task.users_words();
        let mut background = vec![&*users_words, &self.briefing.particulars, &computed.observed];
        // The month and the day of any date are small numbers, which would excuse too much.
        if program.source.contains("date") {
            background.push(today);
        }
        // To be far from the shipped examples says nothing: with SmolLM2, 48% of such programs were
        // right, against 42% of the others.
        let own_examples = self.briefing.examples.iter().filter(|example| !is_shipped(example));
        let known = own_examples
            .map(|example| &example.program)
            .filter(|known| known.language == program.language);
        let mut query = Default::default();
        if program.language == Language::Sql {
            query = abacist_sql::inspect(&program.source, &task.schema(), question);
        }
        // Only of columns that are known whole can it be said that no row has a text.
        let is_known = |column: &abacist_data::Column| {
            !column.is_text() || !column.has_more_values && !column.values.is_empty()
        };
        let is_all_known =
            !tables.is_empty() && tables.iter().flat_map(|table| &table.columns).all(is_known);
        let may_judge = is_all_known && !task.attached.has_earlier_state();
        // A report's years head its columns, and its figures are no years.
        let columns = tables.iter().filter(|_| !task.has_figures()).flat_map(|own| &own.columns);
        CheckInput {
            year_spans: columns.filter_map(checks::year_span).collect(),
            warnings: computed.run_warnings.clone(),
            query,
            named_values: if task.has_figures() { Vec::new() } else { task.named_values.clone() },
            absent_terms: if may_judge {
                absent_terms(&task.attached, &without_comments(program))
            } else {
                Vec::new()
            },
            has_tables: !tables.is_empty(),
            question: question.into(),
            background: background.join("\n"),
            code: Code::of(program),
            program: program.clone(),
            value: computed.value.clone(),
            stderr: computed.stderr.clone(),
            ignores_data: self.task.is_data_ignored_by(program),
            was_repaired: computed.was_repaired,
            known_solutions: known.take(KNOWN_SOLUTIONS).cloned().collect(),
        }
    }

    fn ballot(&mut self, approach: &Approach, value: Value, doubts: Vec<Doubt>) -> Ballot {
        let names: Vec<_> = doubts.iter().map(|doubt| doubt.check.clone()).collect();
        let chance = self
            .task
            .setup
            .scorer
            .chance(SampleFeatures { approach: &approach.name, doubts: &names });
        let sample = self.poll.samples;
        self.recorder.note(Step::Weighed { sample, doubts: doubts.clone(), chance });
        Ballot {
            sample,
            approach: approach.name.clone(),
            value,
            program: None,
            doubts,
            chance,
            warnings: Vec::new(),
        }
    }
}

#[async_trait]
impl ReviewerModel for Solver<'_> {
    async fn review(&mut self, program: &Program, value: &Value) -> Result<Review> {
        let Self { task, briefing, client, recorder, .. } = self;
        let Some(name) = &task.config.reviewer else { return Ok(Review::Skipped) };
        let mut value = value.clone();
        task.cx.redactor.mask(&mut value);
        let value = shorten(value.text(), LONGEST_REVIEWED_VALUE);
        let source = task.cx.redactor.text(&program.source);
        let data = briefing.data();
        let variables = Variables {
            data: data.as_deref(),
            program: Some(&source),
            value: if task.config.private { None } else { Some(&value) },
            ..task.variables()
        };
        let is_fatal = |kind| matches!(kind, ErrorKind::Storage | ErrorKind::Interrupted);
        match consult(recorder, &client.for_model(name)?, task, "reviewer", variables).await {
            Err(error) if !is_fatal(error.kind) && !task.setup.requires_every_model => {
                recorder.note(Step::Warned {
                    warning: format!("the reviewer could not be used: {error}"),
                });
                Ok(Review::Skipped)
            }
            said => Ok(said?.map_or(Review::Unfinished, Review::Said)),
        }
    }
}
