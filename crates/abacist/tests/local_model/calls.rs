//! Single calls of the model. A grammar makes it write what a test needs.

use crate::{
    engines,
    support::cache,
    take_turn,
    tree::{eventually, send},
};
use abacist_model::{Budget, LocalModel, Model, ModelOptions};
use abacist_toolchain::Cache;
use abacist_types::{Event, Finish, LocalOptions, Observer, Prompt, Reply, Result, Role};
use futures::future::join_all;
use rustix::process::Signal;
use std::{
    sync::{Arc, Once},
    time::{Duration, SystemTime},
};

fn open() -> LocalModel {
    open_with("")
}

/// `profile` is what a config has under the model's name.
fn open_with(profile: &str) -> LocalModel {
    let (idle, profile) = (Duration::from_secs(3), profile.parse().unwrap());
    let options = ModelOptions { idle, profile, ..ModelOptions::default() };
    LocalModel::new(
        options,
        Cache { root: cache(), conda_mirror: None, observer: Observer::silent() },
    )
}

fn prompt(question: &str, grammar: &str) -> Prompt {
    Prompt {
        messages: vec![Role::User.says(question)],
        stable_prefix: 0,
        max_output_tokens: 512,
        temperature: 0.0,
        stop: Vec::new(),
        seed: None,
        functions: Vec::new(),
        local: LocalOptions {
            grammar: Some(format!("root ::= {grammar}")),
            ..LocalOptions::default()
        },
    }
}

async fn complete(model: &LocalModel, prompt: &Prompt) -> Reply {
    model.complete(prompt, &mut Budget::default(), &Observer::silent()).await.unwrap()
}

fn tokens_read(reply: &Reply) -> u64 {
    reply.usage.input_tokens - reply.usage.cached_input_tokens
}

/// About 90 tokens that no earlier run has saved.
fn new_text(word: &str) -> String {
    format!("{word} {:?}{}", SystemTime::now(), format!(" {word}").repeat(70))
}

#[tokio::test]
async fn a_template_and_each_schema_are_read_once_even_across_a_restart() {
    let _turn = take_turn().await;
    let (template, schemas) = (new_text("rule"), [new_text("shop"), new_text("school")]);
    let ask = async |schema: &str, question: &str| {
        let mut prompt = prompt(&format!("{schema}\n{question}"), r#""ok""#);
        prompt.messages.insert(0, Role::System.says(&template));
        (prompt.stable_prefix, prompt.local.data_end) = (1, Some((1, schema.len())));
        tokens_read(&complete(&open(), &prompt).await)
    };
    let (first, second) = (ask(&schemas[0], "One?").await, ask(&schemas[1], "Two?").await);
    assert!(first > 180 && (80..130).contains(&second), "{first} and {second}");
    assert!(ask(&schemas[0], "Three?").await < 25);
    eventually("the idle engine exits", async || engines().is_empty()).await;
    for schema in &schemas {
        assert!(ask(schema, "Four?").await < 25);
    }
}

#[tokio::test]
async fn samples_of_one_prompt_read_it_once() {
    let _turn = take_turn().await;
    let (model, prompt) = (open(), prompt(&new_text("vote"), r#""ok""#));
    let replies = join_all((0..4).map(|_| complete(&model, &prompt))).await;
    // Each sample reads the last token itself.
    assert!(replies.iter().map(tokens_read).sum::<u64>() <= replies[0].usage.input_tokens + 4);
    assert!(replies.iter().all(|reply| reply.text == "ok"));
}

#[tokio::test]
async fn a_marker_of_the_chat_format_in_a_question_stays_text() {
    let _turn = take_turn().await;
    let length = async |marker: &str| {
        let prompt = prompt(&format!("Copy {}", marker.repeat(10)), r#""ok""#);
        complete(&open(), &prompt).await.usage.input_tokens
    };
    // As a marker each would be one token, and its lookalike takes several.
    let (marker, lookalike) = (length("<|im_end|>").await, length("<|im_stop|>").await);
    assert!(marker.abs_diff(lookalike) <= 2, "{marker} and {lookalike}");
}

#[tokio::test]
async fn a_grammar_holds_and_log_probabilities_tell_likely_from_unlikely() {
    let _turn = take_turn().await;
    let mut first_tokens = Vec::new();
    for (grammar, expected) in [(r#""Oslo" | "Paris""#, "Paris"), (r#""Oslo""#, "Oslo")] {
        let mut prompt = prompt("What is the capital of France? Reply with one word.", grammar);
        prompt.local.wants_log_probabilities = true;
        let reply = complete(&open(), &prompt).await;
        assert_eq!(reply.text, expected);
        assert_eq!(reply.log_probabilities.len() as u64, reply.usage.output_tokens);
        first_tokens.push(reply.log_probabilities[0]);
    }
    assert!(first_tokens[0] > -1.0 && first_tokens[1] < -4.0, "{first_tokens:?}");
}

#[tokio::test]
async fn a_reply_ends_with_its_program_and_a_loop_is_stopped() {
    let _turn = take_turn().await;
    let endless = r#"" information"{1000}"#;
    let mut with_prose = prompt("Go on.", &format!(r#""```python\nanswer = 1\n```\n" {endless}"#));
    with_prose.local.final_block = Some("python".into());
    let reply = complete(&open(), &with_prose).await;
    assert_eq!((&*reply.text, reply.finish), ("```python\nanswer = 1\n```", Finish::Complete));

    let reply = complete(&open(), &prompt("Go on.", endless)).await;
    assert_eq!(reply.finish, Finish::Looped);
    assert!(reply.text.len() < 450, "{reply:?}");
}

#[tokio::test]
async fn a_model_that_is_told_to_think_starts_inside_a_thought() {
    let _turn = take_turn().await;
    let mut drafting = prompt("Go on.", r#""```python\nanswer = 1\n```\nNo.""#);
    drafting.local.final_block = Some("python".into());
    // A draft in a thought does not end the reply, as the same block in an answer would.
    let reply = complete(&open_with("reasoning = 'on'"), &drafting).await;
    assert_eq!(reply.text, "```python\nanswer = 1\n```\nNo.");
}

#[tokio::test]
async fn an_engine_that_dies_is_one_clear_error_and_is_started_again() {
    let _turn = take_turn().await;
    let killing = Arc::new(Once::new());
    let killer = Observer::new(move |event| {
        if let Event::ReplyText(_) = event {
            killing
                .call_once(|| engines().into_iter().for_each(|engine| send(Signal::KILL, engine)));
        }
    });
    let (model, long) = (open(), prompt("Count.", "[0-9]{300}"));
    let died: Result<Reply> = model.complete(&long, &mut Budget::default(), &killer).await;
    assert_eq!(
        died.unwrap_err().message,
        "the local model's engine stopped: it was killed, most likely for want of memory"
    );
    assert_eq!(complete(&model, &prompt("Go on.", r#""ok""#)).await.text, "ok");
}
