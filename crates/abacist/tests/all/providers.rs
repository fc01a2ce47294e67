use crate::support::{KEY, User, events, fenced, finish, program, refusal, reply_ending};
use serde_json::{Value as Json, json};
use std::time::Duration;
use wiremock::{Mock, ResponseTemplate, matchers::path};

fn soon(response: ResponseTemplate) -> ResponseTemplate {
    response.insert_header("retry-after-ms", "20")
}

fn anthropic(text: &str, stop_reason: &str) -> ResponseTemplate {
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 400, "cache_creation_input_tokens": 90, "output_tokens": 1});
    events(&[
        json!({"type": "message_start", "message": {"content": [], "stop_reason": null, "usage": usage}}),
        json!({"type": "ping"}),
        json!({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": fenced("1 / 0")}}),
        json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ])
}

#[tokio::test]
async fn anthropic_is_retried_when_overloaded_and_its_cache_is_priced() {
    let midway = events(&[
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    ]);
    let script = [
        soon(refusal(529, "Overloaded")),
        soon(midway),
        anthropic("answer = 4", "max_tokens"),
        anthropic(&fenced("42"), "end_turn"),
    ];
    let user = User::new(script).await;
    user.write("config.toml", "[models.'anthropic/m']\ninput_price = 1000\noutput_price = 5000\ncached_input_price = 100\ncache_write_price = 2000");
    let record = user.run(&["ask", "q", "-m", "anthropic/m", "--json"]).await.json(0);
    assert_eq!(record["result"]["text"], "42");
    let usage = json!({"model_calls": 2, "input_tokens": 1000, "cached_input_tokens": 800, "cache_write_tokens": 180, "output_tokens": 200, "cost_usd": 1.46});
    assert_eq!(record["usage"], usage);
    let request = &user.server.received_requests().await.unwrap()[0];
    assert_eq!(
        [&request.headers["x-api-key"], &request.headers["anthropic-version"]],
        [KEY, "2023-06-01"]
    );
    let body: Json = request.body_json().unwrap();
    let marked: Vec<_> = body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|turn| turn["content"][0]["cache_control"].is_object())
        .collect();
    assert_eq!(marked[..3], [false, true, false]);
    assert!(body["system"][0]["text"].is_string());
}

#[tokio::test]
async fn ollama_is_given_the_models_real_window_and_told_not_to_cut() {
    let lines = format!(
        "{}\n{}\n",
        json!({"message": {"content": fenced("42")}, "done": false}),
        json!({"message": {"content": ""}, "done": true, "done_reason": "stop", "prompt_eval_count": 70, "eval_count": 9})
    );
    let user = User::new([
        soon(refusal(503, "busy")),
        ResponseTemplate::new(200).set_body_raw(lines, "application/x-ndjson"),
    ])
    .await;
    let shown = ResponseTemplate::new(200)
        .set_body_json(json!({"model_info": {"llama.context_length": 2048}}));
    Mock::given(path("/api/show")).respond_with(shown).mount(&user.server).await;
    let record = user.run(&["ask", "q", "-m", "ollama/m", "--json"]).await.json(0);
    assert_eq!([&record["result"]["value"], &record["usage"]["input_tokens"]], [42, 70]);
    let sent = &user.sent().await[0];
    assert_eq!(
        [&sent["options"]["num_ctx"], &sent["truncate"], &sent["shift"]],
        [&json!(2048), &json!(false), &json!(false)]
    );
    user.write("long.txt", "word ".repeat(2000));
    user.run(&["ask", "q", "-m", "ollama/m", "--context", "long.txt"])
        .await
        .fails(2, "window of 2048");
}

#[tokio::test]
async fn a_server_that_neither_streams_nor_counts_is_understood() {
    let whole =
        json!({"choices": [{"message": {"content": fenced("42")}, "finish_reason": "stop"}]});
    let user = User::new([
        ResponseTemplate::new(200).set_body_raw(format!("{whole:#}"), "application/json")
    ])
    .await;
    let record = user.run(&["ask", "q", "--json"]).await.json(0);
    assert_eq!(record["result"]["text"], "42");
    assert!(record["usage"]["input_tokens"].as_u64() > Some(100));
    assert_eq!(user.sent().await[0].get("n"), None);
}

