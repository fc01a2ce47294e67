//! Models that think, and the limits of each provider. The mocks enforce the makers' rules, and refuse
//! in their words.

use crate::support::{User, events, fenced, program, refusal, reply, reply_ending};
use serde_json::{Value as Json, json};
use wiremock::{Mock, Request, ResponseTemplate, matchers::path, matchers::path_regex};

/// How many tokens the mocks think for.
const THINKING: u64 = 9000;

/// A user whose model's server answers each request by `rule`.
async fn user_of(rule: impl Fn(Json) -> ResponseTemplate + Send + Sync + 'static) -> User {
    let user = User::new([]).await;
    let respond = move |request: &Request| rule(request.body_json().unwrap());
    let mock = Mock::given(path_regex("/(completions|messages|chat)$")).respond_with(respond);
    mock.with_priority(1).mount(&user.server).await;
    user
}

/// The user's own model, at another provider.
fn model_at(provider: &str, user: &User) -> String {
    user.model().replace("openai", provider)
}

fn has_room(body: &Json) -> bool {
    body["max_tokens"].as_u64() > Some(THINKING)
}

async fn sent(user: &User, field: &str) -> Vec<Json> {
    user.sent().await.iter().map(|body| body.pointer(field).cloned().unwrap_or_default()).collect()
}

fn openai(text: &str, finish_reason: &str, usage: Json) -> ResponseTemplate {
    events(&[
        json!({"choices": [{"delta": {"content": text}, "finish_reason": finish_reason}], "usage": usage}),
    ])
}

fn thinking_openai(body: Json) -> ResponseTemplate {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 99, "completion_tokens_details": {"reasoning_tokens": 90}});
    if has_room(&body) { openai(&fenced("42"), "stop", usage) } else { openai("", "length", usage) }
}

fn anthropic(text: &str, stop_reason: &str) -> ResponseTemplate {
    events(&[
        json!({"type": "content_block_start", "content_block": {"type": "thinking", "thinking": ""}}),
        json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}}),
    ])
}

fn ollama(lines: &[Json]) -> ResponseTemplate {
    let body: String = lines.iter().map(|line| format!("{line}\n")).collect();
    ResponseTemplate::new(200).set_body_raw(body, "application/x-ndjson")
}

fn ollama_reply(text: &str) -> ResponseTemplate {
    ollama(&[json!({"message": {"content": text}, "done": true, "done_reason": "stop"})])
}

#[tokio::test]
async fn thinking_that_fills_the_room_costs_no_attempt_and_is_remembered() {
    let out_of_room = |body: Json| {
        if has_room(&body) {
            return program("42");
        }
        refusal(
            400,
            "Could not finish the message because max_tokens or model output limit was reached.",
        )
    };
    let claude = |body: Json| {
        if has_room(&body) {
            anthropic(&fenced("42"), "end_turn")
        } else {
            anthropic("", "max_tokens")
        }
    };
    for (provider, user) in [
        ("openai", user_of(thinking_openai).await),
        ("openai", user_of(out_of_room).await),
        ("anthropic", user_of(claude).await),
    ] {
        let model = model_at(provider, &user);
        user.run(&["ask", "one", "-m", &model, "--attempts", "1"]).await.prints("42");
        user.run(&["ask", "two", "-m", &model, "--agent", "--dry-run"]).await;
        assert_eq!(sent(&user, "/max_tokens").await, [2048, 27_048, 27_048]);
    }
}

#[tokio::test]
async fn room_that_a_model_does_not_have_is_taken_back() {
    let user = user_of(|body| {
        if body["max_tokens"].as_u64() > Some(16_384) {
            return refusal(
                400,
                "max_tokens is too large. This model supports at most 16384 completion tokens",
            );
        }
        thinking_openai(body)
    })
    .await;
    user.run(&["ask", "q"]).await.prints("42");
    assert_eq!(sent(&user, "/max_tokens").await, [2048, 27_048, 13_524]);
    user.write("config.toml", format!("[models.{:?}]\nreply_tokens = 20000", user.model()));
    user.run(&["ask", "other"]).await.fails(3, "lower this model's reply_tokens");
}

