//! The real local model, end to end. The first run downloads it.

use crate::{
    support::{User, finish},
    tree::{all_processes, eventually},
};

const QUESTION: &str = "A shop sells 1,284 chairs at $37.50 each. What is the revenue?";

#[tokio::test]
async fn the_local_model_answers_stays_warm_needs_no_network_and_exits_when_idle() {
    let user = User::new([]).await;
    let ask = || {
        let mut command = user.command(&["ask", QUESTION]);
        command
            .env_remove("ABACIST_MODEL")
            .env("ABACIST_IDLE_TIMEOUT", "10s")
            .env("ABACIST_MODEL_TIMEOUT", "30m");
        command
    };
    // The keeper's arguments name the cache, and the idle time that only this test asks for.
    let keepers = || {
        let cache = crate::support::cache().display().to_string();
        let is_keeper = |pid: &u32| {
            let command =
                std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            command.starts_with(&cache) && command.contains("/lease\u{0}10000\0")
        };
        all_processes().into_iter().filter(is_keeper).collect::<Vec<_>>()
    };
    finish(&mut ask(), "").await.prints("48150").says("Model: local, ");
    let first = keepers();
    assert_eq!(
        first.len(),
        1,
        "a local model that was already running in this cache would also fail this"
    );

    let elsewhere = ["HF_ENDPOINT", "ABACIST_CONDA_MIRROR", "HTTPS_PROXY", "HTTP_PROXY"]
        .map(|name| (name, user.server.uri()));
    finish(ask().envs(elsewhere), "").await.prints("48150");
    assert_eq!(keepers(), first);
    assert!(user.server.received_requests().await.unwrap().is_empty());

    // Each listed model's own tokenizer has one token for ` =`, which Ollama has split in two.
    user.write("bare.toml", "format = 1\nname = 'bare'\nversion = 1\nsystem = 'Say OK.'\nquestion = '{{ question }}'\nstop = [' ']");
    let mut tokens = Vec::new();
    for question in ["a = b", "a = b = c = d"] {
        let mut command = user.command(&[
            "ask",
            question,
            "--template",
            "bare.toml",
            "--attempts",
            "1",
            "--json",
        ]);
        let record = finish(command.env_remove("ABACIST_MODEL"), "").await.json(1);
        tokens.push(record["usage"]["input_tokens"].as_u64().unwrap());
    }
    assert_eq!(tokens[1] - tokens[0], 4);

    eventually("the idle model exits", async || keepers().is_empty()).await;
}
