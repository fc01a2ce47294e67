//! Fits a prompt into the model's window.

use crate::{
    client::ModelClient,
    task::Task,
    template::{Template, Variables},
};
use abacist_model::{estimate_functions, estimate_messages};
use abacist_types::{ErrorKind::Usage, FunctionSpec, LocalOptions, Message, Prompt, Result};

/// A reply's room is doubled at most this many times.
const MOST_DOUBLINGS: u32 = 4;

/// What a prompt has beyond its template's own examples.
pub(crate) struct PromptParts<'a> {
    pub system: &'a Message,
    /// Whether the template's examples of other ways are shown.
    pub shows_ways: bool,
    /// The data's description with the examples on it. It is never cut.
    pub opening: &'a [Message],
    /// The examples that were chosen for this question, the most similar first.
    pub examples: &'a [[Message; 2]],
    /// The session's history, the question and the transcript. These are never cut.
    pub conversation: Vec<Message>,
    pub functions: &'a [FunctionSpec],
}

/// How one call is sampled.
#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    pub temperature: f64,
    pub seed: Option<u64>,
    /// How many times the reply's room is doubled.
    pub doublings: u32,
}

impl Sampling {
    /// The sampling of a prompt that is sent for the first time.
    pub async fn first(client: &ModelClient<'_>, task: &Task<'_>) -> Result<Self> {
        Ok(Self {
            temperature: client.profile().await?.temperature,
            seed: task.config.seed,
            doublings: 0,
        })
    }
}

/// The system message, as many examples as fit, and then the conversation. Fails if the
/// conversation leaves no room for a reply.
pub(crate) async fn fit_prompt(
    client: &ModelClient<'_>,
    template: &Template,
    parts: PromptParts<'_>,
    sampling: Sampling,
) -> Result<Prompt> {
    let profile = client.profile().await?;
    let window = profile.context_window;
    let room = window - profile.reply_tokens.min(window / 4);
    let mut messages = vec![parts.system.clone()];
    let mut tokens = estimate_messages(&messages)
        + estimate_messages(parts.opening)
        + estimate_messages(&parts.conversation)
        + estimate_functions(parts.functions);
    if tokens > room {
        return Err(Usage
            .error(format!(
                "the question, with its context and instructions, takes about {tokens} tokens, and the model's window of {window} leaves {room}"
            ))
            .or_hint("shorten them, raise this model's context_window in config.toml, or choose another model"));
    }
    let room = room.min(client.affordable_tokens());
    let mut take_those_that_fit = |examples: &[[Message; 2]]| {
        let mut taken = Vec::new();
        for example in examples {
            let with_it = tokens + estimate_messages(example);
            if with_it > room {
                break;
            }
            tokens = with_it;
            taken.push(example.clone());
        }
        taken
    };
    messages
        .extend(take_those_that_fit(&template.examples(parts.shows_ways)?).into_iter().flatten());
    let stable_prefix = messages.len();
    messages.extend_from_slice(parts.opening);
    // The most similar example stands next to the question.
    messages.extend(take_those_that_fit(parts.examples).into_iter().rev().flatten());
    messages.extend(parts.conversation);
    let wanted = client.reply_tokens().await? << sampling.doublings.min(MOST_DOUBLINGS);
    Ok(Prompt {
        messages,
        stable_prefix,
        max_output_tokens: wanted.min(window - tokens),
        temperature: sampling.temperature,
        stop: template.stop(),
        seed: sampling.seed,
        functions: parts.functions.to_vec(),
        local: LocalOptions::default(),
    })
}

/// The prompt for one question and one reply in words: a template's own texts, and nothing else.
pub async fn single_prompt(
    client: &ModelClient<'_>,
    task: &Task<'_>,
    template: &Template,
    variables: Variables<'_>,
) -> Result<Prompt> {
    let parts = PromptParts {
        system: &template.system(variables)?,
        shows_ways: false,
        opening: &[],
        examples: &[],
        conversation: vec![template.question(variables)?],
        functions: &[],
    };
    fit_prompt(client, template, parts, Sampling::first(client, task).await?).await
}
