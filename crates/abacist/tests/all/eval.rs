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
    user.write("config.toml", "examples = 0");
    let eval = async || user.run(&["eval", "set.jsonl", "--max-tokens", "1900", "--json"]).await;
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

#[tokio::test]
async fn cached_samples_are_distinct_and_an_abstention_is_counted_apart() {
    let user = User::with_programs(&["6 * 7", "6 + 7", "7 - 6"]).await;
    user.write("set.csv", "input,target\nWhat is 6 by 7?,42\n");
    user.write("config.toml", "samples = 3\napproaches = ['fixed']\nexamples = 0");
    for cached in [0, 3] {
        let report = user.run(&["eval", "set.csv", "--json"]).await.json(0);
        let found = json!([
            report["abstained"],
            report["accuracy"],
            report["with_leaders"]["count"],
            report["cached_replies"],
            report["execution"]["of"]
        ]);
        assert_eq!(found, json!([1, 0.0, 1, cached, 3]));
    }
    user.run(&["eval", "set.csv", "--min-accuracy", "50%", "--results", "r.jsonl"])
        .await
        .says("--min-accuracy is 50.0%");
    assert_eq!(user.run(&["eval", "set.csv", "--min-accuracy", "0.5"]).await.code, Some(1));
    user.write("fitted.toml", user.run(&["eval", "fit", "r.jsonl"]).await.stdout);
    user.write("config.toml", "approaches = ['fixed']\nexamples = 0\nscorer = 'fitted.toml'");
    assert_eq!(user.run(&["eval", "set.csv", "--min-accuracy", "1"]).await.code, Some(0));
    assert_eq!(user.sent().await.len(), 3);
    assert_eq!(user.run(&["stats", "--json"]).await.json(0)["all"]["runs"], 0);
}

#[tokio::test]
async fn a_results_file_resumes_after_a_kill_and_two_are_compared() {
    let user = User::with_programs(&["42", "8", "1.5", "'<SCRIPT>'.lower()", "7", "1.5"]).await;
    user.write("set.jsonl", SET);
    let eval = async |file, more: &[&str]| {
        user.run(&[&["eval", "set.jsonl", "--results", file], more].concat()).await
    };
    eval("a.jsonl", &["--limit", "2"]).await;
    let read = |name| std::fs::read_to_string(user.home.path().join(name)).unwrap();
    user.write("a.jsonl", read("a.jsonl") + r#"{"format": 1, "inp"#);
    eval("a.jsonl", &["--resume", "--attempts", "2"]).await.fails(2, "other settings");
    let report = eval("a.jsonl", &["--resume", "--json"]).await.json(0);
    assert_eq!(
        (counts(&report), &report["usage"]["model_calls"], read("a.jsonl").lines().count()),
        (json!([2, 1, 0, 0, 0]), &json!(3), 3)
    );

    user.write("b.json", eval("b.jsonl", &["--fresh", "--json", "--html", "b.html"]).await.stdout);
    let compared = user
        .run(&["eval", "compare", "a.jsonl", "b.json", "--json", "--html", "ab.html"])
        .await
        .json(0);
    assert_eq!(
        json!([
            compared["gained"][0]["input"],
            compared["lost"][0]["input"],
            compared["p_value"],
            compared["unpaired"]
        ]),
        json!(["second", "first", 1.0, 0])
    );
    for page in [read("b.html"), read("ab.html")] {
        assert!(
            page.contains("&lt;script&gt;")
                && !page.contains("<script")
                && page.contains("<rect width=\"66.67%\""),
            "{page}"
        );
    }
    user.run(&["eval", "compare", "a.jsonl", "set.jsonl"])
        .await
        .fails(2, "set.jsonl holds no eval's results");
}

#[tokio::test]
async fn questions_are_asked_side_by_side() {
    let slow = program("42").set_delay(std::time::Duration::from_secs(600));
    let user = User::new([slow.clone(), slow.clone(), slow]).await;
    user.write("set.jsonl", SET);
    let _scoring = user.command(&["eval", "set.jsonl", "--parallel", "3"]).spawn().unwrap();
    crate::tree::eventually("three calls are under way", async || user.sent().await.len() == 3)
        .await;
}

#[tokio::test]
async fn a_row_can_have_a_database_a_gold_query_a_context_and_turns() {
    use crate::{databases::make_sqlite, meaning::sql};
    let user = User::new([
        sql("SELECT stock, name FROM tea ORDER BY name DESC"),
        sql("SELECT name FROM tea"),
        program("price = 4\nanswer = price * 3"),
        program("answer = price * 5"),
        sql("SELECT name, stock FROM teas"),
    ])
    .await;
    let script = "CREATE TABLE tea (name text, stock integer); INSERT INTO tea VALUES ('Assam', 5), ('Sencha', 7)";
    make_sqlite(&user, "tea.db", script).await;
    let rows = [
        json!({"input": "List the stock.", "db": "tea.db", "gold": "SELECT name, stock FROM tea"}),
        json!({"input": "Which is low?", "db": "tea.db", "gold": "SELECT name FROM tea WHERE stock < 6"}),
        json!({"context": "A cup costs 4.", "turns": ["And 3 cups?", "And 5?"], "target": 20}),
    ];
    user.write("set.jsonl", rows.map(|row| format!("{row}\n")).concat());
    let report = user.run(&["eval", "set.jsonl", "--json"]).await.json(0);
    assert_eq!(counts(&report), json!([2, 1, 0, 0, 0]));

    // The bare baseline has no example, no fix and no second try.
    let report = user
        .run(&["eval", "set.jsonl", "--limit", "1", "--baseline", "bare", "--json"])
        .await
        .json(0);
    assert_eq!(counts(&report), json!([0, 0, 1, 0, 0]));
    let sent = user.sent().await;
    assert_eq!((sent.len(), sent[4]["messages"].as_array().unwrap().len()), (5, 2));
}
