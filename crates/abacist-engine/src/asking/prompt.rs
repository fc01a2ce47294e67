//! What the model is shown at each attempt.

use super::{Asking, Failed};
use crate::{caller::Sampling, choose::Basis, template::Variables};
use abacist_types::{Message, Prompt, Result, Role, Setback};

/// Enough for a model that has got stuck to take another way.
const FRESH_TEMPERATURE: f64 = 0.6;
/// The data's profile, and a schema, can each take this many bytes for each token of the window.
const BYTES_FOR_EACH_TOKEN: f64 = 0.6;
const LONGEST_PROFILE: usize = 16 << 10;
const MOST_TABLES_SAMPLED: usize = 16;

impl Asking<'_, '_> {
    async fn room(&self) -> Result<usize> {
        Ok(LONGEST_PROFILE
            .min((self.caller.profile().await?.window as f64 * BYTES_FOR_EACH_TOKEN) as usize))
    }

    pub(super) async fn describe_data(&mut self) -> Result<()> {
        if self.attached.is_empty() {
            return Ok(());
        }
        if let Some(database) = self.attached.database.as_mut().filter(|_| !self.is_private) {
            database.sample(&self.question.text, MOST_TABLES_SAMPLED).await?;
        }
        let profile =
            self.attached.profile(&self.question.text, self.is_private, self.room().await?);
        self.profile = Some(self.engine.redactor.text(&profile));
        Ok(())
    }

    /// The first that can help and fits: a repair of the last attempt, a fresh start that names
    /// its fault, or the question alone.
    pub(super) async fn prompt(&self, attempt: u32) -> Result<Prompt> {
        let template = &self.template;
        // Such a model writes only what its examples show.
        let copies = self.caller.profile().await?.copies_its_mistakes;
        let (asked, room) = (self.engine.variables(self.method, self.question), self.room().await?);
        let (directions, document) =
            (self.attached.directions(self.choice.language), self.question.wanted.document());
        let schema = self.question.wanted.schema.as_ref().map(|schema| schema.outline(room));
        let with_the_data =
            self.profile.as_ref().filter(|_| !template.shows_data()).map(|data| {
                format!("{}\n\n{directions}\n{data}", asked.context.unwrap_or_default())
            });
        let variables = Variables {
            context: with_the_data.as_deref().map(str::trim).or(asked.context),
            data: self.profile.as_deref(),
            directions: &directions,
            engine: self.attached.database.as_ref().map(|database| &*database.shape.engine),
            schema: schema.as_deref(),
            document: document.as_deref(),
            language: Some(self.choice.language),
            other_languages: if self.choice.basis == Basis::Default && !copies {
                &self.others
            } else {
                &[]
            },
            ..asked
        };
        let (system, question) = (template.system(variables)?, template.question(variables)?);
        let cuts = self.failed.iter().filter(|failed| failed.setback == Setback::Truncated);
        let mut sampling =
            Sampling { temperature: 0.0, seed: self.method.seed, doublings: cuts.count() as u32 };
        let mut informed = Vec::new();
        if let Some(last) = self.failed.last() {
            if !last.is_stuck && !copies {
                let request = self.repair_request(last, variables)?;
                informed.push((
                    vec![
                        question.clone(),
                        Role::Assistant.says(self.engine.redactor.text(&last.said)),
                        request,
                    ],
                    sampling,
                ));
            }
            sampling.temperature = FRESH_TEMPERATURE;
            sampling.seed = Some(self.recorder.seed.wrapping_add(attempt.into()));
            // Such a model also picks a bad name up from the error, so every other try has none.
            if !copies || attempt.is_multiple_of(2) {
                let problem = last.told.to_string();
                informed.push((
                    vec![template.question(Variables { problem: Some(&problem), ..variables })?],
                    sampling,
                ));
            }
        }
        for (turns, sampling) in informed {
            if let Ok(prompt) = self.caller.prompt(template, system.clone(), turns, sampling).await
            {
                return Ok(prompt);
            }
        }
        self.caller.prompt(template, system, vec![question], sampling).await
    }

    fn repair_request(&self, last: &Failed, variables: Variables) -> Result<Message> {
        let trace = match &last.told {
            Setback::Failed(failure) => Some(failure.trace.as_str()),
            _ => None,
        };
        self.template.repair(Variables {
            language: self.recorder.language(),
            problem: Some(&last.told.to_string()),
            trace,
            ..variables
        })
    }
}
