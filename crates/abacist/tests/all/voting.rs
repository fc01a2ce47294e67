use crate::support::{User, program, reply};
use serde_json::{Value as Json, json};
use std::time::Duration;

pub const QUESTION: &str = "A box has 6 rows of 7 eggs. How many eggs are in it?";

fn values(record: &Json) -> Json {
    record["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["result"]["value"].clone())
        .collect()
}

#[tokio::test]
async fn a_vote_stops_once_it_is_safe_and_the_winner_is_the_proof() {
    let working = reply("There are 6 rows x 7 eggs = 44 eggs.\nThe answer is 44.");
    let user = User::new([program("7 * 6"), working, program("6 * 7.0"), program("6 + 7")]).await;
    let record = user.run(&["ask", QUESTION, "--samples", "5", "--json"]).await.json(0);
    let calls = user.sent().await.len();
    assert!(calls < 4, "{record:#}");
    assert_eq!(
        (&record["result"]["text"], &record["agreement"], &record["confident"]),
        (&json!("42"), &json!({"for": calls, "of": calls}), &json!(true))
    );
    assert!(user.run(&["runs", "show"]).await.stdout.contains("step_1 = 6 * 7"));

    let user = User::with_programs(&["6 * 7", "7 * 6", "6 + 7"]).await;
    user.write("config.toml", "stop_early = false");
    user.run(&["ask", QUESTION, "--samples", "3"]).await.prints("42").says("2 of 3 samples agree");
    user.run(&["runs", "replay"]).await.prints("42").says("The value is the same");
    user.run(&["recipe", "save", "last", "eggs"]).await;
    user.run(&["recipe", "run", "eggs"]).await.prints("42");
}

#[tokio::test]
async fn a_vote_that_must_be_confident_goes_on_past_a_safe_lead() {
    for (required, calls) in [(false, 2), (true, 3)] {
        let user = User::with_programs(&["6 * 7"; 4]).await;
        user.write("config.toml", format!("scorer = 'own.toml'\nrequire_confidence = {required}"));
        user.write(
            "own.toml",
            "format = 1\nbias = 0\n[doubts]\n[leads]\nsafe = 0.5\nconfident = 1.2",
        );
        let record = user.run(&["ask", QUESTION, "--samples", "5", "--json"]).await.json(0);
        assert_eq!((&record["confident"], user.sent().await.len()), (&json!(required), calls));
    }
}

#[tokio::test]
async fn with_no_clear_winner_it_abstains_and_shows_the_candidates() {
    let programs = ["6 * 7", "6 + 7", "7 - 6"];
    let user = User::with_programs(&[programs, programs].concat()).await;
    let ask = ["ask", QUESTION, "--samples", "3", "--approaches", "fixed"];
    let record = user.run(&[&ask[..], &["--json"]].concat()).await.json(1);
    assert_eq!(
        (&record["status"], &record["result"], &record["error"]["kind"]),
        (&json!("abstained"), &Json::Null, &json!("no_winner"))
    );
    assert_eq!(values(&record).as_array().unwrap().len(), 3);
    let ran = user.run(&ask).await;
    assert_eq!((ran.code, &*ran.says("Candidate 3: ").stdout), (Some(1), ""));
    // The same prompt is sampled anew, or it would be one opinion counted three times.
    let sent = user.sent().await;
    assert!(
        sent[0]["temperature"] == 0.0
            && sent[1]["temperature"] != 0.0
            && sent[1]["seed"] != sent[2]["seed"],
        "{sent:?}"
    );
}

#[tokio::test]
async fn doubts_weigh_against_a_program_and_do_not_refuse_it() {
    let user = User::with_programs(&["answer = 41", "answer = 41", "answer = 41", "6 * 7"]).await;
    user.run(&["ask", QUESTION])
        .await
        .prints("41")
        .says("Doubt: it states its value")
        .says("Not confident");
    let record = user
        .run(&["ask", QUESTION, "--samples", "3", "--approaches", "fixed", "--json"])
        .await
        .json(0);
    // Two of three were out of reach, so the third was never taken.
    assert_eq!(
        (&record["agreement"], &record["confident"], &record["doubts"][0]["check"]),
        (&json!({"for": 2, "of": 2}), &json!(false), &json!("constant"))
    );

    let user = User::with_programs(&["answer = 41", "6 * 7"]).await;
    user.run(&["ask", QUESTION, "--samples", "2"]).await.prints("42");
}

#[tokio::test]
async fn samples_run_side_by_side_and_stay_within_the_budget() {
    let slow = || program("6 * 7").set_delay(Duration::from_secs(600));
    let user = User::new([slow(), slow()]).await;
    let _asking =
        user.command(&["ask", QUESTION, "--samples", "3", "--parallel", "4"]).spawn().unwrap();
    crate::tree::eventually("both calls are under way", async || user.sent().await.len() == 2)
        .await;

    let user = User::with_programs(&["6 * 7", "6 + 7", "7 - 6"]).await;
    let ask =
        ["ask", QUESTION, "--samples", "5", "--parallel", "4", "--max-tokens", "1000", "--json"];
    let record = user.run(&ask).await.json(3);
    assert_eq!(
        (&record["error"]["kind"], &record["usage"]["model_calls"], user.sent().await.len()),
        (&json!("budget"), &json!(1), 1)
    );
}

#[tokio::test]
async fn over_data_another_language_votes_and_no_program_is_reused() {
    let sql = || reply("```sql\nSELECT sum(n) FROM t\n```");
    let user = User::new([program("t.n.sum()"), program("t.n.sum()"), sql()]).await;
    user.write("t.csv", "n\n40\n2\n");
    user.run(&["ask", "Total?", "-f", "t.csv"]).await.prints("42");
    let vote = [
        "ask",
        "Total?",
        "-f",
        "t.csv",
        "--samples",
        "2",
        "--approaches",
        "usual,working,sql",
        "--json",
    ];
    let record = user.run(&vote).await.json(0);
    assert_eq!(
        (&record["agreement"], &record["reused"]),
        (&json!({"for": 2, "of": 2}), &Json::Null)
    );
    assert!(user.sent().await[2]["messages"][0]["content"].as_str().unwrap().contains("DuckDB"));
}

#[tokio::test]
async fn a_reviewer_can_tip_a_vote_and_sees_no_private_value() {
    let script = [
        program("t.n.max()"),
        reply("It takes the largest. WRONG"),
        program("t.n.sum()"),
        reply("RIGHT"),
    ];
    let user = User::new(script).await;
    user.write("t.csv", "n\n4071\n2\n");
    user.write("config.toml", "reviewer = 'openai/judge'\nscorer = 'own.toml'");
    user.write(
        "own.toml",
        "format = 1\nbias = 1\n[doubts]\nreviewer = -4\n[leads]\nsafe = 1\nconfident = 1",
    );
    // A random seed, which the model is sent, could hold the digits that are looked for.
    let ask = ["ask", "Total?", "-f", "t.csv", "--private", "--samples", "2", "--seed", "1"];
    user.run(&ask).await.prints("4073");
    let sent = user.sent().await;
    assert!(
        sent[1]["model"] == "judge"
            && sent[1].to_string().contains("t.n.max()")
            && !json!(sent).to_string().contains("407")
    );
}

#[tokio::test]
async fn a_question_with_nothing_to_compute_gets_no_number() {
    let user = User::new(
        ["NO COMPUTATION. It is 4.", "**MISSING FACTS:** the price of a hat."].map(reply),
    )
    .await;
    let record = user
        .run(&["ask", "Who wrote it?", "--fallbacks", "restate,person", "--json"])
        .await
        .json(1);
    assert_eq!(
        (&record["status"], &record["error"]["kind"], &record["review"]),
        (&json!("abstained"), &json!("no_computation"), &Json::Null)
    );
    let ran = user.run(&["ask", "What do 3 hats cost?"]).await;
    assert_eq!((ran.code, &*ran.says("lacks the facts: the price of a hat").stdout), (Some(1), ""));
    assert!(
        user.sent().await[0]["messages"][0]["content"].as_str().unwrap().contains("MISSING FACTS")
    );
}

#[tokio::test]
async fn bad_settings_are_refused_before_any_call() {
    let user = User::new([]).await;
    user.write(
        "own.toml",
        "format = 1\nbias = 1\n[doubts]\nstray = -4\n[leads]\nsafe = 1\nconfident = 1",
    );
    for (config, words) in [
        ("samples = 0", "1 to 100"),
        ("samples = 2\napproaches = ['usual', 'wroking']", "the approach \"wroking\""),
        ("fallbacks = ['person', 'restate']", "person only last"),
        ("fallbacks = ['pray']", "not \"pray\""),
        ("fallbacks = ['model:big']", "there is no model \"big\""),
        ("scorer = 'own.toml'", "there is no check `stray`"),
        ("[variants]\ndefault = 99\nabsent = 1", "there is no template \"absent\""),
        ("variants = ['default=-1']", "a list such as"),
    ] {
        user.write("config.toml", config);
        user.run(&["ask", QUESTION]).await.fails(2, words);
    }
    assert!(user.sent().await.is_empty());
}

#[tokio::test]
async fn a_random_value_does_not_confirm_itself() {
    let user = User::with_programs(&["import random\nanswer = 6 * 7 * random.random()"; 3]).await;
    let ask = ["ask", QUESTION, "--samples", "3", "--approaches", "fixed", "--seed", "1", "--json"];
    let record = user.run(&ask).await.json(1);
    assert_eq!((&record["status"], values(&record)[2].is_number()), (&json!("abstained"), true));
}
