//! The simpler methods against which abacist is compared.

use abacist_config::Settings;
use abacist_solver::{
    setup::{SolverSetup, Technique},
    template::Catalog,
};
use abacist_types::{Language, Policy, Result};
use std::sync::Arc;
use strum::VariantArray;

/// A simpler method that an eval can run in place of abacist's own.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Baseline {
    /// The model works it out in words, and no program runs.
    Prose,
    /// The PAL paper's method: three examples, and one attempt.
    PlainPal,
    /// The schema or the file's head, one line of instruction, and one attempt.
    Bare,
}

impl Baseline {
    /// Changes `setup` to use this baseline's built-in template, one sample, one attempt, and no
    /// examples from the library.
    pub(crate) fn apply_to(self, setup: &mut SolverSetup) -> Result<()> {
        let (mut settings, defaults) = (Settings::clone(&setup.config), Settings::default());
        settings.samples = defaults.samples;
        settings.stop_early = defaults.stop_early;
        settings.require_confidence = defaults.require_confidence;
        settings.approaches = defaults.approaches;
        settings.fallbacks = defaults.fallbacks;
        settings.example_tokens = defaults.example_tokens;
        settings.variants = defaults.variants;
        (settings.scorer, settings.reviewer, settings.user) = (None, None, None);
        (settings.examples, settings.attempts) = (0, 1);
        (settings.confirm, settings.max_looks) = (Some(false), Some(0));
        setup.without = Technique::VARIANTS.into();
        (settings.policy, settings.language) = (Some(Policy::Open), Some(Language::Python));
        setup.config = settings.into();
        setup.catalog = Arc::new(Catalog::default());
        setup.template = Some(setup.catalog.named(&self.to_string())?);
        Ok(())
    }
}