#[tokio::test]
async fn room_that_a_long_reply_needed_is_remembered() {
    let long = openai(&fenced("1"), "stop", json!({"completion_tokens": 3000}));
    let user = User::new([reply_ending("```python\nx = [", "length"), long, program("2")]).await;
    user.run(&["ask", "one"]).await.prints("1");
    user.run(&["ask", "two"]).await.prints("2");
    assert_eq!(sent(&user, "/max_tokens").await, [2048, 4096, 4096]);
}

#[tokio::test]
async fn each_provider_is_told_the_effort_in_its_own_words() {
    for (provider, setting, field, expected) in [
        ("openai", "'high'", "/reasoning_effort", json!("high")),
        ("openai", "'off'", "/reasoning_effort", json!("none")),
        ("anthropic", "'low'", "/output_config/effort", json!("low")),
        ("anthropic", "'low'", "/temperature", Json::Null),
        ("anthropic", "false", "/thinking/type", json!("disabled")),
        ("ollama", "true", "/think", json!(true)),
        ("ollama", "'medium'", "/think", json!("medium")),
    ] {
        let user = User::new([refusal(400, "This model cannot think so")]).await;
        let model = model_at(provider, &user);
        user.write("config.toml", format!("[models.{model:?}]\nreasoning = {setting}"));
        user.run(&["ask", "q", "-m", &model]).await.fails(3, "this model's reasoning");
        assert_eq!(sent(&user, field).await, [expected], "{provider} {setting}");
    }
}

#[tokio::test]
async fn an_older_claude_gets_a_budget_for_its_thinking() {
    let user = user_of(|body| match body["thinking"]["budget_tokens"].as_u64() {
        Some(budget) if (1024..body["max_tokens"].as_u64().unwrap()).contains(&budget) => {
            anthropic(&fenced("42"), "end_turn")
        }
        _ => refusal(400, "adaptive thinking is not supported on this model"),
    })
    .await;
    let model = model_at("anthropic", &user);
    user.write("config.toml", format!("[models.{model:?}]\nreasoning = 'medium'"));
    user.run(&["ask", "q", "-m", &model]).await.prints("42");
}

#[tokio::test]
async fn anthropic_gets_no_blank_block_and_no_temperature_over_one() {
    let user = user_of(|body| {
        let messages = body["messages"].as_array().unwrap();
        let is_blank = |message: &Json| {
            message["content"][0]["text"].as_str().is_none_or(|text| text.trim().is_empty())
        };
        if messages.iter().any(is_blank) || body["temperature"].as_f64() > Some(1.0) {
            return refusal(418, "A rule is broken");
        }
        events(&[json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})])
    })
    .await;
    let model = model_at("anthropic", &user);
    user.write("config.toml", format!("[models.{model:?}]\ntemperature = 1.2"));
    user.write(
        "blank.toml",
        "format = 1\nname = 'blank'\nversion = 1\nsystem = 'Go.'\nquestion = '{{ question }}'\n[[example]]\nquestion = 'a'\nreply = ' '",
    );
    for mode in [&["--agent"][..], &["--plan"], &["--template", "blank.toml"]] {
        let ran = user.run(&[&["ask", "q", "-m", &model], mode].concat()).await;
        assert_eq!(ran.code, Some(1), "{ran:#?}");
    }
    assert_eq!(sent(&user, "/temperature").await[0], 1.0);
}

#[tokio::test]
async fn a_value_out_of_range_does_not_turn_its_parameter_off() {
    let user = user_of(|body| {
        if body["temperature"].as_f64() > Some(1.0) {
            return refusal(400, "Invalid 'temperature'");
        }
        if body["stop"].as_array().is_some_and(|stops| stops.len() > 4) {
            return refusal(418, "Invalid 'stop': array too long");
        }
        reply(&format!("{}\nFIFTH\n{}", fenced("answer = 1"), fenced("answer = 2")))
    })
    .await;
    user.write("stops.toml", "format = 1\nname = 'stops'\nversion = 1\nextends = 'python'\nstop = ['A', 'B', 'C', 'D', 'FIFTH']");
    for (question, temperature) in [("one", 1.2), ("two", 0.5)] {
        user.write(
            "config.toml",
            format!("[models.{:?}]\ntemperature = {temperature}", user.model()),
        );
        user.run(&["ask", question, "--template", "stops.toml"]).await.prints("1");
    }
    assert_eq!(sent(&user, "/temperature").await, [json!(1.2), Json::Null, json!(0.5)]);
}

