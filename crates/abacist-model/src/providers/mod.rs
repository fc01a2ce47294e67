//! Each provider's dialect. A new one is a file here, and an entry in [`ALL`].

mod anthropic;
pub(crate) mod ollama;
mod openai;

use abacist_types::{Finish, Prompt, Usage};
use async_trait::async_trait;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value as Json;

pub(crate) const ALL: &[&dyn Provider] = &[&ollama::Ollama, &openai::OpenAi, &anthropic::Anthropic];

pub(crate) struct Defaults {
    pub base_url: &'static str,
    pub base_url_variable: &'static str,
    pub key_variable: &'static str,
    /// Whether the default address is of no use without a key.
    pub needs_key: bool,
    pub chat_path: &'static str,
    pub window: u64,
    pub reply_tokens: u64,
    pub lanes: usize,
}

/// A reply as far as it has arrived.
#[derive(Default)]
pub(crate) struct Draft {
    pub text: String,
    pub finish: Option<Finish>,
    pub has_failed: bool,
    pub usage: Usage,
}

#[async_trait]
pub(crate) trait Provider: Send + Sync {
    fn name(&self) -> &'static str;

    fn defaults(&self) -> Defaults;

    /// A base address, from the way that the provider's own tools let people write it.
    fn complete_address(&self, given: &str) -> String {
        given.into()
    }

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// The longest window that the server says this model has. `post` starts a request to a path.
    async fn longest_window(
        &self,
        _model: &str,
        _post: &(dyn Fn(&'static str) -> RequestBuilder + Sync),
    ) -> Option<u64> {
        None
    }

    fn body(&self, model: &str, prompt: &Prompt, window: u64) -> Json;

    /// Takes in one streamed event, or a whole reply from a server that does not stream.
    fn read(&self, event: &Json, draft: &mut Draft);

    /// Whether a retry can help. An error inside a stream comes with the stream's own 200.
    fn is_passing(&self, status: StatusCode, error: &Json) -> bool;
}

/// The statuses that OpenAI's and Anthropic's own clients retry.
fn is_passing_status(status: u64) -> bool {
    matches!(status, 408 | 409 | 429 | 500..)
}

fn set_count(count: &mut u64, reported: &Json) {
    *count = reported.as_u64().unwrap_or(*count);
}

/// Servers hold a seed in as few as 32 signed bits.
fn short_seed(prompt: &Prompt) -> Option<u64> {
    prompt.seed.map(|seed| seed & 0x7fff_ffff)
}

/// Drops the fields that are null or empty lists, which some servers refuse.
fn without_blanks(mut object: Json) -> Json {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| {
            !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
        });
    }
    object
}
