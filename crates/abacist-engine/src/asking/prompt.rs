//! What the model is shown at each attempt.

use super::{Asking, exchange::FRESH_TEMPERATURE, history, sample::Failed};
use crate::{
    approach::{Approach, Retrieval},
    ask::spelled,
    caller::{Sampling, Turns},
    checks::has_quantities,
    examples::{self, is_shipped},
    template::{Template, Variables},
};
use abacist_model::estimate_prompt;
use abacist_store::Example;
use abacist_types::{Message, Prompt, Result, Role, Setback};

/// The data's profile, and a schema, can each take this many bytes for each token of the window.
const BYTES_FOR_EACH_TOKEN: f64 = 0.6;
const LONGEST_PROFILE: usize = 16 << 10;
/// A session's earlier turns can take this share of the window.
const SHARE_FOR_HISTORY: u64 = 4;

impl Asking<'_> {
    async fn room(&self) -> Result<usize> {
        Ok(LONGEST_PROFILE
            .min((self.caller.profile().await?.window as f64 * BYTES_FOR_EACH_TOKEN) as usize))
    }

    pub(super) async fn gather_notes(&mut self) -> Result<()> {
        // A question that leans on earlier ones is like none that stands alone.
        if self.method.selection.examples > 0 && !self.attached.has_a_past() {
            let (question, data) =
                (self.question.text.trim(), examples::names_in(&self.attached.shape()));
            let mut all = self.engine.examples().await?;
            // A program can hold values of its data, and an eval must not be shown its own answers.
            all.retain(|example| {
                example.data == data
                    && (data.is_empty() || !self.is_private)
                    && !(self.method.is_eval && example.question == question)
            });
            self.notes.examples = examples::like(question, all);
        }
        if self.attached.is_empty() && self.attached.stands_alone() {
            return Ok(());
        }
        let (text, room) = (&self.question.text, self.room().await?);
        let mut parts = vec![self.attached.background(text, self.is_private, room)];
        if self.attached.granted.grants.browser {
            parts.extend(
                self.engine.outline_pages(&self.attached, text, self.is_private, room).await?,
            );
        }
        self.notes.profile = Some(self.engine.redactor.text(parts.join("\n").trim()))
            .filter(|text| !text.is_empty());
        Ok(())
    }

    /// The examples for this question that fit the `example_tokens` setting.
    fn like(
        &self,
        Approach { template, language, retrieves, .. }: &Approach,
        copies: bool,
    ) -> Result<Vec<[Message; 2]>> {
        let asked = self.engine.variables(self.method, self.question);
        let exchange = |question: &str, today: &str, reply: String| -> Result<_> {
            Ok([
                template.question(Variables { question, today, ..Variables::default() })?,
                Role::Assistant.says(reply),
            ])
        };
        // The shipped ones are in this template's manner, and would pull against another's.
        let is_general = template.id.name == "python";
        let may_lack_facts = asked.context.is_none()
            && self.notes.profile.is_none()
            && self.attached.granted.is_empty()
            && !has_quantities(asked.question);
        let suits = |example: &&Example| {
            example.program.language == *language
                && match retrieves {
                    Retrieval::None => false,
                    Retrieval::All if is_general => true,
                    Retrieval::Own | Retrieval::All => !is_shipped(example),
                }
        };
        let (mut like, mut room) = (Vec::new(), self.method.selection.example_tokens);
        for Example { question, program, day, .. } in self.notes.examples.iter().filter(suits) {
            let shown = exchange(
                question,
                &spelled(*day),
                format!("```{language}\n{}\n```", program.source.trim()),
            )?;
            if let Some(left) = room
                .checked_sub(estimate_prompt(&shown))
                .filter(|_| like.len() < self.method.selection.examples)
            {
                room = left;
                like.push(shown);
            }
        }
        if copies && is_general && may_lack_facts && self.method.selection.examples > 0 {
            for shown in examples::declines().iter().rev() {
                like.push(exchange(&shown.question, asked.today, shown.reply.trim().into())?);
            }
        }
        Ok(like)
    }

    /// The first that can help and fits: a repair of the last attempt, a fresh start that names
    /// its fault, or the question alone.
    pub(super) async fn prompt(&self, approach: &Approach, earlier: &[Failed]) -> Result<Prompt> {
        let (template, attempt) = (&approach.template, earlier.len() as u64 + 1);
        // Such a model writes only what its examples show.
        let copies = self.caller.profile().await?.copies_its_mistakes;
        let (asked, room) = (self.engine.variables(self.method, self.question), self.room().await?);
        let (directions, document) =
            (self.attached.directions(approach.language), self.question.wanted.document());
        let schema = self.question.wanted.schema.as_ref().map(|schema| schema.outline(room));
        let data = self
            .notes
            .profile
            .as_ref()
            .filter(|_| !template.shows_data())
            .map(|data| format!("{directions}\n{data}"));
        let past = self.attached.turn.as_ref().map_or(&[][..], |turn| &turn.history);
        let past = history::exchanges(
            past,
            template,
            asked,
            self.is_private,
            self.caller.profile().await?.window / SHARE_FOR_HISTORY,
        )?;
        let parts: Vec<_> = [
            asked.context.filter(|_| past.is_empty()),
            data.as_deref(),
            self.notes.restatement.as_deref(),
        ]
        .into_iter()
        .flatten()
        .collect();
        let context = parts.join("\n\n");
        let others: Vec<_> = self
            .others
            .iter()
            .copied()
            .filter(|&other| other != approach.language && self.offers_others && !copies)
            .collect();
        let variables = Variables {
            context: Some(context.trim()).filter(|_| !parts.is_empty()),
            data: self.notes.profile.as_deref(),
            directions: &directions,
            engine: self.attached.database.as_ref().map(|database| &*database.shape.engine),
            schema: schema.as_deref(),
            document: document.as_deref(),
            language: Some(approach.language),
            other_languages: &others,
            may_decline: !copies,
            ..asked
        };
        let (system, question, like) = (
            template.system(variables)?,
            template.question(variables)?,
            self.like(approach, copies)?,
        );
        let turns = |own: Vec<_>| Turns {
            system: system.clone(),
            like: like.clone(),
            own: [&past[..], &own].concat(),
        };
        let cuts = earlier.iter().filter(|failed| failed.setback == Setback::Truncated).count();
        let mut sampling =
            Sampling { temperature: 0.0, seed: self.method.seed, doublings: cuts as u32 };
        let mut informed = Vec::new();
        if let Some(last) = earlier.last() {
            if !last.is_stuck && !copies {
                let said = Role::Assistant.says(self.engine.redactor.text(&last.said));
                informed.push((
                    vec![question.clone(), said, self.repair_request(template, last, variables)?],
                    sampling,
                ));
            }
            sampling.temperature = FRESH_TEMPERATURE;
            sampling.seed = Some(self.recorder.seed.wrapping_add(attempt));
            // Such a model also picks a bad name up from the error, so every other try has none.
            if !copies || attempt.is_multiple_of(2) {
                let problem = last.told.to_string();
                informed.push((
                    vec![template.question(Variables { problem: Some(&problem), ..variables })?],
                    sampling,
                ));
            }
        }
        for (own, sampling) in informed {
            if let Ok(prompt) = self.caller.prompt(template, turns(own), sampling).await {
                return Ok(prompt);
            }
        }
        self.caller.prompt(template, turns(vec![question]), sampling).await
    }

    fn repair_request(
        &self,
        template: &Template,
        last: &Failed,
        variables: Variables,
    ) -> Result<Message> {
        let trace = match &last.told {
            Setback::Failed(failure) => Some(failure.trace.as_str()),
            _ => None,
        };
        template.repair(Variables {
            language: self.recorder.language(),
            problem: Some(&last.told.to_string()),
            trace,
            ..variables
        })
    }
}
