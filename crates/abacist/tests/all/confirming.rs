//! A second program confirms the first, where that costs the user nothing or they have asked.

use crate::{
    databases::make_sqlite,
    meaning::sql,
    support::{User, program, refusal},
};
use serde_json::{Value as Json, json};

const TOTAL: &str = "answer = sales['units'].sum()";

async fn ask(user: &User, flags: &[&str]) -> Json {
    user.write("sales.csv", "item,units\nLamp,40\nDesk,2\n");
    let ask = ["ask", "How many units were sold?", "-f", "sales.csv", "--json"];
    user.run(&[&ask, flags].concat()).await.json(0)
}

fn verdict(answer: &Json) -> Json {
    json!([answer["result"]["value"], answer["confident"], answer["confidence_reason"]])
}

#[tokio::test]
async fn a_program_in_another_language_confirms_a_value_and_reuse_stays() {
    let user = User::new([program(TOTAL), sql("SELECT sum(units) FROM sales")]).await;
    assert_eq!(
        verdict(&ask(&user, &["--confirm"]).await),
        json!([42, true, "2 of 2 samples agree"])
    );
    assert!(user.asked().await[1].contains("in SQL"));
    let again = ask(&user, &["--confirm"]).await;
    assert_eq!((&again["result"]["value"], &again["confident"]), (&json!(42), &json!(true)));
    assert_eq!(user.sent().await.len(), 2);
}

#[tokio::test]
async fn programs_that_differ_give_an_answer_that_is_not_confident() {
    let user = User::new([
        program(TOTAL),
        sql("SELECT count(units) FROM sales"),
        program("answer = sales['units'].max()"),
    ])
    .await;
    let answer = ask(&user, &["--confirm"]).await;
    assert_eq!((&answer["result"]["value"], &answer["confident"]), (&json!(42), &json!(false)));
    assert!(answer["confidence_reason"].as_str().unwrap().contains("`40`"), "{answer}");
}

#[tokio::test]
async fn programs_that_all_ignore_the_questions_year_confirm_nothing() {
    let replies = [program(TOTAL), sql("SELECT sum(units) FROM sales"), program(TOTAL)];
    let user = User::new(replies).await;
    user.write("sales.csv", "day,units\n2023-05-01,40\n2024-05-01,2\n");
    let ask =
        ["ask", "How many units were sold in 2024?", "-f", "sales.csv", "--confirm", "--json"];
    let answer = user.run(&ask).await.json(0);
    assert_eq!(answer["confident"], false, "{answer}");
    assert!(answer["doubts"].to_string().contains("does not use the question's 2024"), "{answer}");
}

#[tokio::test]
async fn a_confirmation_that_cannot_be_had_does_not_lose_the_answer() {
    let user = User::new([
        program(TOTAL),
        refusal(429, "no credit").insert_header("x-should-retry", "false"),
    ])
    .await;
    let answer = ask(&user, &["--confirm"]).await;
    assert_eq!((&answer["result"]["value"], &answer["confident"]), (&json!(42), &json!(false)));
}

#[tokio::test]
async fn nothing_is_confirmed_unasked_with_a_hosted_model_or_under_one_sample_or_in_a_write() {
    let user = User::new([program(TOTAL), program(TOTAL), sql("SELECT count(*) FROM tea")]).await;
    let alone = json!([42, false, "one program gave this value, and nothing else confirms it"]);
    assert_eq!(verdict(&ask(&user, &[]).await), alone);
    assert_eq!(verdict(&ask(&user, &["--confirm", "--samples", "1", "--fresh"]).await), alone);
    make_sqlite(&user, "tea.db", "CREATE TABLE tea (name text)").await;
    user.run(&["ask", "How many teas?", "--db", "tea.db", "--allow-write", "--confirm"])
        .await
        .prints("0");
    assert_eq!(user.sent().await.len(), 3);
}
