use crate::{
    support::{User, program, refusal, reply},
    voting::QUESTION,
};
use serde_json::{Value as Json, json};
use wiremock::{Mock, ResponseTemplate, matchers::path};

#[tokio::test]
async fn the_chain_is_tried_in_order_until_there_is_an_answer() {
    let javascript = reply("```javascript\nnull.rows\n```");
    let script = [
        program("1 / 0"),
        program("rows"),
        javascript,
        program("1 // 0"),
        reply("How many rows? Then eggs."),
        program("eggs"),
        program("[][1]"),
        program("6 * 7"),
    ];
    let user = User::new(script).await;
    user.write("config.toml", "attempts = 2\nfallbacks = ['repair', 'approach:javascript', 'restate', 'model:openai/large', 'person']");
    let record = user.run(&["ask", QUESTION, "--json"]).await.json(0);
    assert_eq!((&record["result"]["value"], &record["review"]), (&json!(42), &Json::Null));
    let (sent, asked) = (user.sent().await, user.asked().await);
    assert!(
        asked[1].contains("ZeroDivisionError")
            && sent[2].to_string().contains("JavaScript")
            && asked[5].contains("Then eggs."),
        "{asked:#?}"
    );
    assert_eq!(sent.iter().position(|body| body["model"] == "large"), Some(7));

    let user = User::with_programs(&["1 / 0", "6 * 7"]).await;
    user.run(&["ask", QUESTION, "--fallbacks", ""]).await.fails(1, "after 1 attempt:");
}

#[tokio::test]
async fn a_stronger_model_overrules_a_split_vote() {
    let user = User::with_programs(&["6 + 7", "7 - 6", "6 * 7", "7 * 6"]).await;
    let ask = [
        "ask",
        QUESTION,
        "--samples",
        "2",
        "--approaches",
        "fixed",
        "--fallbacks",
        "model:openai/large",
        "--json",
    ];
    let record = user.run(&ask).await.json(0);
    assert_eq!(
        (&record["result"]["value"], &record["agreement"]),
        (&json!(42), &json!({"for": 2, "of": 4}))
    );
    assert_eq!(record["model"], "openai/large");
}

#[tokio::test]
async fn a_stage_after_a_stronger_model_has_the_first_one_again() {
    let user = User::new([program("1 / 0"), refusal(401, "no key"), program("6 * 7")]).await;
    user.run(&["ask", QUESTION, "--fallbacks", "model:openai/large,approach"]).await.prints("42");
    let sent = user.sent().await;
    assert!(sent[1]["model"] == "large" && sent[2]["model"] == sent[0]["model"]);
}

#[tokio::test]
async fn a_write_that_is_committed_is_the_answer_whatever_was_declined() {
    let insert = "query('INSERT INTO t VALUES (1)')\nanswer = 1";
    let user = User::new([reply("MISSING FACTS"), program(insert), program(insert)]).await;
    let make =
        "import sqlite3\nsqlite3.connect('t.db').execute('CREATE TABLE t (n)').connection.close()";
    user.pipe(make, &["exec", "--out", "."]).await;
    let ask = ["ask", "Add a row", "--db", "t.db", "--allow-write", "--apply", "--samples", "3"];
    user.run(&[&ask[..], &["--fallbacks", "approach,approach"]].concat())
        .await
        .prints("1")
        .says("One sample is taken");
    user.pipe("SELECT count(*) FROM t", &["exec", "-l", "sql", "--db", "t.db"]).await.prints("1");
}

async fn referred(user: &User, more: &[&str]) -> String {
    let ask = ["ask", QUESTION, "--samples", "2", "--approaches", "fixed", "--json"];
    user.run(&[&ask[..], more].concat()).await.json(1)["review"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_person_accepts_edits_or_rejects_what_waits() {
    let split = ["6 + 7", "7 - 6", "6 + 7", "7 - 6", "t.n.max()", "t.n.min()"];
    let user = User::with_programs(&split).await;
    Mock::given(path("/hook"))
        .respond_with(ResponseTemplate::new(204))
        .expect(3)
        .mount(&user.server)
        .await;
    user.write(
        "config.toml",
        format!("fallbacks = ['person']\nreview_webhook = '{}/hook'", user.server.uri()),
    );
    user.write("t.csv", "n\n40\n2\n");
    let [first, second, third] = [
        referred(&user, &[]).await,
        referred(&user, &[]).await,
        referred(&user, &["-f", "t.csv"]).await,
    ];
    let told =
        user.server.received_requests().await.unwrap().pop().unwrap().body_json::<Json>().unwrap();
    assert_eq!(
        (&told["id"], &told["reason"], &told["candidates"]),
        (&json!(third), &json!("no_winner"), &json!(2))
    );
    let waiting = user.run(&["review", "--json"]).await.json(0);
    assert_eq!(waiting["reviews"].as_array().unwrap().len(), 3);

    user.run(&["review", "accept", &first]).await.fails(2, "from 1 to 2");
    let chosen = waiting["reviews"][0]["candidates"][1]["result"]["text"].as_str().unwrap();
    user.run(&["review", "accept", &first, "2"]).await.prints(chosen);
    user.run(&["runs", "replay"]).await.prints(chosen);
    user.run(&["review", "reject", &first]).await.fails(2, "decided already");
    assert_eq!(user.run(&["review", "reject", &second]).await.code, Some(0));
    user.pipe("t.m.sum()", &["review", "edit", &third]).await.fails(1, "still waits");
    user.pipe("t.n.sum()", &["review", "edit", &third]).await.prints("42");

    user.run(&["review"]).await.says("Nothing waits");
    let all = user.run(&["review", "list", "--all", "--json"]).await.json(0);
    assert_eq!(
        json!([0, 1, 2].map(|at| &all["reviews"][at]["decision"])),
        json!(["accepted", "rejected", "edited"])
    );
    assert_eq!(
        user.run(&["example", "list", "--json"]).await.json(0)["examples"][0]["program"]["source"],
        "t.n.sum()"
    );
}

#[tokio::test]
async fn a_review_waits_though_the_stronger_model_and_the_webhook_are_down() {
    let user = User::new([program("6 * 7"), refusal(401, "no key")]).await;
    let config = "require_confidence = true\nfallbacks = ['model:openai/large', 'person']";
    user.write(
        "config.toml",
        format!("{config}\nreview_webhook = '{}/secret-path'", user.server.uri()),
    );
    let ran = user.run(&["ask", QUESTION]).await;
    ran.says("openai/large could not be used")
        .says("was not told: it answered 404")
        .says("abacist review show");
    assert!(ran.code == Some(1) && !ran.stderr.contains("secret-path"));
    user.run(&["review", "accept", "last"]).await.prints("42");
}