#[tokio::test]
async fn thinking_in_the_total_alone_and_cache_writes_are_paid_for() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1110, "prompt_tokens_details": {"cache_write_tokens": 40}});
    let user = User::new([openai(&fenced("42"), "stop", usage)]).await;
    let prices = "input_price = 1000\noutput_price = 1000\ncache_write_price = 2000";
    user.write("config.toml", format!("[models.{:?}]\n{prices}", user.model()));
    let usage = &user.run(&["ask", "q", "--json"]).await.json(0)["usage"];
    assert_eq!(
        [&usage["output_tokens"], &usage["cache_write_tokens"], &usage["cost_usd"]],
        [&json!(1010), &json!(40), &json!(1.15)]
    );
}

#[tokio::test]
async fn an_account_that_may_not_stream_is_asked_without() {
    let user = user_of(|body| {
        if body["stream"] == true || body.get("stream_options").is_some() {
            let message = "Your organization must be verified to stream this model.";
            return ResponseTemplate::new(400)
                .set_body_json(json!({"error": {"message": message, "param": "stream"}}));
        }
        let choice = json!({"message": {"content": fenced("42")}, "finish_reason": "stop"});
        ResponseTemplate::new(200).set_body_json(json!({"choices": [choice]}))
    })
    .await;
    for question in ["one", "two"] {
        user.run(&["ask", question]).await.prints("42");
    }
    assert_eq!(sent(&user, "/stream").await, [true, false, false]);
}

#[tokio::test]
async fn a_thinking_ollama_model_gets_its_own_sampling_and_no_stop_string() {
    let text = format!("{}\n```output\n41\n```\n{}", fenced("42"), fenced("41"));
    let user = User::new([ollama_reply(&text)]).await;
    let shown = ResponseTemplate::new(200)
        .set_body_json(json!({"capabilities": ["completion", "thinking"]}));
    Mock::given(path("/api/show")).respond_with(shown).mount(&user.server).await;
    user.run(&["ask", "q", "-m", &model_at("ollama", &user)]).await.prints("42");
    let options = &sent(&user, "/options").await[0];
    assert_eq!((options.get("temperature"), options.get("stop")), (None, None));
    assert!(options["num_predict"].as_u64() > Some(6000), "{options}");
}

#[tokio::test]
async fn a_looping_reply_is_a_failed_attempt_and_gets_no_more_room() {
    let repeats = vec![json!({"message": {"content": "0"}, "done": false}); 31];
    let cut = json!({"message": {"content": "x = 1\n".repeat(100)}, "done": true, "done_reason": "length"});
    let aborted = json!({"error": "prediction aborted, token repeat limit reached"});
    for looping in [repeats, vec![cut], vec![aborted]] {
        let user = User::new([ollama(&looping), ollama_reply(&fenced("42"))]).await;
        let ran =
            user.run(&["ask", "q", "-m", &model_at("ollama", &user), "--confirm=false"]).await;
        ran.prints("42").says("Attempt 1 failed: the reply kept repeating itself");
        assert_eq!(sent(&user, "/options/num_predict").await, [1024, 1024]);
        assert_eq!(sent(&user, "/options/temperature").await, [0.0, 0.6]);
    }
}

#[tokio::test]
async fn a_reviewer_that_is_cut_gets_more_room_and_is_never_taken_to_agree() {
    let cut = || reply_ending("It looks RIGHT, but", "length");
    let user = User::new([program("6 * 7"), cut(), cut(), cut()]).await;
    user.write("config.toml", format!("reviewer = {:?}", user.model()));
    let ran = user.run(&["ask", "What is 6 times 7?", "--json"]).await;
    assert!(ran.stdout.contains("the reviewer reached no verdict"), "{ran:#?}");
    assert_eq!(sent(&user, "/max_tokens").await, [2048, 2048, 4096, 8192]);
}
