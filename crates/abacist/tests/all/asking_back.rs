//! A question that is asked back, or declined, and the reply that continues it.

use crate::{
    databases::make_sqlite,
    meaning::sql,
    support::{User, program, reply},
};
use serde_json::json;

const STAFF: &str = "name,salary\nMia Holm,50\nJon Holm,70\nAde Bello,60\n";

fn salary_of(name: &str) -> String {
    format!("answer = staff[staff['name'] == '{name}']['salary'].sum()")
}

#[tokio::test]
async fn a_guess_between_two_values_is_asked_back_and_the_reply_continues_the_question() {
    let user = User::with_programs(&[&salary_of("Mia Holm"), &salary_of("Jon Holm")]).await;
    user.write("staff.csv", STAFF);
    let answer =
        user.run(&["ask", "What does Holm earn?", "-f", "staff.csv", "--json"]).await.json(1);
    let asks = answer["asks"].as_str().unwrap();
    assert!(asks.contains("Mia Holm") && asks.contains("Jon Holm"), "{answer}");
    assert_eq!(answer["status"], "abstained");

    user.run(&["ask", "-c", "Jon"]).await.prints("70");
    let asked = user.asked().await;
    assert!(
        asked[1].contains("What does Holm earn?") && asked[1].contains("Reply: Jon"),
        "{asked:?}"
    );
}

#[tokio::test]
async fn a_month_is_not_asked_back_as_one_of_its_days() {
    let after_the_last =
        "answer = len(races) - 1 - races.index[races['held'] == 'August 26'].max()";
    let user = User::with_programs(&[after_the_last]).await;
    user.write("races.csv", "held,laps\nAugust 5,50\nAugust 26,60\nSeptember 9,55\n");
    user.run(&["ask", "How many races were after august?", "-f", "races.csv"]).await.prints("1");
}

#[tokio::test]
async fn a_name_in_another_order_is_not_asked_back() {
    let user = User::with_programs(&[&salary_of("Holm, Mia")]).await;
    user.write("staff.csv", "name,salary\n\"Holm, Mia\",50\n\"Holm, Jon\",70\n");
    user.run(&["ask", "What does Mia Holm earn?", "-f", "staff.csv"]).await.prints("50");
}

#[tokio::test]
async fn a_computation_with_no_figures_given_is_answered() {
    for (question, source, expected) in [
        ("Spell stressed backwards", "word = 'stressed'\nanswer = word[::-1]", "desserts"),
        (
            "How many hands can I draw in poker?",
            "import math\nanswer = math.comb(52, 5)",
            "2598960",
        ),
        ("What are my odds of an ace?", "cards = 52\nanswer = round(4 / cards, 2)", "0.08"),
    ] {
        let user = User::with_programs(&[source]).await;
        user.run(&["ask", question]).await.prints(expected);
    }
}

#[tokio::test]
async fn a_reply_keeps_its_database_and_may_start_like_a_question() {
    let user = User::new([
        reply("AMBIGUOUS: Do you mean the list price or the paid price?"),
        sql("SELECT sum(list_price) FROM sale"),
    ])
    .await;
    let script = "CREATE TABLE sale (list_price integer, paid integer); INSERT INTO sale VALUES (5, 4), (9, 7)";
    make_sqlite(&user, "shop.db", script).await;
    let answer =
        user.run(&["ask", "What is the total price?", "--db", "shop.db", "--json"]).await.json(1);
    assert!(answer["asks"].as_str().unwrap().contains("list price"), "{answer}");
    user.run(&["ask", "-c", "List price"]).await.prints("14");
    assert!(user.asked().await[1].contains("What is the total price?"));
}

#[tokio::test]
async fn a_new_question_is_not_taken_for_the_reply() {
    let user = User::new([reply("MISSING FACTS: the rate of tax"), program("len(staff)")]).await;
    user.write("staff.csv", STAFF);
    user.run(&["ask", "What is the tax?", "-f", "staff.csv", "--json"]).await.json(1);
    user.run(&["ask", "-c", "How many staff are there?"]).await.prints("3");
    assert!(!user.asked().await[1].contains("Reply:"));
}

#[tokio::test]
async fn a_constant_for_a_question_with_numbers_is_doubted_and_not_declined() {
    let user = User::with_programs(&["answer = 'Yes'"]).await;
    user.run(&["ask", "Is 97 prime?"]).await.prints("Yes").says("Doubt: ");
}

#[tokio::test]
async fn a_constant_and_made_up_figures_are_no_answers() {
    let user = User::with_programs(&[
        "answer = 'Paris'",
        "rent = 1250\nanswer = rent * 12",
        "rent = 800\n# Assume: the rent does not rise\nanswer = rent * 12",
    ])
    .await;
    let ran = user.run(&["ask", "What is the capital of France?"]).await;
    assert_eq!((ran.says("needs no computation").code, &*ran.stdout), (Some(1), ""));
    let ran = user.run(&["ask", "What is my rent for a year?"]).await;
    assert_eq!((ran.says("1250").code, &*ran.stdout), (Some(1), ""));
    let answer = user.run(&["ask", "-c", "It is 800 a month.", "--json"]).await.json(0);
    assert_eq!(answer["result"]["value"], 9600);
    assert_eq!(answer["assumptions"], json!(["the rent does not rise"]));
}
