//! Turns a prompt's messages into the model's tokens, and finds the starts that other prompts share.

use super::{
    server::{ENGINE, Server},
    slots::{Token, common_length},
};
use crate::{
    deadline::Deadline,
    reply_end::{THINKING_END, THINKING_START, opens_thinking},
};
use abacist_types::{Context, ErrorKind, Prompt, Result, content_hash};
use serde_json::{Value as Json, json};

/// A shorter start is not worth a file.
const MIN_SAVED_TOKENS: usize = 64;

/// A prompt as the model reads it.
pub(super) struct RenderedPrompt {
    pub text: String,
    pub tokens: Vec<Token>,
    /// The length in tokens of each stable start, shortest first.
    pub stable_lengths: Vec<usize>,
}

impl RenderedPrompt {
    /// Puts `prompt` into the model's chat format.
    pub async fn new(
        server: &Server,
        prompt: &Prompt,
        thinks: bool,
        deadline: &Deadline,
    ) -> Result<Self> {
        let tokenize = async |request: Json| -> Result<Vec<Token>> {
            let mut answer = server.ask("tokenize", &request, deadline).await?;
            serde_json::from_value(answer["tokens"].take())
                .context(ErrorKind::Model, format_args!("cannot read the tokens from {ENGINE}"))
        };

        // A question or a cell can spell one of the chat format's own markers, such as `<|im_end|>`.
        // Such a message is tokenised alone, as plain text, and a placeholder keeps its place.
        let placeholder = content_hash(format!("{:?}", prompt.messages));
        let (mut messages, mut plain_messages) = (prompt.messages.clone(), Vec::new());
        for message in &mut messages {
            let content = &message.content;
            let plain = tokenize(json!({"content": content, "parse_special": false})).await?;
            if plain != tokenize(json!({"content": content})).await? {
                plain_messages.push(plain);
                message.content.clone_from(&placeholder);
            }
        }
        let render = async |thinks: bool| -> Result<String> {
            let request =
                json!({"messages": messages, "chat_template_kwargs": {"enable_thinking": thinks}});
            let rendered = server.ask("apply-template", &request, deadline).await?;
            Ok(rendered["prompt"].as_str().unwrap_or_default().to_owned())
        };
        let mut text = render(thinks).await?;
        // The examples show no thinking, and a model that is left to choose copies them. One that can
        // think is known by the empty thought with which its template turns that off.
        if thinks
            && !opens_thinking(&text)
            && render(false).await?.trim_end().ends_with(THINKING_END)
        {
            text += &format!("{THINKING_START}\n");
        }
        let tokenize_start = async |end: usize| {
            let content = fill_placeholders(&text[..end], &placeholder, &plain_messages);
            tokenize(json!({"content": content, "add_special": true})).await
        };

        let tokens = tokenize_start(text.len()).await?;
        let mut stable_lengths = Vec::new();
        for end in stable_ends(prompt, &text) {
            // The last token of a start can merge with what follows it, which differs by question.
            let length = common_length(&tokenize_start(end).await?, &tokens).saturating_sub(1);
            if length >= stable_lengths.last().unwrap_or(&0) + MIN_SAVED_TOKENS {
                stable_lengths.push(length);
            }
        }
        Ok(Self { text, tokens, stable_lengths })
    }
}

/// Puts each message's tokens in place of its placeholder. The engine takes such a mix of texts and
/// tokens.
fn fill_placeholders(text: &str, placeholder: &str, messages: &[Vec<Token>]) -> Vec<Json> {
    let mut texts = text.split(placeholder).map(Json::from);
    let mut content = Vec::from_iter(texts.next());
    for (tokens, text_after) in messages.iter().zip(texts) {
        content.extend(tokens.iter().copied().map(Json::from));
        content.push(text_after);
    }
    content
}

/// Where the template's part and the data's part end in `rendered`, as far as they can be found.
fn stable_ends(prompt: &Prompt, rendered: &str) -> Vec<usize> {
    let end_of = |part: &str, from: usize| {
        // A chat template may trim a message.
        Some(from + rendered[from..].find(part.trim())? + part.trim().len())
    };
    let end_of_messages = |count: usize| {
        let messages = prompt.messages.iter().take(count);
        messages.fold(0, |from, message| end_of(&message.content, from).unwrap_or(from))
    };
    let data_end = prompt.local.data_end.and_then(|(messages, bytes)| {
        end_of(prompt.messages.get(messages)?.content.get(..bytes)?, end_of_messages(messages))
    });
    [Some(end_of_messages(prompt.stable_prefix)), data_end].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use abacist_types::{LocalOptions, Role};

    #[test]
    fn stable_starts_are_found_though_an_example_has_the_same_schema() {
        let prompt = Prompt {
            messages: vec![
                Role::System.says("Task\n"),
                Role::User.says("t(a) Q1"),
                Role::User.says("t(a) Q2"),
            ],
            stable_prefix: 2,
            max_output_tokens: 1,
            temperature: 0.0,
            stop: Vec::new(),
            seed: None,
            functions: Vec::new(),
            local: LocalOptions { data_end: Some((2, 4)), ..LocalOptions::default() },
        };
        let rendered = "<s>Task<u>t(a) Q1<u>t(a) Q2<a>";
        let starts: Vec<_> =
            stable_ends(&prompt, rendered).iter().map(|&end| &rendered[..end]).collect();
        assert_eq!(starts, ["<s>Task<u>t(a) Q1", "<s>Task<u>t(a) Q1<u>t(a)"]);
    }
}
