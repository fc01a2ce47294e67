//! What suits one model. The values are data, in `profiles.toml` and `local/models.toml`.

use abacist_types::{Context, ErrorKind::Setup, Result};
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, sync::LazyLock};
use toml::Table;

static BUILT_IN: LazyLock<HashMap<String, Table>> =
    LazyLock::new(|| toml::from_str(include_str!("../profiles.toml")).expect("a test reads it"));

/// How the solver should prompt and sample one model.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelProfile {
    /// Tells this model from any other, in a line that is fit to show and to store.
    #[serde(skip)]
    pub identity: String,
    /// The maximum tokens of a prompt and its reply together.
    pub context_window: u64,
    /// The initial limit on a reply's tokens, thinking aside. It doubles each time that a reply is cut off.
    pub reply_tokens: u64,
    /// How many concurrent calls the model takes.
    pub parallel: usize,
    /// How hard the model thinks before it replies.
    pub reasoning: Reasoning,
    /// The temperature of a prompt that is sent for the first time.
    pub temperature: f64,
    /// The temperature of a fresh start, and of a prompt that has been sent before.
    pub resample_temperature: f64,
    /// Whether the model follows examples and not instructions. Shown its failed program, such a
    /// model writes the same again, so it gets a fresh start in place of a repair.
    pub copies_its_mistakes: bool,
    /// Whether an agent's actions go through the provider's own tool calls.
    pub tool_calls: bool,
    /// Whether the model does better with a short prompt. It is shown few sample values of a
    /// database, and is not told that it may look at the data.
    pub small: bool,
    /// Whether its calls cost nothing, so that each answer is confirmed by default.
    pub is_free: bool,
    /// How a vote's samples are made, where the setting's own default does not suit.
    #[serde(default)]
    pub approaches: Option<Vec<String>>,
}

/// How hard a model thinks before it replies.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Reasoning {
    /// As the model does when it is not told.
    Auto,
    #[strum(to_string = "off", serialize = "none", serialize = "false")]
    Off,
    /// It thinks, with its usual effort.
    #[strum(to_string = "on", serialize = "true")]
    On,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Reasoning {
    /// Whether the model is told to think.
    pub(crate) fn is_on(self) -> bool {
        !matches!(self, Self::Auto | Self::Off)
    }
}

impl ModelProfile {
    /// Builds a profile from the defaults, then the table of `provider`, then each of `overrides`.
    /// A later layer wins.
    pub fn layered(identity: String, provider: &str, overrides: &[&Table]) -> Result<Self> {
        let mut keys = BUILT_IN["default"].clone();
        for layer in BUILT_IN.get(provider).into_iter().chain(overrides.iter().copied()) {
            keys.extend(layer.clone());
        }
        let profile = keys.try_into().context(Setup, "cannot read the model's profile")?;
        Ok(Self { identity, ..profile })
    }

    /// The built-in profile of the provider that the model's `name` starts with. It is known before
    /// the model is installed.
    pub fn built_in(name: &str) -> Self {
        let provider = name.split('/').next().unwrap_or(name);
        Self::layered(String::new(), provider, &[]).expect("a test reads each built-in profile")
    }

    /// Whether a profile has a field of this name.
    pub fn has_key(key: &str) -> bool {
        BUILT_IN["default"].contains_key(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_table_is_a_profile_and_a_later_layer_wins() {
        let (listed, user) = (toml::toml! { reply_tokens = 1 }, toml::toml! { reply_tokens = 2 });
        for provider in BUILT_IN.keys() {
            let profile = ModelProfile::layered(String::new(), provider, &[&listed, &user]);
            assert_eq!(profile.unwrap().reply_tokens, 2);
        }
        let openai = ModelProfile::layered(String::new(), "openai", &[]).unwrap();
        assert_eq!((openai.context_window, openai.resample_temperature), (128_000, 0.6));
    }
}
