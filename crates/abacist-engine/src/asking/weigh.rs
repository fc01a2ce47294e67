//! Has the checks look at a sample's value, and the scorer weigh what they find.

use super::Asking;
use crate::{
    approach::Approach,
    checks::{self, Code, Consult, Exhibit},
    examples::is_shipped,
    scorer::Signs,
    template::Variables,
    vote::Ballot,
};
use abacist_types::{Doubt, ErrorKind, Program, Result, Step, Value, shorten};
use async_trait::async_trait;

const KNOWN_SOLUTIONS: usize = 3;

impl Asking<'_> {
    /// The warning for a program that names none of the data, and may hold a value from its profile.
    pub(super) fn unread_data(&self, program: &Program) -> Option<String> {
        let is_unread = !self.attached.is_empty()
            && !self.attached.has_a_past()
            && !self.attached.is_named_in(&program.source, program.language);
        is_unread.then(|| "the program reads none of the data".into())
    }

    pub(super) fn exhibit(&self, program: Program, value: Value) -> Exhibit {
        let Variables { question, context, instructions, today, .. } =
            self.engine.variables(self.method, self.question);
        // To be far from the shipped ones says nothing: 48% of such programs were right, against 42%.
        let known = self
            .notes
            .examples
            .iter()
            .filter(|example| !is_shipped(example))
            .map(|example| &example.program)
            .filter(|known| known.language == program.language);
        Exhibit {
            question: question.into(),
            // The month and the day of any date are small numbers, which would excuse too much.
            background: [
                context,
                instructions,
                self.notes.profile.as_deref(),
                program.source.contains("date").then_some(today),
            ]
            .map(Option::unwrap_or_default)
            .join("\n"),
            code: Code::of(&program),
            ignores_data: self.unread_data(&program).is_some(),
            known_solutions: known.take(KNOWN_SOLUTIONS).cloned().collect(),
            program,
            value,
            stderr: String::new(),
            was_repaired: false,
        }
    }

    pub(super) async fn weigh(
        &mut self,
        approach: &Approach,
        exhibit: Exhibit,
        warning: Option<String>,
    ) -> Result<Ballot> {
        let doubts = checks::doubts(&exhibit, self).await?;
        let warnings = warning.into_iter().chain(self.unread_data(&exhibit.program)).collect();
        Ok(Ballot {
            program: Some(exhibit.program),
            warnings,
            ..self.ballot(approach, exhibit.value, doubts)
        })
    }

    pub(super) fn weigh_stated(&mut self, approach: &Approach, value: Value) -> Ballot {
        let detail = format!("the model states {value}, and no equation leads to it");
        self.ballot(approach, value, vec![Doubt::new(checks::NO_PROGRAM, detail)])
    }

    fn ballot(&mut self, approach: &Approach, value: Value, doubts: Vec<Doubt>) -> Ballot {
        let names: Vec<_> = doubts.iter().map(|doubt| doubt.check.clone()).collect();
        let chance = self.method.scorer.chance(Signs { approach: &approach.name, doubts: &names });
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
impl Consult for Asking<'_> {
    async fn review(&mut self, program: &Program, value: &Value) -> Result<Option<String>> {
        let Some(name) = &self.method.selection.reviewer else { return Ok(None) };
        let mut value = value.clone();
        self.engine.redactor.mask(&mut value);
        let (program, value) =
            (self.engine.redactor.text(&program.source), shorten(value.text(), 1000));
        let shown = Variables {
            program: Some(&program),
            value: Some(&*value).filter(|_| !self.is_private),
            ..Variables::default()
        };
        match self.consult(&self.caller.to(name)?, "reviewer", shown).await {
            Err(error) if error.kind != ErrorKind::Storage && !self.method.is_eval => {
                self.recorder.note(Step::Warned {
                    warning: format!("the reviewer could not be used: {error}"),
                });
                Ok(None)
            }
            said => said,
        }
    }
}
