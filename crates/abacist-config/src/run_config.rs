//! The settings of one question, once every layer is in.

use crate::{Config, Fallback, ModelSettings, Settings};
use abacist_model::ModelProfile;
use abacist_types::{Language, Policy};
use std::ops::Deref;

const USUAL_LOOKS: u32 = 2;

/// A question's own choices, which outrank the settings of the same names.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub system: Option<String>,
    pub language: Option<Language>,
    pub samples: Option<u32>,
    pub user: Option<String>,
    /// A question can be more private than the settings, and never less.
    pub private: bool,
}

/// Settings that can no longer change. The solver reads these alone, so whether a run is private,
/// or how many samples it takes, is one field wherever it was given.
#[derive(Clone, Debug)]
pub struct RunConfig(Settings);

/// Whether Ollama's hosted service runs the model: it is called directly, or the user's own Ollama
/// passes the model on, as it does one whose name ends in `cloud`.
fn is_at_ollama_com(name: &str, model: &ModelSettings) -> bool {
    let address = match &model.base_url {
        Some(url) => url.to_string(),
        None => std::env::var("OLLAMA_HOST").unwrap_or_default(),
    };
    name.starts_with("ollama/") && (name.ends_with("cloud") || address.contains("ollama.com"))
}

impl RunConfig {
    /// The settings of `config`, with its model's own defaults where they give none.
    pub fn new(config: &Config) -> Self {
        let mut settings = config.settings.clone();
        let model = config.models.get(&settings.model).cloned().unwrap_or_default();
        let profile = ModelProfile::built_in(&settings.model);
        let is_free = profile.is_free
            && model.price().is_none()
            && !is_at_ollama_com(&settings.model, &model);
        settings.confirm =
            Some(settings.confirm.unwrap_or(is_free) && !settings.is_given("samples"));
        let is_small = model.small.unwrap_or(profile.small);
        settings.max_looks.get_or_insert(if is_small { 0 } else { USUAL_LOOKS });
        if !settings.is_given("approaches") {
            if let Some(approaches) = model.approaches {
                settings.approaches = approaches;
                settings.mark_as_given("approaches");
            } else if let Some(approaches) = profile.approaches {
                settings.approaches = approaches;
            }
        }
        settings.scorer = settings.scorer.or(model.scorer);
        Self(settings)
    }

    /// The settings for a question that makes these choices.
    pub fn with(&self, overrides: Overrides) -> Self {
        let mut settings = self.0.clone();
        settings.system = overrides.system.or(settings.system);
        settings.language = overrides.language.or(settings.language);
        if let Some(samples) = overrides.samples {
            (settings.samples, settings.confirm) = (samples, Some(false));
        }
        settings.user = overrides.user.or(settings.user);
        settings.private |= overrides.private;
        Self(settings)
    }

    /// Whether a value is confirmed with a second program, in place of a vote of `samples`.
    pub fn confirms(&self) -> bool {
        self.confirm == Some(true)
    }

    /// The most tries for one sample. Without the `repair` fallback, there is one.
    pub fn max_attempts(&self) -> u32 {
        if self.fallbacks.contains(&Fallback::Repair) { self.attempts } else { 1 }
    }

    /// The policy for programs that a model writes.
    pub fn model_policy(&self) -> Policy {
        self.policy.unwrap_or(Policy::Strict)
    }
}

impl From<Settings> for RunConfig {
    fn from(settings: Settings) -> Self {
        Self(settings)
    }
}

impl Deref for RunConfig {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.0
    }
}
