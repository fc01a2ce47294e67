//! One exchange with a model, in no provider's dialect.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Who a message of a conversation is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
    /// The result of the function call in the message before.
    Tool,
}

/// One message of a conversation with a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Message {
    pub role: Role,
    pub content: String,
    /// The function that the assistant called in this message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function_call: Option<FunctionCall>,
}

/// A function that a model can call through its provider's own tool calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FunctionSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the object of arguments.
    pub parameters: serde_json::Value,
}

/// A model's call of a function that the prompt offered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FunctionCall {
    /// The provider's name for this call, which the result must quote.
    pub id: String,
    pub name: String,
    /// An object, or the model's text if that was not JSON.
    pub arguments: serde_json::Value,
}

impl Role {
    /// A message from this role.
    pub fn says(self, content: impl Into<String>) -> Message {
        Message { role: self, content: content.into(), function_call: None }
    }
}

/// All that is sent to a model in one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prompt {
    pub messages: Vec<Message>,
    /// How many leading messages are the same for every question, and so worth caching.
    pub stable_prefix: usize,
    pub max_output_tokens: u64,
    pub temperature: f64,
    pub stop: Vec<String>,
    pub seed: Option<u64>,
    /// The functions that the model may call in place of writing text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<FunctionSpec>,
    #[serde(skip)]
    pub local: LocalOptions,
}

/// The parts of a prompt that only the local model uses. They are not recorded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LocalOptions {
    /// Where the part ends that is the same for every question about this data: after this many
    /// whole messages of the prompt, and this many bytes of the next.
    pub data_end: Option<(usize, usize)>,
    /// Ends the reply where its first code block with this tag closes.
    pub final_block: Option<String>,
    /// A grammar in llama.cpp's GBNF, which the reply must follow.
    pub grammar: Option<String>,
    pub wants_log_probabilities: bool,
}

/// Why a model stopped writing its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    Complete,
    /// The reply reached the limit on output tokens.
    Length,
    /// The provider stopped the reply.
    Refused,
    /// The reply kept repeating itself, so more room would not help.
    Looped,
}

/// What a model returned for one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reply {
    pub text: String,
    pub finish: Finish,
    pub usage: Usage,
    /// The first function that the reply called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function_call: Option<FunctionCall>,
    /// The natural logarithm of each token's probability, where the prompt asked for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log_probabilities: Vec<f64>,
}

/// The tokens and money that one or more model calls used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Usage {
    pub model_calls: u64,
    /// All prompt tokens, the cached ones included.
    pub input_tokens: u64,
    /// Prompt tokens that the provider read from its prefix cache.
    pub cached_input_tokens: u64,
    /// Prompt tokens that the provider billed for writing to its prefix cache.
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// The cost in US dollars. `None` when no price is known.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        // The counts come from a server, which may say anything.
        for (sum, more) in [
            (&mut self.model_calls, other.model_calls),
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.cached_input_tokens, other.cached_input_tokens),
            (&mut self.cache_write_tokens, other.cache_write_tokens),
            (&mut self.output_tokens, other.output_tokens),
        ] {
            *sum = sum.saturating_add(more);
        }
        if let Some(cost) = other.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
    }
}
