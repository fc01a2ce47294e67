//! The settings of one model, under `[models."NAME"]`.

use crate::table::settings;
use abacist_model::{ModelProfile, Price, Reasoning};
use abacist_types::{Context, ErrorKind::Usage};
use std::path::PathBuf;
use url::Url;

settings! {
    /// Where a model is, what it costs, and the user's layer of its profile.
    #[derive(serde::Serialize)]
    pub struct ModelSettings {
        /// The model's server
        base_url: Url => url(&["https", "http"]),
        /// The variable that holds the API key
        api_key_env: String => variable(),
        /// US dollars for a million tokens of prompts
        input_price: f64 => dollars(),
        /// US dollars for a million tokens of replies
        output_price: f64 => dollars(),
        /// The price of tokens that are read from the prefix cache [default: input_price]
        cached_input_price: f64 => dollars(),
        /// The price of tokens that are written to the prefix cache [default: input_price]
        cache_write_price: f64 => dollars(),

        // Fields of `ModelProfile`, whose defaults are in abacist-model/profiles.toml

        /// The tokens that a prompt and its reply may take together
        context_window: u64 => integer(256, 1 << 30),
        /// The tokens that a reply may take at first
        reply_tokens: u64 => integer(32, 1 << 30),
        /// How hard the model thinks before it replies
        reasoning: Reasoning => reasoning(),
        /// The temperature of a prompt that is sent for the first time
        temperature: f64 => temperature(),
        /// The temperature of a fresh start, and of a prompt that has been sent before
        resample_temperature: f64 => temperature(),
        /// The model follows examples and not instructions, so it gets fresh starts for repairs
        copies_its_mistakes: bool => boolean(),
        /// The model does better with a short prompt
        small: bool => boolean(),
        /// An agent's actions go through the provider's own tool calls
        tool_calls: bool => boolean(),

        // This model's defaults for top-level settings

        /// How this model's samples are made, unless the top-level setting is given
        approaches: Vec<String> => approaches(),
        /// Weights that were fitted to this model, unless the top-level setting is given
        scorer: PathBuf => path(),
    }
}

impl ModelSettings {
    pub fn price(&self) -> Option<Price> {
        let (input, output) = self.input_price.zip(self.output_price)?;
        Some(Price {
            input,
            output,
            cached_input: self.cached_input_price.unwrap_or(input),
            cache_write: self.cache_write_price.unwrap_or(input),
        })
    }

    /// The fields of the model's profile that the user has set.
    pub(crate) fn profile_layer(&self) -> abacist_types::Result<toml::Table> {
        let mut keys =
            toml::Table::try_from(self).context(Usage, "cannot read the model's settings")?;
        keys.retain(|key, _| ModelProfile::has_key(key));
        Ok(keys)
    }
}