#[tokio::test]
async fn a_refused_parameter_is_changed_and_remembered() {
    let user = User::new([
        refusal(400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        refusal(400, "Unsupported parameter: 'stop' is not supported with this model."),
        refusal(400, "Unsupported value: 'temperature' does not support 0 with this model."),
        program("1"),
        program("2"),
        refusal(400, "Still no 'temperature'."),
    ])
    .await;
    user.run(&["ask", "q"]).await.prints("1");
    user.run(&["ask", "q"]).await.prints("2");
    user.run(&["ask", "q"]).await.fails(3, "answered 400");
    let sent = user.sent().await;
    let has = |call: usize| {
        ["max_tokens", "stop", "temperature", "max_completion_tokens"]
            .map(|name| sent[call].get(name).is_some())
    };
    assert_eq!(
        (sent.len(), has(0), has(4)),
        (6, [true, true, true, false], [false, false, false, true])
    );
}

#[tokio::test]
async fn passing_failures_are_retried_after_the_wait_that_is_asked_for() {
    let cut_short = events(&[json!({"choices": [{"delta": {"content": "answer = 4"}}]})]);
    let user = User::new([
        cut_short,
        refusal(429, "slow down").insert_header("retry-after", "1"),
        soon(refusal(500, "oops")),
        program("42"),
    ])
    .await;
    user.run(&["ask", "q"])
        .await
        .prints("42")
        .says("stopped before its end")
        .says("slow down; trying again in 1.0s")
        .says("oops; trying again in 20.0ms");
}

#[tokio::test]
async fn lasting_failures_are_not_retried() {
    let no_quota = ResponseTemplate::new(429)
        .set_body_json(json!({"error": {"message": "No credit.", "code": "insufficient_quota"}}));
    for (response, code, words) in [
        (no_quota, 3, "No credit."),
        (refusal(429, "later").insert_header("retry-after", "86400"), 3, "past model_timeout"),
        (refusal(500, "final").insert_header("x-should-retry", "false"), 3, "final"),
        (refusal(404, "no such model"), 3, "check the model's name"),
        (
            ResponseTemplate::new(200).set_body_raw("<html>", "text/html"),
            3,
            "cannot read the reply",
        ),
        (reply_ending("answer = 1", "content_filter"), 1, "declined"),
    ] {
        let user = User::new([response]).await;
        user.run(&["ask", "q"]).await.fails(code, words);
        assert_eq!(user.sent().await.len(), 1, "{words}");
    }
}

#[tokio::test]
async fn retries_and_waiting_are_bounded() {
    let user = User::new(vec![soon(refusal(503, "busy")); 9]).await;
    user.run(&["ask", "q"]).await.fails(3, "busy");
    assert_eq!(user.sent().await.len(), 5);
    let user = User::new([program("1").set_delay(Duration::from_secs(60))]).await;
    finish(user.command(&["ask", "q"]).env("ABACIST_MODEL_TIMEOUT", "300ms"), "")
        .await
        .fails(3, "no whole reply in 300ms");
}

#[tokio::test]
async fn the_budget_is_checked_before_each_call() {
    let user = User::with_programs(&["1 / 0", "1 / 0", "42"]).await;
    user.run(&["ask", "q", "--max-cost", "1"]).await.fails(2, "no price is known");
    user.run(&["ask", "q", "--max-tokens", "10"]).await.fails(3, "0 tokens are spent");
    user.run(&["ask", "q", "--max-tokens", "1000"])
        .await
        .fails(3, "600 tokens are spent, in 1 call");
    user.write(
        "config.toml",
        format!("[models.{:?}]\ninput_price = 10\noutput_price = 100", user.model()),
    );
    user.run(&["ask", "q", "--max-cost", "0.025"])
        .await
        .fails(3, "600 tokens ($0.015000) are spent");
    let sent = user.sent().await;
    assert!(sent.len() == 2 && sent.iter().all(|body| body["max_tokens"].as_u64() < Some(1000)));
}

#[tokio::test]
async fn a_server_in_the_config_gets_its_own_key_or_none() {
    let user = User::with_programs(&["1", "2"]).await;
    let table = format!("[models.{:?}]\nbase_url = '{}/v1'\n", user.model(), user.server.uri());
    for (config, value) in [(table.clone(), "1"), (table + "api_key_env = 'OWN_KEY'", "2")] {
        user.write("config.toml", config);
        finish(user.command(&["ask", "q"]).env("OWN_KEY", "own-key-123"), "").await.prints(value);
    }
    let requests = user.server.received_requests().await.unwrap();
    let keys: Vec<_> = requests
        .iter()
        .map(|request| request.headers.get("authorization")?.to_str().ok())
        .collect();
    assert_eq!(keys, [None, Some("Bearer own-key-123")]);
}

#[tokio::test]
async fn a_reply_that_fails_midway_never_runs_and_is_paid_for() {
    let user = User::new([reply_ending("answer = 4", "error"), program("42")]).await;
    let record = user.run(&["ask", "q", "--max-tokens", "1000", "--json"]).await.json(3);
    assert_eq!(
        [&record["error"]["kind"], &record["usage"]["output_tokens"]],
        [&json!("budget"), &json!(100)]
    );
    assert!(record["timing"]["generation_ms"].as_f64() > Some(0.0));
}

#[tokio::test]
async fn a_change_that_did_not_help_is_forgotten() {
    let echo = || refusal(400, "Field required, in {'temperature': 0}");
    let user = User::new([echo(), echo(), program("1")]).await;
    user.run(&["ask", "q"]).await.fails(3, "Field required");
    user.run(&["ask", "q"]).await.prints("1");
    assert_eq!(user.sent().await[2]["temperature"], 0.0);
}
