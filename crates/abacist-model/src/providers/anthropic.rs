//! Anthropic's Messages API.

use super::{Defaults, Draft, Provider, is_passing_status, set_count, without_blanks};
use abacist_types::{Finish, Prompt, Role};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value as Json, json};

pub(crate) struct Anthropic;

impl Provider for Anthropic {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn defaults(&self) -> Defaults {
        Defaults {
            base_url: "https://api.anthropic.com",
            base_url_variable: "ANTHROPIC_BASE_URL",
            key_variable: "ANTHROPIC_API_KEY",
            needs_key: true,
            chat_path: "v1/messages",
            window: 200_000,
            reply_tokens: 2048,
            lanes: 4,
        }
    }

    fn authorize(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let request = request.header("anthropic-version", "2023-06-01");
        key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
    }

    fn body(&self, model: &str, prompt: &Prompt, _window: u64) -> Json {
        let (mut system, mut messages) = (Vec::new(), Vec::new());
        for (index, message) in prompt.messages.iter().enumerate() {
            let mut block = json!({"type": "text", "text": message.content});
            // Nothing is cached unless a block is marked as the end of the prefix.
            if index + 1 == prompt.stable_prefix {
                block["cache_control"] = json!({"type": "ephemeral"});
            }
            match message.role {
                // An empty block is refused.
                Role::System if message.content.is_empty() => {}
                Role::System => system.push(block),
                role => messages.push(json!({"role": role, "content": [block]})),
            }
        }
        without_blanks(json!({
            "model": model,
            "system": system,
            "messages": messages,
            "max_tokens": prompt.max_output_tokens,
            "temperature": prompt.temperature,
            "stop_sequences": prompt.stop,
            "stream": true,
        }))
    }

    fn read(&self, event: &Json, draft: &mut Draft) {
        let message = event.get("message").unwrap_or(event);
        let whole = message["content"].as_array().into_iter().flatten();
        for part in whole.chain([&event["content_block"], &event["delta"]]) {
            draft.text += part["text"].as_str().unwrap_or_default();
        }
        match event["delta"]["stop_reason"].as_str().or(message["stop_reason"].as_str()) {
            Some("max_tokens" | "model_context_window_exceeded") => {
                draft.finish = Some(Finish::Length)
            }
            Some("refusal") => draft.finish = Some(Finish::Refused),
            Some(_) => draft.finish = Some(Finish::Complete),
            None => {}
        }
        // Each count is the total so far, and `input_tokens` leaves out the cached ones.
        let (reported, usage) = (&message["usage"], &mut draft.usage);
        let cached = |usage: &abacist_types::Usage| {
            usage.cached_input_tokens.saturating_add(usage.cache_write_tokens)
        };
        let mut uncached = usage.input_tokens.saturating_sub(cached(usage));
        set_count(&mut uncached, &reported["input_tokens"]);
        set_count(&mut usage.cached_input_tokens, &reported["cache_read_input_tokens"]);
        set_count(&mut usage.cache_write_tokens, &reported["cache_creation_input_tokens"]);
        set_count(&mut usage.output_tokens, &reported["output_tokens"]);
        usage.input_tokens = uncached.saturating_add(cached(usage));
    }

    fn is_passing(&self, status: StatusCode, error: &Json) -> bool {
        let kind = error["type"].as_str().unwrap_or_default();
        is_passing_status(status.as_u16().into())
            || matches!(
                kind,
                "overloaded_error" | "api_error" | "rate_limit_error" | "timeout_error"
            )
    }
}
