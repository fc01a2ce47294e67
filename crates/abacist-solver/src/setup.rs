//! What the solver loads once, for any number of questions.

use crate::{
    template::{Catalog, Template},
    variants::template_of,
};
use abacist_checks::scorer::Scorer;
use abacist_config::RunConfig;
use abacist_execution::context::RunContext;
use abacist_types::Result;
use jiff::civil::Date;
use std::sync::Arc;

/// A part of the method that an eval can turn off, to measure what it adds.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Technique {
    /// Reading whole columns, for the values that the question names and for keys.
    Linking,
    /// Examples that are written on the user's own tables.
    SchemaExamples,
    /// Tables inside the context, as tables that a program reads.
    ContextTables,
    /// Mending a program with no call of the model.
    Fixes,
}

/// The settings, the templates and the scorer. An eval changes some of these before it asks.
#[derive(Clone)]
pub struct SolverSetup {
    /// The settings, before any question's own choices.
    pub config: RunConfig,
    pub catalog: Arc<Catalog>,
    /// The template that the user has named, in place of the language's own.
    pub template: Option<Template>,
    pub scorer: Scorer,
    /// The day that prompts call today.
    pub date: Date,
    /// Whether an earlier answer to the same question may be reused, or shown as an example.
    pub uses_earlier_answers: bool,
    /// Whether it is an error if the reviewer or a fallback's model fails. Else that is a warning.
    pub requires_every_model: bool,
    /// Goes on the record, so that `stats` can tell an eval's runs from a user's. It changes nothing else.
    pub is_eval: bool,
    pub without: Vec<Technique>,
}

impl SolverSetup {
    pub fn load(cx: &RunContext) -> Result<Self> {
        let config = RunConfig::new(&cx.config);
        let catalog = Catalog::read(&cx.config.folders.templates())?;
        // A variant that few users get must not be the last to be found broken.
        for variant in &config.variants {
            template_of(variant, &catalog)?;
        }
        Ok(Self {
            template: config.template.as_deref().map(|name| catalog.named(name)).transpose()?,
            catalog: Arc::new(catalog),
            scorer: Scorer::load(config.scorer.as_deref())?,
            config,
            date: jiff::Zoned::now().date(),
            uses_earlier_answers: true,
            requires_every_model: false,
            is_eval: false,
            without: Vec::new(),
        })
    }

    pub(crate) fn uses(&self, technique: Technique) -> bool {
        !self.without.contains(&technique)
    }
}
