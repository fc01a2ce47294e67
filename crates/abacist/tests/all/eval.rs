use crate::support::{User, program, refusal, reply};
use serde_json::{Value as Json, json};

const SET: &str = r#"{"input": "first", "target": 42}
{"input": "second", "target": "7"}
{"input": "third", "target": 1.5}
"#;

fn counts(report: &Json) -> Json {
    json!(["right", "wrong", "no_value", "outages", "cached_replies"].map(|name| &report[name]))
}

#[tokio::test]
async fn an_outage_is_not_a_wrong_answer_and_the_cache_resumes_after_it() {
    let no_quota = refusal(429, "no credit").insert_header("x-should-retry", "false");
    let user =
        User::new([program("6 * 7"), program("8"), no_quota, program("3 / 2"), program("0")]).await;
    user.write("set.jsonl", SET);
    let report = user.run(&["eval", "set.jsonl", "--json"]).await.json(3);
    assert_eq!((counts(&report), &report["accuracy"]), (json!([1, 1, 0, 1, 0]), &json!(0.5)));

    let ran = user.run(&["eval", "set.jsonl", "--results", "results.jsonl"]).await;
    assert!(ran.says("[2/3] wrong: 8, not 7").stdout.contains("66.7% (2 of 3)"), "{ran:?}");
    assert_eq!(user.sent().await.len(), 4);
    let results = std::fs::read_to_string(user.home.path().join("results.jsonl")).unwrap();
    let verdicts: Vec<_> = results
        .lines()
        .map(|line| serde_json::from_str::<Json>(line).unwrap()["verdict"].take())
        .collect();
    assert_eq!(verdicts, ["right", "wrong", "right"]);
    user.run(&["eval", "set.jsonl", "--results", "results.jsonl"]).await.fails(2, "exists");

    let report =
        user.run(&["eval", "set.jsonl", "--limit", "1", "--fresh", "--json"]).await.json(0);
    assert_eq!(counts(&report), json!([0, 1, 0, 0, 0]));
}

#[tokio::test]
async fn the_baselines_get_one_try_each() {
    let prose = ["6 * 7 = 42. The answer is 42.", "The answer is 8.", "No idea."].map(reply);
    let user = User::new(prose.into_iter().chain(["42", "1 / 0", "1.5"].map(program))).await;
    user.write("set.jsonl", SET);
    let report = user.run(&["eval", "set.jsonl", "--baseline", "prose", "--json"]).await.json(0);
    assert_eq!(counts(&report), json!([1, 1, 1, 0, 0]));
    let report =
        user.run(&["eval", "set.jsonl", "--baseline", "plain-pal", "--json"]).await.json(0);
    assert_eq!(counts(&report), json!([2, 0, 1, 0, 0]));
    let lengths: Vec<_> =
        user.sent().await.iter().map(|body| body["messages"].as_array().unwrap().len()).collect();
    assert_eq!(lengths, [2, 2, 2, 8, 8, 8]);
}

#[tokio::test]
async fn one_budget_covers_the_whole_eval_and_changes_no_prompt() {
    let user = User::with_programs(&["42", "7", "1.5"]).await;
    user.write("set.jsonl", SET);
    let eval = async || user.run(&["eval", "set.jsonl", "--max-tokens", "1790", "--json"]).await;
    let report = eval().await.json(3);
    assert_eq!(
        (counts(&report), &report["error"]["kind"]),
        (json!([2, 0, 0, 0, 0]), &json!("budget"))
    );
    assert_eq!(counts(&eval().await.json(0)), json!([3, 0, 0, 0, 2]));
    let lengths: Vec<_> =
        user.sent().await.iter().map(|body| body["messages"].as_array().unwrap().len()).collect();
    assert_eq!(lengths, [lengths[0]; 3]);
}
